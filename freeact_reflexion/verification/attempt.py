"""What a strategy or a verifier is told about an attempt, and what it can have done."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..checkpoints.history import work_paths
from ..common.cancelling import uninterrupted
from ..core.context import RunContext
from ..events import ExecutionResult, Step, Verdict
from ..models.base import Model
from ..sandbox.protocol import Sandbox
from .guard import CheckGuard
from .preflight import Obstacle

Verifier = Callable[["Attempt"], Verdict | bool | Awaitable[Verdict | bool]]


@dataclass(frozen=True)
class AttemptControls:
    """What the methods of an `Attempt` act on. All attempts of a turn share one.

    `obstacles` says, by command, why a check could not start before any work.
    """

    ctx: RunContext
    guard: CheckGuard
    verifiers: Sequence[Verifier]
    critiques: Sequence[str]
    check: Callable[["Attempt"], Awaitable[Verdict]]
    use_model: Callable[[Model], None]
    obstacles: dict[str, Obstacle] = field(default_factory=dict)


@dataclass(frozen=True)
class Attempt:
    """One attempt at a task, as a verifier or a strategy sees it.

    `state` is what the strategy's `initialize_state` returned. `verdict` is set once it is verified.

    `findings` describe the files that a failed attempt read, and `diff` shows its changes to files, if the
    strategy reflects.
    """

    task: str
    _controls: AttemptControls = field(repr=False)
    number: int = 1
    answer: str = ""
    value: Any = None
    steps: tuple[Step, ...] = ()
    verdict: Verdict | None = None
    state: Any = None
    findings: tuple[str, ...] = ()
    diff: str = ""

    @property
    def executor(self) -> Sandbox:
        """The kernel in which the attempt ran."""
        return self._controls.ctx.sandbox

    @property
    def verifiers(self) -> Sequence[Verifier]:
        """The checks and judges that the turn was given."""
        return self._controls.verifiers

    @property
    def files_changed(self) -> tuple[str, ...]:
        """The paths that the attempt has changed in the working folder."""
        ctx = self._controls.ctx
        return work_paths(ctx.checkpointer.files.changes(ctx.start.files))

    @property
    def critiques(self) -> tuple[str, ...]:
        """This turn's critiques so far, oldest first."""
        return tuple(self._controls.critiques)

    async def check(self) -> Verdict:
        """The combined verdict of the turn's verifiers: `unverified` if it has none."""
        return await self._controls.check(self)

    async def shell(self, command: str) -> tuple[ExecutionResult, int | None]:
        """Run a command in a fresh process in the sandbox, with the answer on standard input."""
        ctx, guard = self._controls.ctx, self._controls.guard
        async with guard.checking(command):
            result, code = await ctx.sandbox.shell(command, self.answer, ctx.limits.step_timeout)
        guard.observe(command, result)
        return result, code

    async def ask(self, instructions: str, question: str, purpose: str = "judge") -> str:
        """Ask the reflector model. The call counts towards the turn's cost."""
        return await self._controls.ctx.ask(instructions, question, purpose)

    async def restore(self) -> None:
        """Put files, variables and conversation back as they were when the turn began."""
        ctx = self._controls.ctx
        await asyncio.to_thread(ctx.checkpointer.require_alone)

        async def restore() -> None:
            ctx.emit(await ctx.checkpointer.restore(ctx.start, "reset"))

        await uninterrupted(restore())

    def use_model(self, model: Model) -> None:
        """Have another model act in the attempts that follow."""
        self._controls.use_model(model)
