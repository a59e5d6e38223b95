"""An environment that starts when it is first needed, and outlives the call that needed it."""

import asyncio
from argparse import Namespace

from ...app.sandbox_choice import environment
from ...errors import FreeactError, SandboxError
from ...events import Emit
from ...executor import Environment


class LazyEnvironment:
    """A host starts all its servers for every conversation, and most conversations run no code.

    A task of its own enters and leaves the environment, so a call that times out does not end the image's build.
    """

    def __init__(self, settings: Namespace, emit: Emit) -> None:
        self.started: Environment | None = None
        self._settings = settings
        self._emit = emit
        self._holder: asyncio.Task[None] | None = None
        self._ready = asyncio.Event()
        self._closing = asyncio.Event()

    async def get(self) -> Environment:
        """After a failure the next call tries again, since the user may have started Docker meanwhile."""
        if self._holder is None or self._holder.done():
            ready = self._ready = asyncio.Event()
            self._holder = asyncio.create_task(self._hold())
            self._holder.add_done_callback(lambda task: ready.set())
        await self._ready.wait()
        if self.started:
            return self.started
        try:
            self._holder.result()
        except FreeactError as error:
            raise SandboxError(f"The sandbox could not start, so nothing was run. Tell the user: {error}") from error
        raise SandboxError("The server is shutting down.")

    async def close(self) -> None:
        if self._holder is None or self._holder.done():
            return
        self._closing.set()
        if not self.started:
            self._holder.cancel()
        await asyncio.wait([self._holder])

    async def _hold(self) -> None:
        async with environment(self._settings, self._emit) as self.started:
            self._ready.set()
            await self._closing.wait()
