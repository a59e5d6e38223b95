"""The Docker backend: one locked-down container for each sandbox, with no port."""

import asyncio
import contextlib
import hashlib
import os
import socket
from pathlib import Path, PurePath

import aiodocker
import aiohttp
import psutil
from aiodocker.containers import DockerContainer

from ...common.text import one_line
from ...errors import SandboxError
from ..guest_code import BOOTSTRAP, guest_code
from ..private_paths import host_programs
from ..spec import Mount, SandboxSpec
from ..transport import Json, Transport, TransportClosedError
from .docker_context import engine_client
from .engine_facts import container_user, mount_settings, security_settings
from .mountable_copy import mountable_copy
from .time_zone import time_zone

ENGINE_SECONDS = 5
DEFAULT_CPUS = 4
OWNER_LABEL = "freeact-reflexion.owner"
ENGINE_ERRORS = (aiodocker.DockerError, aiohttp.ClientError, OSError)

_PACKAGES = "/freeact/packages"
_SHARED_PACKAGES = "/freeact/shared-packages"
_SETUP = "/freeact/setup"
_SCRATCH = ["/tmp", "/dev/shm", "/dev/mqueue"]

# A host folder keeps its path in the container, unless that would cover the image's own files.
_SYSTEM_FOLDERS = {"app", "bin", "dev", "etc", "freeact", "lib", "lib64", "opt", "proc", "sbin", "sys", "usr"}

# Images differ in where they keep the Python that has ipykernel. In ours, no Python need be started to find out.
_FIND_PYTHON = """
[ "$(command -v python3)" = /opt/sandbox/bin/python3 ] && exec python3 -c "$1"
for python in python3 python "$(dirname "$(command -v jupyter)")/python" /app/.venv/bin/python; do
  "$python" -c 'import importlib.util as u; assert u.find_spec("ipykernel")' 2>/dev/null </dev/null &&
    exec "$python" -c "$1"
done
echo "this image has no Python with ipykernel; make one with the image build command" >&2
"""
_RUN_PYTHON = ["/bin/sh", "-c", _FIND_PYTHON, "sh"]


class NoEngineError(SandboxError):
    """No Docker engine answers."""


async def connect() -> tuple[aiodocker.Docker, Json]:
    """Reach the engine that the `docker` command would use, and return it with its facts."""
    try:
        engine = engine_client()
    except AssertionError:
        raise NoEngineError("no Docker engine was found") from None
    except (ValueError, ImportError, *ENGINE_ERRORS) as error:
        raise NoEngineError(f"the Docker settings are unusable ({describe(error)})") from error
    try:
        facts = dict(await asyncio.wait_for(engine.system.info(), ENGINE_SECONDS))
        if facts.get("OSType") == "windows":
            raise OSError("it runs Windows containers")
    except BaseException as error:
        await engine.close()
        if not isinstance(error, ENGINE_ERRORS):
            raise
        where = getattr(engine.connector, "path", engine.docker_host)
        denied = "Permission denied" in str(error)
        problem = "you may not use the Docker engine" if denied else "no usable Docker engine answers"
        raise NoEngineError(f"{problem} at {where}") from error
    return engine, facts


def describe(error: BaseException) -> str:
    return one_line(str(getattr(error, "message", "") or error) or "no answer in time", 200)


