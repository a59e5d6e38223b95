"""Keeps a kernel alive in a sandbox, and keeps the frozen copies that it can go back to."""

from dataclasses import replace

from ..common.masking import Masker
from ..errors import SandboxError
from .host_tools import ToolGate
from .kernel_client import SandboxClient
from .protocol import KernelCheckpoint
from .spec import Backend, SandboxSpec
from .transport import Json, TransportClosedError

MAX_COPIES = 8
# Copies share their pages with the kernel until it changes them. At worst they take this share
# of the memory limit.
MEMORY_SHARE = 0.5


class Kernels:
    def __init__(self, backend: Backend, spec: SandboxSpec, mask: Masker, gate: ToolGate) -> None:
        self._backend = backend
        self._spec = spec
        self._mask = mask
        self._gate = gate
        self._client: SandboxClient | None = None
        self._sizes: dict[str, int] = {}
        self._ready = False
        self.closed = False
        self.empty = True
        self.latest: KernelCheckpoint | None = None

    @property
    def client(self) -> SandboxClient | None:
        """The client, if its kernel can take an action."""
        return self._client if self._ready and self._client and self._client.has_kernel else None

    async def replace(self, checkpoint: KernelCheckpoint | None, clear_up: bool = False) -> bool:
        """Start another kernel, and say whether it holds the checkpoint's variables."""
        if self.closed:
            raise SandboxError("The execution environment is closed. Use it inside `async with`.")
        self._ready = False
        try:
            if not (self._client and self._client.is_idle):
                raise TransportClosedError
            await self._client.reset(checkpoint.name if checkpoint else None, clear_up)
        except TransportClosedError:
            await self._launch()
        assert self._client
        self._ready, self.empty = True, not self._client.restored
        restored = bool(checkpoint and (checkpoint.empty or self._client.restored))
        self.latest = checkpoint if restored else None
        return restored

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
        self._spec.outputs.mkdir(parents=True, exist_ok=True)
        self._client = SandboxClient(await self._backend.launch(self._spec), self._spec, self._mask, self._gate)
        if self.closed:
            await self._client.disconnect()
        await self._client.connect()
