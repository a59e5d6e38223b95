"""A session read back from its log, as the exports need it."""

import base64
import contextlib
from dataclasses import dataclass
from pathlib import Path

from ...events import ActionFinished, Event, Reflected, Replied, Restored, Steered, Step, TurnFinished, TurnJudged
from ..log import SessionLog
from ..state import SessionState


@dataclass(frozen=True)
class Part:
    """Prose from the model, a remark of ours, or a step. `stands` is false for a step that was undone."""

    text: str = ""
    is_remark: bool = False
    step: Step | None = None
    stands: bool = True


@dataclass(frozen=True)
class Chapter:
    task: str
    undone: bool
    parts: list[Part]


@dataclass(frozen=True)
class Transcript:
    id: str
    outputs: Path
    chapters: list[Chapter]

    @property
    def code(self) -> str:
        return "\n".join(part.step.code for chapter in self.chapters for part in chapter.parts if part.step)

    def images(self, step: Step) -> list[str]:
        """In base64. They are looked for by name, so that the workspace may have been moved."""
        found = []
        for path in step.result.images:
            with contextlib.suppress(OSError, ValueError):  # A damaged name may be no path at all.
                found.append(base64.b64encode((self.outputs / path.parent.name / path.name).read_bytes()).decode())
        return found


def read_transcript(log: SessionLog, outputs: Path) -> Transcript:
    state = SessionState()
    chapters = []
    for turn, events in state.replay(log.read()):
        stands = any(turn is other for other in state.turns)
        parts = (_part(event, turn.steps if stands else []) for event in events)
        chapters.append(Chapter(turn.task, not stands, list(filter(None, parts))))
    return Transcript(log.id, outputs, chapters)


def _part(event: Event, standing: list[Step]) -> Part | None:
    match event:
        case Replied(text, withdrawn=False) if text:
            return Part(text)
        case ActionFinished(step):
            return Part(step=step, stands=any(step is other for other in standing))
        case Steered(text):
            return Part(f"The user added: {text}", is_remark=True)
        case Reflected(text):
            return Part(f"Reflection: {text}", is_remark=True)
        case Restored(kind="reset"):
            return Part("The attempt was undone.", is_remark=True)
        case TurnFinished(response):
            return Part(f"Outcome: {response.status}. {response.reason}".strip(), is_remark=True)
        case TurnJudged(verdict):
            return Part(f"The user's verdict: {verdict.outcome}. {verdict.evidence}".strip(), is_remark=True)
    return None
