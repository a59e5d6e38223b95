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
    if _is_rootless(facts) or (is_linux_desktop and facts.get("OperatingSystem") == "Docker Desktop"):
        return "0:0"
    return "1000:1000" if sys.platform == "win32" else f"{os.getuid()}:{os.getgid()}"


def security_settings(facts: Json) -> Json:
    """The part of a container's `HostConfig` that confines it."""
    settings: Json = {"ReadonlyRootfs": True, "CapDrop": ["ALL"], "SecurityOpt": ["no-new-privileges"]}
    if _has(facts, "selinux") or _is_podman(facts):  # Podman 4.3 does not say whether it uses SELinux.
        # SELinux keeps a labelled container from the user's files. Relabelling those instead would change them for
        # good, and can lock other programs out.
        settings["SecurityOpt"].append("label=disable")
    if _has(facts, "userns") or _is_rootless(facts):
        # Docker's `userns-remap`, or Podman's `userns` setting, would make `container_user` a stranger on the host.
        settings["UsernsMode"] = "host"
    return settings


def mount_settings(facts: Json, mounts: list[Json]) -> Json:
    """The part of `HostConfig` for these mounts. Each tmpfs among them is there to hide a folder."""
    if not _is_podman(facts):
        return {"Mounts": mounts}
    # Podman would fill a tmpfs with a copy of what it covers. Only `Tmpfs` takes the option against that.
    return {
        "Mounts": [mount for mount in mounts if mount["Type"] != "tmpfs"],
        "Tmpfs": {mount["Target"]: "ro,notmpcopyup" for mount in mounts if mount["Type"] == "tmpfs"},
    }


def unenforced_limits(facts: Json) -> list[str]:
    """A rootless engine has only the cgroup controllers that the system delegates to it, and none on cgroup v1."""
    has_none = _is_rootless(facts) and facts.get("CgroupVersion") == "1"
    return [name for fact, name in _LIMITS.items() if has_none or not facts.get(fact, True)]


def _is_podman(facts: Json) -> bool:
    return "BuildahVersion" in facts


def _is_rootless(facts: Json) -> bool:
    return bool(facts.get("Rootless")) or _has(facts, "rootless")  # Podman 4.3 has only the first.


def _has(facts: Json, option: str) -> bool:
    return any(f"name={option}" in entry.split(",") for entry in facts.get("SecurityOptions") or [])
