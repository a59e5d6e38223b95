"""Finds the processes that have files open, so that a restore never writes under a running program."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import psutil

# A file's device and inode.
Identity = tuple[int, int]


@dataclass
class Holders:
    """`outside` names a program that writes to or has locked a path. The sandbox has the paths `inside` open."""

    outside: dict[str, str] = field(default_factory=dict)
    inside: set[str] = field(default_factory=set)


def find_holders(files: Mapping[str, Identity], sandbox_pid: int | None) -> Holders:
    """`sandbox_pid` is the process that all of the sandbox's descend from."""
    if not files:
        return Holders()
    wanted, sandbox = set(files.values()), _descendants(sandbox_pid)
    writers: dict[Identity, int] = {}
    in_sandbox: set[Identity] = set()
    for pid in psutil.pids():
        for identity, writes in _open_files(pid, wanted):
            if pid in sandbox:
                in_sandbox.add(identity)
            elif writes:
                writers[identity] = pid
    outside = {path: _name(writers[identity]) for path, identity in files.items() if identity in writers}
    return Holders(outside, {path for path, identity in files.items() if identity in in_sandbox})


def _open_files(pid: int, wanted: set[Identity]) -> Iterator[tuple[Identity, bool]]:
    """Those of `wanted` that the process has open, and whether it may write to each or has locked it."""
    with contextlib.suppress(OSError, psutil.Error):
        if sys.platform != "linux":  # Only Linux tells readers from writers.
            identities = (_identity(file.path) for file in psutil.Process(pid).open_files())
            yield from ((identity, True) for identity in identities if identity in wanted)
            return
        try:
            yield from _by_descriptor(pid, wanted)
            yield from _by_mapping(pid, wanted)
        except PermissionError:  # Of another user's process, only the locks can be seen.
            yield from _by_lock(pid, wanted)


def _by_descriptor(pid: int, wanted: set[Identity]) -> Iterator[tuple[Identity, bool]]:
    for descriptor in os.listdir(f"/proc/{pid}/fd"):
        link = f"/proc/{pid}/fd/{descriptor}"
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link).startswith("/") and (identity := _identity(link)) in wanted:
                is_locked = "lock:" in Path(f"/proc/{pid}/fdinfo/{descriptor}").read_text()
                yield identity, is_locked or bool(os.lstat(link).st_mode & stat.S_IWUSR)


def _by_mapping(pid: int, wanted: set[Identity]) -> Iterator[tuple[Identity, bool]]:
    """A shared, writable mapping outlives its descriptor."""
    for line in Path(f"/proc/{pid}/maps").read_bytes().splitlines():
        if b" rw-s " in line and (identity := _identity(os.fsdecode(line.split(maxsplit=5)[-1]))) in wanted:
            yield identity, True


def _by_lock(pid: int, wanted: set[Identity]) -> Iterator[tuple[Identity, bool]]:
    """Devices are not compared, since btrfs and overlayfs number them differently here."""
    for line in Path("/proc/locks").read_text().splitlines():
        *_, owner, place, _start, _end = line.split()
        if owner == str(pid):
            yield from ((identity, True) for identity in wanted if place.endswith(f":{identity[1]}"))


def _identity(path: str) -> Identity:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return -1, -1


def _descendants(pid: int | None) -> set[int]:
    with contextlib.suppress(psutil.Error):
        return {pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))} if pid else set()
    return set()


def _name(pid: int) -> str:
    with contextlib.suppress(psutil.Error):
        return f"{psutil.Process(pid).name()} (process {pid})"
    return f"process {pid}"
