"""The hook that gives lessons their credit once a turn has a verdict."""

from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.results import AttemptResult
from ..events import LessonConfirmed, Verdict
from ..memory.store import MAX_TEXT
from .fixes import fix_for, new_lines
from .learning import Learning, ShownLesson
from .store_access import StoreAccess


class CreditHook(Hooks):
    """Confirms the lessons whose failure the turn got past, and counts whether each recalled one helped."""

    def __init__(self, store: StoreAccess, learning: Learning) -> None:
        self._store = store
        self._learning = learning

    async def on_verdict(self, ctx: RunContext, result: AttemptResult) -> None:
        if result.is_revision and result.verdict.outcome == "failed":
            return
        for shown in self._learning.shown.values():
            await self._credit(ctx, shown, result)
        self._learning.counted = True

    async def _credit(self, ctx: RunContext, shown: ShownLesson, result: AttemptResult) -> None:
        lesson_id, fix = shown.lesson.id, self._fix(shown, result.number, result.verdict)
        if fix is not None and (lesson := await self._store.try_call(ctx, lambda store: store.confirm(lesson_id, fix))):
            ctx.emit(LessonConfirmed(lesson))
        if shown.recalled and not self._learning.counted:
            helped = self._helped(shown, fix, result.verdict)
            await self._store.try_call(ctx, lambda store: store.count_use(lesson_id, helped))

    def _fix(self, shown: ShownLesson, attempt: int, verdict: Verdict) -> str | None:
        """The lines with which the kept attempt got past the lesson's failure, or None if it did not."""
        if verdict.outcome == "failed":
            return None
        steps = self._learning.steps
        later = [step for step in steps[shown.position :] if step.attempt == attempt]
        verified = verdict.outcome == "verified"
        if shown.failed:
            return fix_for(shown.failed, later, verified)
        if verified and not shown.recalled and attempt > shown.attempt:  # A critique of an earlier attempt.
            return new_lines(steps[: shown.position], [step for step in later if not step.result.failure])
        return None

    def _helped(self, shown: ShownLesson, fix: str | None, verdict: Verdict) -> bool:
        failures = (step.result.failure for step in self._learning.steps[shown.position :])
        recurred = any(failure and failure.summary[:MAX_TEXT] == shown.lesson.error for failure in failures)
        return verdict.outcome != "failed" and not recurred and (fix is not None or not shown.failed)
