"""Fits a container to the engine's set-up, so that it can use the user's folders and what it writes is the user's."""

import os
import sys

from ..transport import Json

# By the name of the fact that says whether the engine can enforce each.
_LIMITS = {"MemoryLimit": "memory", "CpuCfsQuota": "CPU", "PidsLimit": "processes"}


def container_user(facts: Json) -> str:
    """The ids that stand for the host's user inside a container."""
    # Docker Desktop for Linux shares files as a rootless engine does. Under WSL it has another kernel, and keeps ids.
    is_linux_desktop = sys.platform == "linux" and "linuxkit" in str(facts.get("KernelVersion"))
    if _has(facts, "rootless") or (is_linux_desktop and facts.get("OperatingSystem") == "Docker Desktop"):
        return "0:0"
    return "1000:1000" if sys.platform == "win32" else f"{os.getuid()}:{os.getgid()}"


def security_settings(facts: Json) -> Json:
    """The part of a container's `HostConfig` that confines it."""
    settings: Json = {"ReadonlyRootfs": True, "CapDrop": ["ALL"], "SecurityOpt": ["no-new-privileges"]}
    if _has(facts, "selinux"):
        # SELinux keeps a labelled container from the user's files. Relabelling those instead would change them for
        # good, and can lock other programs out.
        settings["SecurityOpt"].append("label=disable")
    if _has(facts, "userns") or _has(facts, "rootless"):
        # Docker's `userns-remap`, or Podman's `userns` setting, would make `container_user` a stranger on the host.
        settings["UsernsMode"] = "host"
    return settings


def unenforced_limits(facts: Json) -> list[str]:
    """A rootless engine has only the cgroup controllers that the system delegates to it."""
    return [name for fact, name in _LIMITS.items() if not facts.get(fact, True)]


def _has(facts: Json, option: str) -> bool:
    return any(f"name={option}" in entry.split(",") for entry in facts.get("SecurityOptions") or [])
