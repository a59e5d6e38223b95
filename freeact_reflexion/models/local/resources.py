"""Checks that the machine has the disk and the memory for a model, before any time is spent on it."""

import contextlib
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

import psutil

from ...common.progress import size
from ...errors import ModelError

# Against the size of 16-bit weights: that of their 6-bit copy, and the engine's memory at its peak in a short task.
COPY_SHARE = 0.42
MEMORY_SHARE = 1.4

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def require_disk(needs: Mapping[Path, int], advice: str) -> None:
    """`needs` has the bytes that are still to be written in each folder. Folders on one disk share its space."""
    existing = {folder: next(path for path in (folder, *folder.parents) if path.exists()) for folder in needs}
    devices = {folder: path.stat().st_dev for folder, path in existing.items()}
    needed = Counter[int]()
    for folder, count in needs.items():
        needed[devices[folder]] += count
    for folder, device in devices.items():
        if needed[device] > (free := shutil.disk_usage(existing[folder]).free):
            places = " and ".join(str(each) for each in needs if devices[each] == device and needs[each])
            raise ModelError(
                f"The local model needs {size(needed[device])} of disk in {places}, and {size(free)} is free. "
                f"Make room, or move the download with HF_HOME and the prepared copy with XDG_CACHE_HOME. Or {advice}."
            )


def has_memory(weight_bytes: int) -> bool:
    return _memory_for(weight_bytes) <= _memory_limit()


def require_memory(weight_bytes: int, advice: str) -> None:
    needed, limit = _memory_for(weight_bytes), _memory_limit()
    if needed > limit:
        has = "this machine has" if limit == psutil.virtual_memory().total else "this container or cgroup is limited to"
        raise ModelError(
            f"The local model needs about {size(needed)} of memory, and {has} {size(limit)}. "
            f"Give it more, or name a smaller model as local/ID. Or {advice}."
        )


def memory_warning(weight_bytes: int) -> str | None:
    """Memory that other programs hold is no reason to refuse, since the system may swap or compress it."""
    needed, free = _memory_for(weight_bytes), psutil.virtual_memory().available
    if needed <= free:
        return None
    return f"The local model needs about {size(needed)} of memory, and only {size(free)} is free. Close other programs."


def _memory_for(weight_bytes: int) -> int:
    return round(weight_bytes * MEMORY_SHARE)


def _memory_limit() -> int:
    return min([psutil.virtual_memory().total, *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's group and of the groups above it, in both versions of cgroups."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers in ("", "memory"):
            group = PurePosixPath(path.lstrip("/"))
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for each in (group, *group.parents):
                with contextlib.suppress(OSError, ValueError):  # No limit is no file, or the word "max".
                    yield int((_CGROUPS / controllers / each / name).read_text())
