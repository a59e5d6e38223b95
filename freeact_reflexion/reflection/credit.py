"""The hook that gives lessons their credit once a turn has a verdict, and revises it at the user's."""

from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.results import AttemptResult
from ..events import LessonConfirmed, Notice
from ..memory.protocol import Credit
from ..memory.store import MAX_TEXT
from ..memory.store_access import StoreAccess
from .fixes import fix_for, new_code, worked
from .learning import Learning, ShownLesson
from .ran import in_effect


class CreditHook(Hooks):
    """Confirms the lessons whose failure the turn got past, and counts whether each recalled one helped."""

    def __init__(self, store: StoreAccess, learning: Learning, turn: str) -> None:
        self._store = store
        self._learning = learning
        self._turn = turn

    async def on_verdict(self, ctx: RunContext, result: AttemptResult) -> None:
        if not (earned := [self._credit(shown, result) for shown in self._learning.shown.values()]):
            return
        changed = await self._store.try_call(ctx, lambda store: store.settle(self._turn, earned, result.is_revision))
        for lesson in changed or ():
            if lesson.status == "confirmed":
                ctx.emit(LessonConfirmed(lesson))
            elif result.is_revision:
                ctx.emit(
                    Notice(f"Lesson {lesson.id} is now {'retired' if lesson.status == 'retired' else 'a candidate'}.")
                )

    def _credit(self, shown: ShownLesson, result: AttemptResult) -> Credit:
        lesson_id = shown.lesson.id
        if result.verdict.outcome == "failed":
            return Credit(lesson_id, helped=False if shown.recalled else None)
        if not result.steps:  # An answer with no code bears nothing out.
            return Credit(lesson_id)
        fix = self._fix(shown, result)
        failures = (step.result.failure for step in self._learning.steps[shown.position :])
        recurred = any(failure and failure.summary[:MAX_TEXT] == shown.lesson.error for failure in failures)
        helped = not recurred and (fix is not None or not shown.failed)
        return Credit(lesson_id, helped if shown.recalled else None, fix)

    def _fix(self, shown: ShownLesson, result: AttemptResult) -> str | None:
        """The code with which the kept attempt got past the lesson's failure, or None if it did not."""
        steps = self._learning.steps
        later = [step for step in steps[shown.position :] if step.attempt == result.number and worked(step)]
        verified = result.verdict.outcome == "verified"
        if shown.failed:
            return fix_for(shown.failed, later, verified)
        is_of_an_earlier_attempt = not shown.recalled and result.number > shown.attempt
        is_borne_out = verified and is_of_an_earlier_attempt and in_effect(later)
        return new_code(steps[: shown.position], later) if is_borne_out else None
