"""A turn as its caller holds it: a stream of events that ends in a response."""

import asyncio
import contextlib
import contextvars
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from .. import events
from ..common.loop_thread import running_loop
from ..errors import InputError
from ..events import Emit, Event, Response, TurnFinished
from .steering import Inbox

MAX_MESSAGE_CHARACTERS = 100_000


class Turn:
    """One task in progress, as `agent.run` returns it.

    It starts when you await `response()` or iterate over `stream()`. Cancelling a task that waits on it cancels it.
    """

    def __init__(self, run: Callable[[Emit], Coroutine[Any, Any, None]]) -> None:
        self.inbox = Inbox()
        self.was_cancelled = False  # By `cancel`, and not by the end of a task or of the environment.
        self._caller, self._callers_context = _current_task(), contextvars.copy_context()
        self._run = run
        self._events: list[Event] = []
        self._news = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._cancelled = False

    async def stream(self) -> AsyncIterator[Event]:
        """Every event from the first. A provider or sandbox fault is raised after `TurnFinished`."""
        seen = 0
        while True:
            while seen < len(self._events):
                seen += 1
                yield self._events[seen - 1]
            if not await self._more():
                break
        if self._task and not self._task.cancelled():
            self._task.result()

    async def response(self) -> Response:
        """Wait for the turn to end, and return its result."""
        last: Event | None = None
        async for last in self.stream():  # noqa: B007
            pass
        return last.response if isinstance(last, TurnFinished) else Response("", "error", events.INTERRUPTED)

    def send(self, text: str) -> None:
        """Add the user's words to the running turn. The model reads them before its next reply.

        Any thread may call it. Once the turn has its final answer, it raises InputError.
        """
        if not isinstance(text, str) or not text.strip():
            raise InputError("send() takes a text that is not empty.")
        if len(text) > MAX_MESSAGE_CHARACTERS:
            raise InputError(f"The message is over {MAX_MESSAGE_CHARACTERS:,} characters. Put the data in a file.")
        self.inbox.put(text.strip())

    def cancel(self) -> None:
        """Stop the model or the action. The turn then ends with the status `error`. Any thread may call it."""
        self.was_cancelled = True
        if self._task and not self._task.done() and self._task.get_loop() is not running_loop():
            self._task.get_loop().call_soon_threadsafe(self._stop)
        else:
            self._stop()

    def _stop(self) -> None:
        self.inbox.close()
        if self._task and not self._cancelled:
            self._task.cancel()
        self._cancelled = True

    async def _more(self) -> bool:
        if self._task is None and not self._cancelled:
            # If another task has been handed the turn, tools and hooks still act for the one that made it.
            context = None if self._caller is asyncio.current_task() else self._callers_context
            self._task = asyncio.create_task(self._run(self._emit), context=context)
            self._task.add_done_callback(self._end)
        if self._task is None or self._task.done():
            return False
        try:
            await self._news.wait()
        except asyncio.CancelledError:
            self._stop()
            await asyncio.wait([self._task])  # So that the caller finds the kernel idle.
            raise
        return True

    def _emit(self, event: Event) -> None:
        self._events.append(event)
        news, self._news = self._news, asyncio.Event()
        news.set()

    def _end(self, task: asyncio.Task[None]) -> None:
        self.inbox.close()
        self._news.set()


def _current_task() -> asyncio.Task[Any] | None:
    with contextlib.suppress(RuntimeError):
        return asyncio.current_task()
    return None
