"""The backends without Docker: the same kernel on this machine, confined (`native`) or not."""

import asyncio
import contextlib
import hashlib
import json
import os
import site
import sys
from pathlib import Path

from ...common.cancelling import uninterrupted
from ...common.optional import NATIVE_SANDBOX
from ...errors import SandboxError
from ..guest_code import BOOTSTRAP
from ..spec import SandboxSpec
from ..transport import Transport

SYSTEM_READABLE = (
    "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr", "/etc", "/nix/store",
    "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/filesystems", "/sys/devices/system/cpu",
    "/etc/resolv.conf", "/etc/localtime", "/dev/random", "/dev/urandom",
    "/sys/fs/cgroup/cpu.max", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us",
    "/System", "/Library", "/opt/homebrew", "/private/var/db/timezone",
)  # fmt: skip
# /dev/shm holds the locks that multiprocessing needs.
SYSTEM_WRITABLE = ("/dev/null", "/dev/zero", "/dev/shm")

# Where to find certificates. These are paths, not secrets, and HTTPS fails without them.
_INHERITED = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "PIP_CERT", "TZ")


def readable_roots() -> list[Path]:
    """The system, and this Python. Not all of `sys.path`, which may hold the user's project."""
    python = [sys.prefix, sys.base_prefix, *site.getsitepackages()]
    # pipx keeps one pip for all of its environments.
    python += [path for path in sys.path if path.endswith("-packages") and os.path.isdir(f"{path}/pip")]
    if site.ENABLE_USER_SITE:
        python.append(site.getusersitepackages())
    return [Path(path).resolve() for path in (*SYSTEM_READABLE, *python) if os.path.exists(path)]


class NativeBackend:
    def __init__(self, confined: bool) -> None:
        self.name = self.identity = "native" if confined else "none"
        if sys.platform == "win32":
            raise SandboxError("On Windows the sandbox needs Docker. Start Docker Desktop, or use WSL.")
        if confined and (reason := NATIVE_SANDBOX.why_absent()):
            raise SandboxError(reason)

    def guest_path(self, path: Path) -> str:
        return str(path)

    def skills_path(self, folder: Path) -> str:
        return str(folder)

    def confined(self) -> "NativeBackend":
        return NativeBackend(confined=True)

    def another(self) -> "NativeBackend":
        return self

    async def launch(self, spec: SandboxSpec) -> Transport:
        project = spec.python
        identity = project.identity if project else f"{sys.prefix} {sys.version}"
        packages, shared = spec.environments(f"native-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:12]}")
        lent = None
        if project:
            from ..lent_packages import lent_folder

            lent = lent_folder(project, spec.packages)
        read = [*readable_roots(), packages, spec.outputs, *spec.skills, *(g.path for g in spec.grants)]
        read += filter(None, [shared, lent, *(project.needs_beside(read) if project else ())])
        write = [*map(Path, SYSTEM_WRITABLE), *(g.path for g in spec.grants if not g.read_only)]
        rules = {"read": read, "write": [*write, *([packages] if spec.workdir else [])], "network": spec.network}
        rules["read_only"] = [project.prefix] if project and project.is_inside(write) else []
        python = project.executable if project else sys.executable
        orders = {"bootstrap": BOOTSTRAP, "python": python, "rules": rules if self.name == "native" else None}
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        env.update(PATH=_search_path(lent), LANG="C.UTF-8", PYTHONUSERBASE=site.getuserbase())
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", Path(__file__).with_name("launcher.py"), json.dumps(orders, default=str)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env=env,
            cwd="/",
            start_new_session=True,  # No terminal: neither the user's Ctrl-C nor a way to type.
        )
        settings = spec.guest_settings(
            workdir=spec.workdir and str(spec.workdir),
            packages=str(packages),
            shared_packages=shared and str(shared),
            skills=list(map(str, spec.skills)),
            memory=spec.limits.memory_bytes,
            lent=lent and str(lent),
        )
        transport = _ProcessTransport(process)
        try:
            await transport.boot(settings)
        except BaseException:
            await uninterrupted(transport.close())
            raise
        return transport

    async def close(self) -> None:
        pass


def _search_path(lent: Path | None) -> str:
    """On a project's Python, a program that it lacks must not be found among ours, and run on other packages."""
    path = os.environ.get("PATH", os.defpath)
    if lent is None:
        return path
    ours = str(Path(sys.prefix, "bin")) if sys.prefix != sys.base_prefix else None
    return os.pathsep.join([str(lent / "bin"), *(entry for entry in path.split(os.pathsep) if entry != ours)])


class _ProcessTransport(Transport):
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        super().__init__()
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._input, self._output = process.stdin, process.stdout
        self._errors = asyncio.create_task(self._read_errors(process.stderr))

    async def pid(self) -> int | None:
        return self._process.pid

    async def _read_errors(self, errors: asyncio.StreamReader) -> None:
        while data := await errors.read(4096):
            self._complain(data)

    async def _read(self) -> bytes:
        data = await self._output.read(2**16)
        if not data:
            await asyncio.wait([self._errors], timeout=0.5)
        return data

    async def _write(self, data: bytes) -> None:
        self._input.write(data)
        await self._input.drain()

    async def close(self) -> None:
        self._input.close()
        with contextlib.suppress(ProcessLookupError):
            self._process.terminate()
        while await self._output.read(2**16):  # Unread output would keep the pipe open.
            pass
        await self._process.wait()
        await self._errors
