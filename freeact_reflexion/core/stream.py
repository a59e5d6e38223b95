"""A turn as its caller holds it: a stream of events that ends in a response."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

from .. import events
from ..events import Emit, Event, Response, TurnFinished


class Turn:
    """One task in progress, as `agent.run` returns it.

    It starts when you await `response()` or iterate over `stream()`. Cancelling a task that waits on it cancels it.
    """

    def __init__(self, run: Callable[[Emit], Awaitable[None]]) -> None:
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

    def cancel(self) -> None:
        """Stop the model or the action. The turn then ends with the status `error`."""
        if self._task and not self._cancelled:
            self._task.cancel()
        self._cancelled = True

    async def _more(self) -> bool:
        if self._task is None and not self._cancelled:
            self._task = asyncio.ensure_future(self._run(self._emit))
            self._task.add_done_callback(lambda task: self._news.set())
        if self._task is None or self._task.done():
            return False
        try:
            await self._news.wait()
        except asyncio.CancelledError:
            self.cancel()
            await asyncio.wait([self._task])  # So that the caller finds the kernel idle.
            raise
        return True

    def _emit(self, event: Event) -> None:
        self._events.append(event)
        news, self._news = self._news, asyncio.Event()
        news.set()
