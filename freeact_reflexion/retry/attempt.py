"""What a strategy or a verifier is told about an attempt, and what it can have done."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..checkpoints.files import for_people
from ..common.cancelling import uninterrupted
from ..events import ExecutionResult, Step, Verdict
from ..models.base import Model
from ..sandbox.executor import Executor
from ..steps.briefing import Briefer
from ..steps.loop import StepLoop
from .guarding import CheckGuard
from .timeline import Checkpoint, Timeline

Verifier = Callable[["Attempt"], Verdict | bool | Awaitable[Verdict | bool]]


@dataclass
class Stage:
    """The parts of a turn that its attempts share. `start` is its checkpoint."""

    steps: StepLoop
    briefer: Briefer
    timeline: Timeline
    start: Checkpoint
    guard: CheckGuard
    verifiers: Sequence[Verifier]
    verify: Callable[["Attempt"], Awaitable[Verdict]]


@dataclass(frozen=True)
class Attempt:
    """`state` is what the strategy's `initialize_state` returned. `verdict` is set once it is verified.

    `findings` describe the files that a failed attempt read, if the strategy reflects.
    """

    task: str
    _stage: Stage = field(repr=False)
    number: int = 1
    answer: str = ""
    value: Any = None
    steps: tuple[Step, ...] = ()
    verdict: Verdict | None = None
    state: Any = None
    findings: tuple[str, ...] = ()

    @property
    def executor(self) -> Executor:
        return self._stage.briefer.executor

    @property
    def verifiers(self) -> Sequence[Verifier]:
        return self._stage.verifiers

    @property
    def files_changed(self) -> tuple[str, ...]:
        return for_people(self._stage.timeline.files.changes(self._stage.start.files))

    @property
    def critiques(self) -> tuple[str, ...]:
        """This turn's critiques so far, oldest first."""
        return tuple(self._stage.briefer.learner.critiques)

    async def check(self) -> Verdict:
        """The combined verdict of the turn's verifiers: `unverified` if it has none."""
        return await self._stage.verify(self)

    async def shell(self, command: str) -> tuple[ExecutionResult, int | None]:
        """Run a command in a fresh process in the sandbox, with the answer on standard input."""
        guard = self._stage.guard
        async with guard.checking(command):
            result, code = await self.executor.shell(command, self.answer, self._stage.steps.limits.step_timeout)
        guard.observe(command, result)
        return result, code

    async def ask(self, instructions: str, question: str, purpose: str = "judge") -> str:
        """Ask the reflector model. The call counts towards the turn's cost."""
        return await self._stage.steps.helper.ask(purpose, instructions, question)

    async def restore(self) -> None:
        """Put files, variables and conversation back as they were when the turn began."""
        stage = self._stage
        await asyncio.to_thread(stage.timeline.require_alone)

        async def restore() -> None:
            stage.steps.emit(await stage.timeline.restore(stage.start, "reset"))

        await uninterrupted(restore())

    def use_model(self, model: Model) -> None:
        """Have another model act in the attempts that follow."""
        stage = self._stage
        stage.steps = replace(stage.steps, actor=replace(stage.steps.actor, model=model))
