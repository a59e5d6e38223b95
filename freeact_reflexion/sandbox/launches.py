"""Starts a sandbox's first process ahead of the kernel, so that its imports overlap with other work."""

import asyncio
import contextlib

from .spec import Backend, SandboxSpec
from .transport import Transport


class Launch:
    """A sandbox that is starting, or that waits to be told to start a kernel. No code has run in it.

    One that `has_waited` for a long time may have gone meanwhile.
    """

    def __init__(self, backend: Backend, spec: SandboxSpec, has_waited: bool = False) -> None:
        self.spec = spec
        self.has_waited = has_waited
        self._starting = asyncio.create_task(launch(backend, spec))
        self._is_taken = False

    async def take(self) -> Transport:
        """Whoever gets the transport has to close it."""
        transport = await asyncio.shield(self._starting)
        self._is_taken = True
        return transport

    async def close(self) -> None:
        self._starting.cancel()
        await asyncio.wait([self._starting])
        if not (self._is_taken or self._starting.cancelled() or self._starting.exception()):
            await self._starting.result().close()
        with contextlib.suppress(OSError):
            self.spec.outputs.rmdir()


async def launch(backend: Backend, spec: SandboxSpec) -> Transport:
    spec.outputs.mkdir(parents=True, exist_ok=True)
    return await backend.launch(spec)
