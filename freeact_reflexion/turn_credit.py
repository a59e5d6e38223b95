"""Keeps the credit of lessons, and the versions and credit of skills, in step with undo and redo."""

from dataclasses import replace

from .errors import InputError
from .events import Restored
from .memory.store import Memory
from .sessions.state import SessionState
from .skills import undoing
from .skills.track_record import TrackRecord


def follow_restore(restored: Restored, state: SessionState, memory: Memory | None, skills: TrackRecord) -> Restored:
    """Take back what the turn that was just undone had earned, or give it again after a redo. It blocks."""
    undone = restored.kind == "undo"
    try:
        for turn in (state.undone if undone else state.turns)[-1:]:
            if memory:
                memory.set_undone(turn.id, undone)
            skills.revise(turn.id, lambda name, use: replace(use, undone=undone))
            undoing.set_undone(skills.folder, turn.id, undone)
    except (InputError, OSError) as error:
        return replace(restored, problems=(*restored.problems, f"The turn's credit is as it was: {error}"))
    return restored
