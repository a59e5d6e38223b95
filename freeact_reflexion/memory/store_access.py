"""Calls the store of lessons from the event loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from ..core.context import RunContext
from ..errors import InputError
from ..events import Event, Notice
from .protocol import LessonStore

T = TypeVar("T")


class StoreAccess:
    """`open_store` takes a function for the store's notices, and gives None if memory is off."""

    def __init__(self, open_store: Callable[[Callable[[str], None]], LessonStore | None], is_on: bool) -> None:
        self._open_store = open_store
        self.is_on = is_on

    async def call(self, ctx: RunContext, work: Callable[[LessonStore], T]) -> T | None:
        """Do `work` in a thread, if there is a store."""
        store = self._open_store(TurnNotices(ctx))
        return await asyncio.to_thread(work, store) if store else None

    async def try_call(self, ctx: RunContext, work: Callable[[LessonStore], T]) -> T | None:
        """Like `call`, but trouble with the store is only a notice, and does not cost the user the turn."""
        try:
            return await self.call(ctx, work)
        except InputError as error:
            ctx.emit(Notice(str(error)))
            return None


class TurnNotices:
    """An `on_notice` with which a worker thread can tell the user something. It is made in the turn's `task`."""

    def __init__(self, ctx: RunContext) -> None:
        self.task = asyncio.current_task()
        self._loop = asyncio.get_running_loop()
        self._ctx = ctx

    def __call__(self, text: str) -> None:
        self.emit(Notice(text))

    def emit(self, event: Event) -> None:
        self._loop.call_soon_threadsafe(self._ctx.emit, event)
