"""Runs a strategy and its verifiers for the attempt loop, with the checks guarded."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..checkpoints.short_diffs import short_diff
from ..common.notes import Note
from ..core.context import RunContext
from ..core.results import AttemptResult
from ..events import Verdict
from ..models.base import Model
from ..small_models.profile import profile_of
from .attempt import Attempt, AttemptControls, Verifier
from .guard import CheckGuard
from .protection import Protection
from .strategies import ResetStrategy
from .verifiers import Check, checked_verdict, verify_all


class StrategyRunner:
    """One turn's `Verification`. `critiques` is the turn's list of them, which strategies can read."""

    def __init__(
        self,
        strategy: ResetStrategy,
        verifiers: Sequence[Verifier],
        protect: Sequence[Path],
        attempts: int,
        critiques: Sequence[str],
    ) -> None:
        self.attempts = attempts
        self.next_model: Model | None = None
        self._strategy = strategy
        self._verifiers = verifiers
        self._protect = protect
        self._critiques = critiques
        self._verifies = bool(verifiers) or type(strategy).verify is not ResetStrategy.verify

    @property
    def runs_every_attempt(self) -> bool:
        return self._strategy.exhaustive

    @property
    def notes(self) -> tuple[Note, ...]:
        advice = (
            "If the task is to make that, make it. Otherwise do the task, and say in your answer that the check "
            "cannot run. Do not make a stand-in for it."
        )
        return tuple(
            Note("the check cannot start yet", self._ctx.mask(f"The check is `{command}`, and {obstacle}. {advice}"))
            for command, obstacle in self._blank._controls.obstacles.items()
        )

    @contextlib.asynccontextmanager
    async def prepared(self, ctx: RunContext) -> AsyncIterator[None]:
        """Catch mistakes in the checks before any model is paid, and have the strategy note its state."""
        protection = Protection(self._protect, ctx.checkpointer.files, ctx.start.files)
        await asyncio.to_thread(protection.require_matches)
        self._ctx, self._guard = ctx, CheckGuard(ctx, protection)
        controls = AttemptControls(ctx, self._guard, self._verifiers, self._critiques, self._check, self._use_model)
        self._blank = Attempt(ctx.task, controls)
        async with contextlib.AsyncExitStack() as exits:
            if self.attempts > 1 or protection or self._verifies:
                await exits.enter_async_context(ctx.sandbox.paused_between_actions(new_servers=not protection))
                exits.callback(self._guard.remember_leftovers)
            for verifier in self._verifiers:
                if isinstance(verifier, Check):
                    await verifier.prepare(self._blank)
            # Otherwise nothing will act, and the checkpoint need not be waited for.
            if type(self._strategy).initialize_state is not ResetStrategy.initialize_state:
                async with ctx.checkpointer.acting():
                    self._blank = replace(self._blank, state=await self._strategy.initialize_state(self._blank))
            yield

    async def verify(self, result: AttemptResult) -> Verdict:
        guard = self._guard
        if objection := guard.protection.objection():
            await self.require_checks(result)
            return objection
        if not self._verifies:
            return Verdict("unverified")
        with guard.verifying():
            async with self._ctx.checkpointer.acting():
                verdict = await self._strategy.verify(replace(self._as_attempt(result), verdict=None))
            verdict = checked_verdict(verdict, f"{type(self._strategy).__name__}.verify", self._ctx.mask)
            return guard.protection.objection() or guard.conclude(verdict)

    async def require_checks(self, result: AttemptResult) -> None:
        for command in self._blank._controls.obstacles:
            async with self._ctx.checkpointer.acting():
                await Check(command).require_start(self._as_attempt(result))

    async def reset(self, result: AttemptResult) -> str:
        attempt, ctx = self._as_attempt(result), self._ctx
        repeats = profile_of(self.next_model or ctx.model).repeats_what_failed
        if self._strategy.reflects and result.verdict.outcome == "failed" and not repeats:
            diff = await asyncio.to_thread(short_diff, ctx.checkpointer.files, ctx.start.files, ctx.mask)
            attempt = replace(attempt, diff=diff)
        await self._strategy.reset(attempt)
        return await self._strategy.message_on_reset(attempt)

    def _as_attempt(self, result: AttemptResult) -> Attempt:
        return replace(
            self._blank,
            number=result.number,
            answer=result.answer,
            value=result.value,
            steps=result.steps,
            verdict=result.verdict,
            findings=tuple(finding.text for finding in result.findings),
        )

    async def _check(self, attempt: Attempt) -> Verdict:
        return await verify_all(self._verifiers, attempt)

    def _use_model(self, model: Model) -> None:
        self.next_model = model
