"""Keeps a kernel alive in a sandbox, and keeps the frozen copies that it can go back to."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from ..common.masking import Masker
from ..errors import SandboxError
from . import variable_jobs
from .kernel_client import SandboxClient
from .launches import Launch, launch
from .protocol import KernelCheckpoint
from .spec import Backend, SandboxSpec
from .tool_gate import ToolGate
from .transport import Json, Transport, TransportClosedError
from .variables import PIECE_BYTES, Dump, Loaded, Pickles

MAX_COPIES = 8
# Copies share their pages with the kernel until it changes them. At worst they take this share
# of the memory limit.
MEMORY_SHARE = 0.5


class Kernels:
    """The first kernel starts in the sandbox that is `launched`, if one is. That may send its `description` sooner."""

    def __init__(self, backend: Backend, spec: SandboxSpec, mask: Masker, gate: ToolGate) -> None:
        self._backend = backend
        self._spec = spec
        self._mask = mask
        self._gate = gate
        self._client: SandboxClient | None = None
        self._sizes: dict[str, int] = {}
        self._stalling: dict[str, int] = {}
        self._ready = False
        self.closed = False
        self.empty = True
        self.latest: KernelCheckpoint | None = None
        self.launched: Launch | None = None
        self.description: asyncio.Future[Json] = asyncio.get_running_loop().create_future()

    @property
    def client(self) -> SandboxClient | None:
        """The client, if its kernel can take an action."""
        return self._client if self._ready and self._client and self._client.has_kernel else None

    async def pid(self) -> int | None:
        """It is known also while a kernel is being replaced, which is when files are restored."""
        return await self._client.transport.pid() if self._client and not self._client.gone else None

    async def replace(
        self,
        checkpoint: KernelCheckpoint | None,
        clear_up: bool = False,
        before_loading: Callable[[], Awaitable[None]] | None = None,
    ) -> Loaded | None:
        """Start another kernel. If it holds the checkpoint's variables, return which of them are lost."""
        if self.closed:
            raise SandboxError("The execution environment is closed. Use it inside `async with`.")
        self._ready = False
        try:
            if not (self._client and self._client.is_idle):
                raise TransportClosedError
            await self._client.start_kernel(checkpoint.name if checkpoint else None, clear_up)
        except TransportClosedError:
            await self._launch()
        assert self._client
        if before_loading:
            await before_loading()
        loaded = Loaded() if checkpoint and (checkpoint.empty or self._client.restored) else None
        if checkpoint and not loaded and checkpoint.name in self._sizes:
            loaded = await self._hand_over(checkpoint.name)
        self._ready, self.empty = True, not (loaded and checkpoint and not checkpoint.empty)
        self.latest = checkpoint if loaded else None
        return loaded

    def dumped(self, copy: str, max_bytes: int, has_path: bool = False) -> contextlib.AbstractAsyncContextManager[Dump]:
        assert self._client
        return variable_jobs.dumped(self._client, copy, max_bytes, has_path, self._stalling, self._mask)

    async def export(self, copy: str, file: Path) -> Pickles:
        """Write the variables of a copy to a file, for another sandbox to load. The copy is then released."""
        async with self.dumped(copy, self._spec.limits.memory_bytes // 2) as dump:
            assert self._client
            await self._client.release(copy)
            size = sum(entry.size for entry in dump.pickles.entries)
            with file.open("xb") as stream:
                for start in range(0, size, PIECE_BYTES):
                    stream.write(await dump.read(start, min(PIECE_BYTES, size - start)))
            return dump.pickles

    async def load(self, path: str, pickles: Pickles) -> Loaded:
        assert self._client
        self.empty = False
        return await variable_jobs.load(self._client, path, pickles, self._mask)

    async def _hand_over(self, copy: str) -> Loaded | None:
        """Give the fresh kernel the variables of a copy that cannot be thawed."""
        with contextlib.suppress(SandboxError):
            async with self.dumped(copy, self._spec.limits.memory_bytes, has_path=True) as dump:
                return await self.load(dump.path, dump.pickles)
        return None

    async def keep(self, checkpoint: KernelCheckpoint, reply: Json, spare: KernelCheckpoint | None) -> KernelCheckpoint:
        """Account for the copy that the kernel has just made, dropping old ones but `spare` to make room."""
        assert self._client
        room = self._spec.limits.memory_bytes * MEMORY_SHARE
        spared = spare.name if spare else ""
        self.latest = self.latest and replace(self.latest, label="an earlier checkpoint")  # Unless this one is kept.
        if "bytes" not in reply:
            return replace(checkpoint, problem=reply.get("problem", "the kernel did not answer"))
        if reply["bytes"] + self._sizes.get(spared, 0) > room:
            await self._client.release(checkpoint.name)
            return replace(checkpoint, problem="they took over half of the memory limit")
        self._sizes[checkpoint.name] = reply["bytes"]
        while len(self._sizes) > MAX_COPIES or sum(self._sizes.values()) > room:
            await self.release(next(name for name in self._sizes if name != spared))
        self.latest = checkpoint
        return checkpoint

    async def release(self, name: str) -> None:
        if self._sizes.pop(name, None) is not None and self._client:
            await self._client.release(name)

    async def close(self) -> None:
        self.closed = True
        if self._client:
            await self._client.disconnect()

    async def _launch(self) -> None:
        if self._client:
            await self._client.disconnect()
        self._sizes.clear()
        launched, self.launched = self.launched, None
        try:
            await self._connect(await (launched.take() if launched else launch(self._backend, self._spec)))
        except SandboxError:
            if self.closed or not (launched and launched.has_waited):
                raise
            await self._launch()

    async def _connect(self, transport: Transport) -> None:
        self._client = SandboxClient(transport, self._spec, self._mask, self._gate, self._on_described)
        if self.closed:
            await self._client.disconnect()
        await self._client.start_kernel()

    def _on_described(self, description: Json) -> None:
        if not self.description.done():
            self.description.set_result(description)