class DockerBackend:
    name = "docker"

    def __init__(self, engine: aiodocker.Docker, facts: Json, image_id: str, first_id: str = "") -> None:
        self._engine = engine
        self._facts = facts
        self.image_id = self.identity = image_id
        self._first_id = first_id or image_id  # Installed packages outlast an upgrade of the image.

    def guest_path(self, path: PurePath) -> str:
        drive = "".join(filter(str.isalnum, path.drive)).lower()
        parts = path.parts[1:]
        if drive or parts in ((), ("tmp",)) or parts[0] in _SYSTEM_FOLDERS:
            parts = ("mnt", drive or "host", *parts)
        return "/" + "/".join(parts)

    def skills_path(self, folder: Path) -> str:
        return f"/freeact/skills/{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}"

    def confined(self) -> "DockerBackend":
        return self

    def another(self) -> "DockerBackend":
        return DockerBackend(engine_client(), self._facts, self.image_id, self._first_id)

    async def launch(self, spec: SandboxSpec) -> Transport:
        # If the caller is cancelled midway, the container must still be found and removed.
        starting = asyncio.create_task(self._start(spec))
        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:
            with contextlib.suppress(SandboxError):
                await (await starting).close()
            raise

    async def close(self) -> None:
        await self._engine.close()

    async def sweep(self) -> None:
        """Remove containers whose owner was killed between making and starting them."""
        filters = {"label": [OWNER_LABEL], "status": ["created"]}
        with contextlib.suppress(*ENGINE_ERRORS):
            for container in await self._engine.containers.list(all=True, filters=filters):
                host, _, pid = container["Labels"][OWNER_LABEL].rpartition(":")
                if host == socket.gethostname() and not psutil.pid_exists(int(pid)):
                    await container.delete()

    async def finds_python(self) -> bool:
        """Whether the image has a Python with ipykernel where a sandbox looks, and lets the sandbox's user run it."""
        config = self._container([*_RUN_PYTHON, "print({})"], {"NetworkMode": "none"})
        try:
            async with contextlib.AsyncExitStack() as exits:
                transport = _ContainerTransport(await self._engine.containers.create(config))
                exits.push_async_callback(transport.close)
                await transport.start()
                await transport.receive()
        except TransportClosedError:
            return False
        except ENGINE_ERRORS as error:
            raise SandboxError(f"Docker could not start the sandbox: {describe(error)}") from error
        return True

    async def _start(self, spec: SandboxSpec) -> Transport:
        skills = list(map(self.skills_path, spec.skills))
        packages = {_SETUP: Mount(spec.setup, read_only=not spec.is_for_setup)} if spec.setup else {}
        if not spec.is_for_setup:
            own, shared = spec.environments(f"docker-{self._first_id.removeprefix('sha256:')[:12]}")
            packages[_PACKAGES] = Mount(own, read_only=spec.workdir is None)
            packages |= {_SHARED_PACKAGES: Mount(shared, read_only=True)} if shared else {}
        transport = None
        try:
            config = self._config(spec, self._mounts(spec, skills, packages))
            transport = _ContainerTransport(await self._engine.containers.create(config))
            await asyncio.gather(transport.start(), asyncio.to_thread(guest_code))  # It is kept for `boot`.
            settings = spec.guest_settings(
                workdir=spec.workdir and self.guest_path(spec.workdir),
                packages=_SETUP if spec.is_for_setup else _PACKAGES,
                shared_packages=_SHARED_PACKAGES if _SHARED_PACKAGES in packages else None,
                skills=skills,
                scratch_roots=_SCRATCH,
                has_mounts=True,
                time_zone=time_zone(spec.env.get("TZ")),
            )
            await transport.boot(settings)
        except (*ENGINE_ERRORS, SandboxError) as error:
            if transport:
                await transport.close()
            raise SandboxError(f"Docker could not start the sandbox: {describe(error)}") from error
        return transport

    def _config(self, spec: SandboxSpec, mounts: list[Json]) -> Json:
        limits = spec.limits
        cpus = min(limits.cpus or DEFAULT_CPUS, self._facts.get("NCPU") or 1)
        host_config: Json = {
            "Memory": limits.memory_bytes,
            "MemorySwap": limits.memory_bytes,
            "PidsLimit": limits.processes,
            "NetworkMode": "default" if spec.network else "none",
            **mount_settings(self._facts, mounts),
        }
        if self._facts.get("CpuCfsQuota", True):
            host_config["NanoCpus"] = int(cpus * 1e9)
        is_set_up = spec.setup and not spec.is_for_setup
        python = [f"{_SETUP}/bin/python", "-c"] if is_set_up else _RUN_PYTHON
        return self._container([*python, BOOTSTRAP], host_config)

    def _container(self, command: list[str], host_config: Json) -> Json:
        """What every container of ours has in common."""
        return {
            "Image": self.image_id,
            "Entrypoint": command,
            "Cmd": [],
            "User": container_user(self._facts),
            "WorkingDir": "/",
            "Labels": {OWNER_LABEL: f"{socket.gethostname()}:{os.getpid()}"},
            "Healthcheck": {"Test": ["NONE"]},
            # Standard input closes when we exit, however we exit, and the container follows.
            "OpenStdin": True,
            "StdinOnce": True,
            "AttachStdin": True,
            "HostConfig": {
                "AutoRemove": True,
                "Init": True,
                "LogConfig": {"Type": "none"},  # The log would hold unmasked output.
                **security_settings(self._facts),
                **host_config,
            },
        }

    def _mounts(self, spec: SandboxSpec, skills: list[str], packages: dict[str, Mount]) -> list[Json]:
        mounts: dict[str, Json] = {"/tmp": {"Type": "volume", "Target": "/tmp"}}

        def bind(source: Path, read_only: bool, target: str | None = None) -> None:
            target = target or self.guest_path(source)
            mounts[target] = {"Type": "bind", "Source": str(source), "Target": target, "ReadOnly": read_only}

        writable = [grant.path for grant in spec.grants if not grant.read_only]
        programs = [p for p in host_programs() if any(root in p.parents for root in writable)]
        # A mount point cannot be renamed, which keeps a guarded path from being swapped out.
        for path in (*spec.private, *programs):
            for parent in path.parents:
                inside = [g for g in spec.grants if g.path in parent.parents]
                if inside and not max(inside, key=lambda g: len(g.path.parts)).read_only:
                    bind(parent, read_only=False)
        for path in programs:
            bind(path, read_only=True)
        for grant in spec.grants:
            bind(grant.path, grant.read_only)
        for path in filter(Path.exists, spec.private):
            target = self.guest_path(path)
            cover = {"Type": "tmpfs"} if path.is_dir() else {"Type": "bind", "Source": "/dev/null"}
            mounts[target] = {**cover, "Target": target, "ReadOnly": True}

        for target, environment in packages.items():
            bind(environment.path, environment.read_only, target)
        bind(spec.outputs, read_only=True)
        for library, target in zip(spec.skills, skills, strict=True):
            is_bundled = library == spec.bundled_skills
            source = mountable_copy(library, spec.shared_packages or spec.packages) if is_bundled else library
            bind(source, read_only=True, target=target)
        return list(mounts.values())


class _ContainerTransport(Transport):
    def __init__(self, container: DockerContainer) -> None:
        super().__init__()
        self._container = container
        self._stream = container.attach(stdin=True, stdout=True, stderr=True)
        self._exits = contextlib.AsyncExitStack()

    async def start(self) -> None:
        await self._exits.enter_async_context(self._stream)  # type: ignore[arg-type]
        await self._container.start()

    async def pid(self) -> int | None:
        with contextlib.suppress(*ENGINE_ERRORS):
            return int((await self._container.show())["State"]["Pid"]) or None
        return None

    async def _read(self) -> bytes:
        with contextlib.suppress(*ENGINE_ERRORS):
            while message := await self._stream.read_out():
                if message.stream == 1:
                    return message.data
                self._complain(message.data)
        return b""

    async def _write(self, data: bytes) -> None:
        try:
            await self._stream.write_in(data)
        except AssertionError as error:  # How aiodocker reports a lost connection.
            raise ConnectionError from error

    async def close(self) -> None:
        with contextlib.suppress(*ENGINE_ERRORS):
            await asyncio.wait_for(self._container.delete(force=True, v=True), 30)
        with contextlib.suppress(AssertionError, *ENGINE_ERRORS):
            await self._exits.aclose()
