"""What a sandbox may reach, and what a backend has to provide."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from ..errors import InputError
from ..storage import trust
from .description import description_wanted
from .host_tools import HostTool
from .project_python import ProjectPython
from .transport import Transport

MIN_MEMORY = 128 * 2**20


@dataclass(frozen=True)
class SandboxLimits:
    """The resources that a sandbox may use.

    `memory` is a size such as "512m" or "4g". By default `cpus` is 4, or all if fewer.
    """

    memory: str = "4g"
    cpus: float | None = None
    processes: int = 512

    def __post_init__(self) -> None:
        if self.memory_bytes < MIN_MEMORY:
            raise InputError(f"A kernel needs at least 128m of memory, not {self.memory}.")
        if self.cpus is not None and not self.cpus >= 0.01:
            raise InputError(f"The CPU limit must be at least 0.01, not {self.cpus}.")
        if self.processes < 32:
            raise InputError(f"The process limit must be at least 32, not {self.processes}.")

    @property
    def memory_bytes(self) -> int:
        match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?)\s*([kmgt]?)(?:i?b)?", str(self.memory).lower())
        if not match:
            raise InputError(
                f"{str(self.memory)[:40]!r} is not a memory size of up to 20 digits. Write it as 512m or 4g."
            )
        return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


@dataclass(frozen=True)
class Mount:
    path: Path
    read_only: bool = False

    @classmethod
    def parse(cls, text: str) -> "Mount":
        """Read `PATH`, `PATH:ro` or `PATH:rw`. Other colons belong to the path."""
        name = text[:-3] if text.endswith((":ro", ":rw")) else text
        path = trust.resolve(Path(name))
        if not name or not path.exists():
            raise InputError(f"Cannot mount {name!r}: it does not exist. Use PATH or PATH:ro.")
        return cls(path, read_only=text.endswith(":ro"))


@dataclass(frozen=True)
class SandboxSpec:
    """Without a `workdir` the sandbox is a trial: it works in its scratch space and keeps nothing.

    `private` lists what lies inside the granted folders and yet is not the sandbox's business.
    `bundled_skills` is the one among `skills` that lies in our installation.
    `packages` holds this working folder's own. Those in `shared_packages` can be imported, but not changed.
    The kernel and the checks run on `python` if there is one, or in Docker on the environment in the folder `setup`.
    That can be changed only while the sandbox `is_for_setup`.
    One that `describes_itself` sends what a model is told of it before it imports the kernel.
    """

    workdir: Path | None
    packages: Path
    outputs: Path
    shared_packages: Path | None = None
    skills: tuple[Path, ...] = ()
    bundled_skills: Path | None = None
    mounts: tuple[Mount, ...] = ()
    private: tuple[Path, ...] = ()
    network: bool = True
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    tools: tuple[HostTool, ...] = ()
    mcp_servers: tuple[str, ...] = ()
    failed_mcp_servers: tuple[str, ...] = ()
    limits: SandboxLimits = SandboxLimits()
    python: ProjectPython | None = None
    setup: Path | None = None
    is_for_setup: bool = False
    describes_itself: bool = False

    @property
    def grants(self) -> tuple[Mount, ...]:
        """The user's own files and folders."""
        return (*([Mount(self.workdir)] if self.workdir else []), *self.mounts)

    def environments(self, name: str) -> tuple[Path, Path | None]:
        """The folder for packages that are installed on this Python, and the shared one if there is any."""
        (self.packages / name).mkdir(parents=True, exist_ok=True)
        shared = self.shared_packages and self.shared_packages / name
        return self.packages / name, shared if shared and shared.is_dir() else None

    def guest_settings(self, **places: Any) -> dict[str, Any]:
        unset = dict.fromkeys(("memory", "launcher", "shared_folder", "has_mounts", "time_zone", "lent"))
        return {
            "env": dict(self.env),
            "describe": description_wanted(places["workdir"]) if self.describes_itself else None,
            "is_projects": bool(self.python or self.setup),
            **unset,
            **places,
        }


class Backend(Protocol):
    """Two with the same `identity` start the same sandbox for a spec."""

    name: str
    identity: str

    async def launch(self, spec: SandboxSpec) -> Transport:
        """Start a supervisor. The sandbox lives until the transport is closed or this process ends."""

    def guest_path(self, path: Path) -> str:
        """Where a granted host path appears inside the sandbox."""

    def skills_path(self, folder: Path) -> str:
        """Where a library of skills appears inside the sandbox."""

    def confined(self) -> "Backend":
        """This backend or, if it confines nothing, one that does."""

    def another(self) -> "Backend":
        """One like it, which may outlive it."""

    async def close(self) -> None: ...
