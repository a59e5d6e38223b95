"""The attempt loop."""

import asyncio
import contextlib
from dataclasses import dataclass, replace

from ..common.cancelling import uninterrupted
from ..errors import InputError, ModelError
from ..events import AttemptFinished, AttemptStarted, Notice, TurnStatus, Verdict
from ..models.calling import BudgetExceededError
from .attempt import Attempt, Stage
from .strategies import ResetStrategy
from .timeline import Checkpoint
from .verifiers import Check, checked_verdict

_RANK = {"failed": 0, "unverified": 1, "verified": 2}


@dataclass(frozen=True)
class Result:
    """An attempt that has ended. `saved` is how to get back to it, once a later one has begun."""

    attempt: Attempt
    verdict: Verdict
    status: TurnStatus
    reason: str = ""
    saved: Checkpoint | None = None


def rank(verdict: Verdict, answer: str) -> tuple[int, bool, float]:
    """The attempt that ranks highest is the one that is kept."""
    return _RANK[verdict.outcome], bool(answer), verdict.score or 0.0


@dataclass(frozen=True)
class AttemptLoop:
    stage: Stage
    strategy: ResetStrategy
    limit: int

    async def run(self, task: str) -> Result:
        """Return the best attempt, which is the one left in place."""
        first, protection = Attempt(task, self.stage), self.stage.guard.protection
        await asyncio.to_thread(protection.require_matches)
        async with contextlib.AsyncExitStack() as exits:
            if self.limit > 1 or protection or self._verifies:
                await exits.enter_async_context(first.executor.paused_between_actions(new_servers=not protection))
                exits.callback(self.stage.guard.remember_leftovers)
            return await self._run(await self._prepare(first))

    @property
    def _verifies(self) -> bool:
        return bool(self.stage.verifiers) or type(self.strategy).verify is not ResetStrategy.verify

    async def _run(self, first: Attempt) -> Result:
        best: Result | None = None
        message = ""
        try:
            for number in range(1, self.limit + 1):
                await self.stage.briefer.set_task(self.stage.steps.actor.model.info, message)
                last = await self._attempt(replace(first, number=number))
                failed = last.verdict.outcome == "failed"
                if failed and self.strategy.reflects:
                    last = await self._critique(last)
                best = await self._better(best, last)
                if number == self.limit or not (failed or self.strategy.exhaustive) or not await self._may_reset():
                    break
                self.stage.steps.actor.budget.check()
                if best is last:
                    best = replace(
                        last, saved=self.stage.timeline.mark(f"the end of attempt {number}", self.stage.start)
                    )
                await self.strategy.reset(last.attempt)
                message = await self.strategy.message_on_reset(last.attempt)
        except BudgetExceededError as error:
            if best is None:
                raise
            best = replace(best, status="limit", reason=str(error)) if best.status == "failed" else best
        except ModelError as error:
            if best is None or best.status == "failed":
                raise
            self.stage.steps.emit(Notice(f"There is no further attempt. {error}"))
        if best and best.saved:
            await uninterrupted(self._return_to(best.saved, best.attempt.number))
        assert best
        return best

    async def _prepare(self, attempt: Attempt) -> Attempt:
        for verifier in self.stage.verifiers:
            if isinstance(verifier, Check):
                await verifier.prepare(attempt)
        if type(self.strategy).initialize_state is ResetStrategy.initialize_state:
            return attempt  # Nothing will act, so the checkpoint need not be waited for.
        async with self.stage.timeline.acting():
            return replace(attempt, state=await self.strategy.initialize_state(attempt))

    async def _attempt(self, attempt: Attempt) -> Result:
        emit = self.stage.steps.emit
        emit(AttemptStarted(attempt.number, self.limit))
        ending = await self.stage.steps.run(attempt.number)
        attempt = replace(attempt, answer=ending.answer, value=ending.value, steps=ending.steps)
        verdict = await self._verify(attempt) if ending.kind == "answered" else Verdict("failed", ending.reason)
        emit(AttemptFinished(attempt.number, verdict, attempt.answer))
        status: TurnStatus = "limit" if ending.kind == "out_of_steps" and self.limit == 1 else verdict.outcome
        reason = verdict.evidence if verdict.outcome == "failed" else ""
        return Result(replace(attempt, verdict=verdict), verdict, status, reason)

    async def _verify(self, attempt: Attempt) -> Verdict:
        guard = self.stage.guard
        if objection := guard.protection.objection():
            return objection
        if not self._verifies:
            return Verdict("unverified")
        with guard.verifying(attempt.task):
            async with self.stage.timeline.acting():
                verdict = await self.strategy.verify(attempt)
            verdict = checked_verdict(verdict, f"{type(self.strategy).__name__}.verify", attempt.executor.mask)
            return guard.protection.objection() or guard.conclude(verdict)

    async def _critique(self, result: Result) -> Result:
        """A wrong answer with no error has left no findings, and its cause is often in the data."""
        attempt, learner = result.attempt, self.stage.briefer.learner
        async with self.stage.timeline.acting():  # The kernel's threads run meanwhile.
            findings = await attempt.executor.about_files(attempt.task, read=True) if attempt.steps else ()
        await learner.critique_attempt(attempt.number, attempt.steps, attempt.answer, result.verdict.evidence, findings)
        return replace(result, attempt=replace(attempt, findings=findings))

    async def _better(self, best: Result | None, last: Result) -> Result:
        """Of two equals the later wins, since it is already in place."""
        if best and rank(best.verdict, best.attempt.answer) > rank(last.verdict, last.attempt.answer):
            return best
        if best and best.saved:
            await self.stage.timeline.release(best.saved)
        return last

    async def _may_reset(self) -> bool:
        try:
            await asyncio.to_thread(self.stage.timeline.require_alone)
        except InputError as error:
            self.stage.steps.emit(Notice(f"There is no further attempt. {error}"))
            return False
        return True

    async def _return_to(self, saved: Checkpoint, number: int) -> None:
        await asyncio.to_thread(self.stage.timeline.require_alone)
        self.stage.steps.emit(replace(await self.stage.timeline.restore(saved, "best"), attempt=number))
