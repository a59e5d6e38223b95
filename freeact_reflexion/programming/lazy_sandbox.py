"""Opens a `TestingEnv` when synchronous code first uses it, and closes it when that code is done with it."""

import asyncio
import atexit
import contextlib
import os
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..common.cancelling import uninterrupted
from ..common.loop_thread import loop_thread
from ..errors import InputError
from .testing import TestingEnv

T = TypeVar("T")


class LazySandbox:
    """It is closed at exit at the latest. If the process is killed, the sandbox sees its input end, and stops."""

    def __init__(self, env: TestingEnv) -> None:
        self.env = env
        self._opened_by: int | None = None
        self._exits = contextlib.AsyncExitStack()
        self._one_at_a_time = asyncio.Lock()
        self._working: asyncio.Task[object] | None = None

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do `work` while the sandbox is open. Calls from several threads take turns."""
        if self._opened_by not in (None, os.getpid()):
            raise InputError("This testing environment was started by another process. Make one in each process.")
        return loop_thread().run(self._run(work))

    def close(self) -> None:
        if self._opened_by == os.getpid():
            loop_thread().run(self._close())

    def close_soon(self) -> None:
        """For the garbage collector, which may run in any thread and must not wait."""
        if self._opened_by == os.getpid():
            asyncio.run_coroutine_threadsafe(self._close(), loop_thread().loop)

    async def _run(self, work: Callable[[], Awaitable[T]]) -> T:
        async with self._one_at_a_time:
            if self._opened_by is None:
                await self._exits.enter_async_context(self.env)
                self._opened_by = os.getpid()
                atexit.register(self.close)
            self._working = asyncio.current_task()
            try:
                return await work()
            finally:
                self._working = None

    async def _close(self) -> None:
        if self._working:  # For another thread. An exit must not wait for a model's reply.
            self._working.cancel()
        async with self._one_at_a_time:
            try:
                await uninterrupted(self._exits.aclose())
            finally:
                self._opened_by = None
                atexit.unregister(self.close)
