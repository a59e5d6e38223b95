"""The hook that tells a capable model where it works, and when its steps are running out.

All of it goes into notes, so the system prompt stays the same from task to task.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from ..common.notes import Note
from ..common.text import counted, one_line, some_of
from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.prompt import Prompt
from ..events import ActionStarted, ApprovalDecided, AttemptStarted, Notice, Step
from ..sandbox import surroundings_jobs
from ..sandbox.description import GUIDANCE_FILE
from ..sandbox.jobs import JobError
from ..sandbox.surroundings_jobs import Surroundings
from ..small_models.profile import profile_of
from .guidance import MAX_GUIDANCE, guidance_notes
from .listing import listing

DATE, FILES, SANDBOX, CHECK = "date", "files", "sandbox", "check"
FEW_STEPS = 3


class SurroundingsHook(Hooks):
    """`checks` are the turn's shell commands, and `protected` its paths. `guidance` is the text of AGENTS.md."""

    def __init__(self, checks: Sequence[str], protected: Sequence[str], reads_unasked: bool) -> None:
        self.guidance = ""
        self._checks = checks
        self._protected = protected
        self._reads_unasked = reads_unasked

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> Prompt | None:
        """A note is given again only if it has changed, or compaction has taken it away."""
        if not _is_told(ctx):
            return None
        earlier = [note for message in ctx.conversation.history.messages for note in message.notes]
        latest = {note.label: note for note in earlier}
        notes = [_date(), *self._check(was_checked=CHECK in latest)]
        guidance: list[Note] = []
        with contextlib.suppress(JobError):  # An action may have broken the kernel's imports. The turn can fix that.
            found = await surroundings_jobs.describe(ctx.sandbox, with_guidance=self._reads_unasked)
            notes[1:1] = [
                _sandbox(ctx, found),
                *_files(found, latest.get(FILES), is_new_day=latest.get(DATE) != notes[0]),
            ]
            self.guidance = ctx.mask(found.guidance)
            guidance = guidance_notes(self.guidance, latest.get(GUIDANCE_FILE))
        if guidance and len(self.guidance) > MAX_GUIDANCE and prompt.attempt == 1:
            ctx.emit(Notice(f"The model is given the first {MAX_GUIDANCE:,} characters of {GUIDANCE_FILE}."))
        masked = (replace(note, text=ctx.mask(note.text)) for note in notes)
        new = [note for note in masked if note != latest.get(note.label)]
        return replace(prompt, notes=(*new, *guidance, *prompt.notes))

    async def after_step(self, ctx: RunContext, step: Step) -> list[Note]:
        left = ctx.limits.max_steps - _actions_proposed(ctx)
        if left > FEW_STEPS or left > ctx.limits.max_steps // 2 or not _is_told(ctx):
            return []
        if left:
            return [Note("steps", f"You have {counted(left, 'action')} left for this task.")]
        return [Note("steps", "You have no actions left for this task. Answer now, and say what is not done.")]

    def _check(self, was_checked: bool) -> list[Note]:
        lines = [f"Your work is checked by this command: {one_line(command, 400)}" for command in self._checks]
        if self._protected:
            paths = some_of([one_line(path, 100) for path in self._protected], 10)
            adding = " Where a path ends in :add, you may add files." if ":add" in paths else ""
            lines.append(f"These paths are protected, and changing them fails the task: {paths}.{adding}")
        if was_checked and not lines:
            lines.append("No command checks this task, and no path is protected.")
        return [Note(CHECK, "\n".join(lines))] if lines else []


def _is_told(ctx: RunContext) -> bool:
    return ctx.model.info.surroundings and profile_of(ctx.model).reads_surroundings


def _date() -> Note:
    now = datetime.now().astimezone()
    return Note(DATE, f"Today is {now:%A, %Y-%m-%d}, in the time zone {now:%Z} (UTC{now.isoformat()[-6:]}).")


def _sandbox(ctx: RunContext, found: Surroundings) -> Note:
    packages = ", ".join(f"{name} {version}" for name, version in found.packages.items())
    sentences = [
        f"Python {found.python}" + (f", with {packages}." if packages else "."),
        "The network is on." if ctx.sandbox.spec.network else "There is no network.",
        f"The time limit of an action is {ctx.limits.step_timeout:g} s.",
        f"You have {counted(ctx.limits.max_steps, 'action')} for a task.",
    ]
    return Note(SANDBOX, " ".join(sentences))


def _files(found: Surroundings, earlier: Note | None, is_new_day: bool) -> list[Note]:
    """Within a day the model knows what it wrote, so a listing is not repeated for that."""
    return [Note(FILES, listing(found.entries, found.is_whole))] if earlier is None or is_new_day else []


def _actions_proposed(ctx: RunContext) -> int:
    """In this attempt. One that was vetoed counts too."""
    count = 0
    for event in reversed(ctx.events):
        if isinstance(event, AttemptStarted):
            break
        is_vetoed = isinstance(event, ApprovalDecided) and event.kind == "action" and not event.run
        count += is_vetoed or isinstance(event, ActionStarted)
    return count
