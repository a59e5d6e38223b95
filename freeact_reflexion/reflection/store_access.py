"""Calls the store of lessons from the event loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from ..core.context import RunContext
from ..errors import InputError
from ..events import Notice
from ..memory.protocol import LessonStore

T = TypeVar("T")


class StoreAccess:
    """`open_store` takes a function for the store's notices, and gives None if memory is off."""

    def __init__(self, open_store: Callable[[Callable[[str], None]], LessonStore | None]) -> None:
        self._open_store = open_store

    async def call(self, ctx: RunContext, work: Callable[[LessonStore], T]) -> T | None:
        """Do `work` in a thread, if there is a store."""
        loop = asyncio.get_running_loop()

        def on_notice(text: str) -> None:
            loop.call_soon_threadsafe(ctx.emit, Notice(text))

        store = self._open_store(on_notice)
        return await asyncio.to_thread(work, store) if store else None

    async def try_call(self, ctx: RunContext, work: Callable[[LessonStore], T]) -> T | None:
        """Like `call`, but trouble with the store is only a notice, and does not cost the user the turn."""
        try:
            return await self.call(ctx, work)
        except InputError as error:
            ctx.emit(Notice(str(error)))
            return None
