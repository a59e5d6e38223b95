"""Sandboxes that are started before they are needed.

What a sandbox can reach is fixed as it starts. So a spare is made for the very folders and settings of an environment
that was opened, and is handed only to one that would have started its twin. It serves that one, and is then removed.
"""

import asyncio
import contextlib
import os
import stat
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

from ..common.blocking import either_way
from ..common.cancelling import uninterrupted
from ..errors import InputError
from ..storage.workspace import new_id
from .launches import Launch
from .spec import Backend, SandboxSpec

MAX_SIZE = 100
_WITHOUT_READING = getattr(os, "O_PATH", os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))


class Spare:
    def __init__(self, backend: Backend, spec: SandboxSpec) -> None:
        self.spec = replace(_settings(spec), outputs=spec.outputs.with_name(new_id()))
        self.spec.outputs.mkdir(parents=True)
        self._identity = backend.identity
        self._exits = contextlib.AsyncExitStack()
        for path in _paths(self.spec):
            with contextlib.suppress(OSError):  # While it is open, its number cannot pass to a new file.
                self._exits.callback(os.close, os.open(path, _WITHOUT_READING))
        self._files = _file_ids(self.spec)
        own_backend = backend.another()
        self._exits.push_async_callback(own_backend.close)
        self.launch = Launch(own_backend, self.spec, has_waited=True)

    def is_for(self, backend: Backend, spec: SandboxSpec) -> bool:
        return self._identity == backend.identity and _settings(self.spec) == _settings(spec)

    def is_stale(self) -> bool:
        """A mount, or the cover of a private file, stays with the file that had the name when the sandbox started."""
        return self._files != _file_ids(self.spec)

    async def close(self) -> None:
        await self.launch.close()
        await self._exits.aclose()


class SandboxPool:
    """What `sandbox_pool` yields. Pass it to `execution_environment` as `pool=`."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._loop = asyncio.get_running_loop()
        self._spares: list[Spare] = []
        self._closing: set[asyncio.Task[None]] = set()
        self._is_open = True

    def _take(self, backend: Backend, spec: SandboxSpec) -> Spare | None:
        """The caller closes the spare."""
        if not self._is_open or asyncio.get_running_loop() is not self._loop:
            raise InputError("This pool is closed, or belongs to another event loop. Open it like the environment.")
        for spare in [spare for spare in self._spares if spare.is_for(backend, spec)]:
            if not spare.is_stale():
                self._spares.remove(spare)
                return spare
            self._drop(spare)
        return None

    def _add(self, backend: Backend, spec: SandboxSpec) -> None:
        if self._is_open:
            self._spares.append(Spare(backend, spec))
        if len(self._spares) > self._size:
            self._drop(self._spares[0])

    def _drop(self, spare: Spare) -> None:
        self._spares.remove(spare)
        self._closing.add(closing := asyncio.create_task(spare.close()))
        closing.add_done_callback(self._closing.discard)

    async def _close(self) -> None:
        self._is_open = False
        while self._spares:
            self._drop(self._spares[0])
        await asyncio.gather(*self._closing)


@either_way
@contextlib.asynccontextmanager
async def sandbox_pool(size: int = 4) -> AsyncIterator[SandboxPool]:
    """Keep a sandbox ready for each of the last `size` environments that were opened with this pool.

    It is used when an environment with the same user, folders and settings is opened again, and by no other.
    """
    if isinstance(size, bool) or not isinstance(size, int) or not 1 <= size <= MAX_SIZE:
        raise InputError(f"size= takes a whole number from 1 to {MAX_SIZE}, not {size!r}.")
    pool = SandboxPool(size)
    try:
        yield pool
    finally:
        await uninterrupted(pool._close())


def _settings(spec: SandboxSpec) -> SandboxSpec:
    """Tools are given to the kernel, which a spare does not have yet."""
    return replace(spec, outputs=spec.outputs.parent, tools=(), mcp_servers=(), failed_mcp_servers=())


def _paths(spec: SandboxSpec) -> list[Path]:
    environments = sorted(spec.packages.glob("*"))
    if spec.shared_packages:
        environments += [spec.shared_packages / folder.name for folder in environments]
    grants = [grant.path for grant in spec.grants]
    return [*grants, *spec.private, *spec.skills, spec.outputs, *environments, *filter(None, [spec.setup])]


def _file_ids(spec: SandboxSpec) -> dict[Path, tuple[int, ...]]:
    """A file loses its cover when it is unlinked, and may come back with its number. So its time counts too.

    That holds also for a project's packages, whose `.pth` files are read as Python starts.
    """
    installed = sorted(spec.python.prefix.glob("lib/*/site-packages")) if spec.python else []
    ids: dict[Path, tuple[int, ...]] = {}
    for path in (*_paths(spec), *installed):
        with contextlib.suppress(OSError):
            status = path.stat()
            has_time = path in installed or not stat.S_ISDIR(status.st_mode)
            ids[path] = status.st_dev, status.st_ino, status.st_ctime_ns if has_time else 0
    return ids
