"""Stands between the kernel and the host tools: it has calls approved and reported, and keeps the action's clock."""

import ast
import asyncio
import contextlib
import contextvars
import time
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ..common.cancelling import uninterrupted
from ..common.syntax import thread_safe_parse
from ..common.text import shorten
from ..events import ToolCalled
from .host_tools import HostTool
from .protocol import AroundToolCall, DecideToolCall, ReportToolCall

MAX_REPORTED = 2_000


@dataclass(frozen=True)
class Screening:
    """What the running turn does with calls. `caller` is given to the tools that ask for it."""

    decide: DecideToolCall | None = None
    report: ReportToolCall | None = None
    around: AroundToolCall | None = None
    caller: object = None


class ToolGate:
    """Has each call decided on and reported, while a turn is running.

    Code that a turn left behind can call at any time. So once a turn has had its calls decided on, such calls
    are refused whenever there is nobody to decide. Tools run in a copy of `context`.
    """

    def __init__(self, mask: Callable[[str], str], parent: "ToolGate | None" = None) -> None:
        self.context = self._context_between_turns = contextvars.copy_context()
        self._mask = mask
        self._screening = Screening()
        self._needed_approval = False
        self._one_question: asyncio.Lock = parent._one_question if parent else asyncio.Lock()
        self._waiting: list[asyncio.Task[Any]] = []
        self._model_calls: set[asyncio.Task[Any]] = set()
        self._is_running = False
        self._waited = self._waiting_since = 0.0

    @property
    def seconds_waited(self) -> float:
        """For the user or a model, in all. That time does not count towards an action's timeout."""
        return self._waited + (time.monotonic() - self._waiting_since if self._waiting else 0)

    @contextlib.asynccontextmanager
    async def screening(self, screening: Screening) -> AsyncIterator[None]:
        """Calls that still wait for the user at the end of the block are cancelled."""
        self._screening = screening
        self._needed_approval |= screening.decide is not None
        try:
            yield
        finally:
            self._screening, self.context = Screening(), self._context_between_turns
            for call in self._waiting:
                call.cancel()

    @contextlib.asynccontextmanager
    async def running_code(self) -> AsyncIterator[None]:
        """Tools run in the caller's context. Models are called only in here, so no subagent outlives its action."""
        self.context, self._is_running = contextvars.copy_context(), True
        try:
            yield
        finally:
            self._is_running = False
            for call in self._model_calls:
                if not call.cancelling():
                    call.cancel()
            if self._model_calls:
                await uninterrupted(asyncio.wait(set(self._model_calls)))

    async def call(self, tool: HostTool, args: list[Any], kwargs: dict[str, Any], awaited: bool) -> Any:
        """A call is `awaited` if it comes from the code that is being executed, and not from the background."""
        written = f"{tool.name}({', '.join([*map(repr, args), *(f'{k}={v!r}' for k, v in kwargs.items())])})"
        turn = self._screening
        if turn.decide and not tool.harmless:
            async with self.waiting_for_user():
                decision = await turn.decide(written)
            if not decision.run:
                raise PermissionError(f"The user rejected this call. {decision.reason}".strip())
            if decision.code is not None and decision.code != written:
                written, (args, kwargs) = decision.code, _arguments(decision.code)
        elif self._needed_approval and not (tool.harmless or awaited):
            raise PermissionError("This call needs the user's approval, and came after the turn had ended.")
        written = self._reported(written)
        try:
            with self._waiting_for_model() if tool.wrapped else contextlib.nullcontext():
                async with turn.around(tool.name, written) if turn.around else contextlib.nullcontext():
                    value = await tool.call(args, kwargs, turn.caller)
        except Exception as error:
            await self._tell(ToolCalled(tool.name, written, self._reported(f"{type(error).__name__}: {error}")))
            raise
        await self._tell(ToolCalled(tool.name, written))
        return value

    @contextlib.asynccontextmanager
    async def waiting_for_user(self) -> AsyncIterator[None]:
        with self._clock_stopped():
            async with self._one_question:
                yield

    @contextlib.contextmanager
    def _waiting_for_model(self) -> Iterator[None]:
        if not self._is_running:
            raise PermissionError("a model can be called only while an action runs, so wait for your threads in it")
        with self._clock_stopped() as task:
            self._model_calls.add(task)
            try:
                yield
            finally:
                self._model_calls.remove(task)

    @contextlib.contextmanager
    def _clock_stopped(self) -> Iterator[asyncio.Task[Any]]:
        task = asyncio.current_task()
        assert task
        self._waited, self._waiting_since = self.seconds_waited, time.monotonic()
        self._waiting.append(task)
        try:
            yield task
        finally:
            self._waited, self._waiting_since = self.seconds_waited, time.monotonic()
            self._waiting.remove(task)

    def _reported(self, text: str) -> str:
        return shorten(self._mask(text[: 2 * MAX_REPORTED]), MAX_REPORTED)

    async def _tell(self, call: ToolCalled) -> None:
        if self._screening.report:
            await self._screening.report(call)


def _arguments(code: str) -> tuple[list[Any], dict[str, Any]]:
    match thread_safe_parse(code.strip()).body:
        case [ast.Expr(ast.Call(args=arguments, keywords=keywords))]:
            return list(map(ast.literal_eval, arguments)), {k.arg or "": ast.literal_eval(k.value) for k in keywords}
    raise ValueError("the user's edit is not a call")
