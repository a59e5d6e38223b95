"""Lets agents share an executor by taking turns."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any

from .errors import InputError
from .storage.workdir_lock import WorkdirLock


class TurnLock:
    """Lets one turn at a time use an executor, and keeps its `sessions` locked until the environment closes.

    `last_user` is the session of the latest turn, and `kernel_users` are those that may have variables in the kernel.
    """

    def __init__(self, workdir: WorkdirLock) -> None:
        self.workdir = workdir
        self.last_user = ""
        self.kernel_users: set[str] = set()
        self.sessions: dict[str, Any] = {}
        self.opening = asyncio.Lock()
        self.exits = contextlib.ExitStack()
        self._task: asyncio.Task[Any] | None = None

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        if self._task:
            raise InputError(
                "A turn is still running in this execution environment. Wait for it or cancel it, "
                "or give each agent an environment of its own."
            )
        self._task = asyncio.current_task()
        try:
            yield
        finally:
            self._task = None

    async def end(self) -> None:
        """Stop a turn that nobody waited for, while its sandbox and its log are still there.

        Then wait until the variables are saved.
        """
        if task := self._task:
            task.cancel()
            await asyncio.wait([task], timeout=10)
        try:
            for session in self.sessions.values():
                await session.finish_saving()
        finally:
            self.exits.close()
