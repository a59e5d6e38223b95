"""Checkpoints of the scratch space: the temporary folder, the home folder and shared memory.

Small files are copied into the supervisor's memory, where no action finds them. Nothing that is
mounted in these folders is ever entered, since the user's own files may be.
"""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from typing import NamedTuple

MAX_SNAPSHOT_BYTES = 16 * 2**20
MAX_KEPT_BYTES = 64 * 2**20
MAX_SNAPSHOTS = 32


class Item(NamedTuple):
    """`content` is a file's bytes or a link's target, unless it was too large to keep."""

    mode: int
    stamp: tuple[int, ...]
    content: bytes | None = None


Snapshot = dict[str, Item]


class Scratch:
    """With `has_mounts`, as in a container, the user's folders may be mounted below the `roots`."""

    def __init__(self, roots: list[str], has_mounts: bool) -> None:
        self._roots = roots
        self._has_mounts = has_mounts
        self._snapshots: dict[str, Snapshot] = {}
        self._latest: Snapshot = {}
        self._at_start = self._take()

    def save(self, name: str) -> None:
        self._snapshots[name] = self._take()
        while len(self._snapshots) > MAX_SNAPSHOTS or self._kept_bytes() > MAX_KEPT_BYTES:
            del self._snapshots[next(iter(self._snapshots))]

    def restore(self, name: str) -> dict[str, list[str]]:
        """Go back to a snapshot or, if it is not kept, to the start.

        Return the paths that are `lost` for want of a copy, and those that are `left` against our will.
        """
        wanted, present = self._snapshots.get(name, self._at_start), dict(self._walk(unlock=True))
        mounts = {mount for mount in self._mounts() if set(self._roots).intersection(_ancestors(mount))}
        holding_mounts = {folder for mount in mounts for folder in _ancestors(mount)}
        lost, left = [], []
        for path, item in reversed(present.items()):
            target = wanted.get(path)
            stays = target and stat.S_IFMT(target.mode) == stat.S_IFMT(item.mode) and _can_stay(item, target)
            try:
                if not stays and path not in holding_mounts:
                    (os.rmdir if stat.S_ISDIR(item.mode) else os.unlink)(path)
            except OSError:
                left.append(path)
        for path, target in wanted.items():
            try:
                if mounts.intersection([path, *_ancestors(path)]) or not _put_back(path, target, present.get(path)):
                    lost.append(path)
            except OSError:
                lost.append(path)
        return {"lost": lost, "left": left}

    def new_files_above(self, folder: str) -> list[str]:
        """What actions have left in the folders above `folder`, where test runners look for settings too."""
        above = [path for path in _ancestors(folder) if {path, *_ancestors(path)} & set(self._roots)]
        paths = (os.path.join(path, name) for path in above for name in os.listdir(path))
        mounts = self._mounts()
        return [path for path in paths if os.path.isfile(path) and path not in self._at_start and path not in mounts]

    def _take(self) -> Snapshot:
        snapshot, room = dict(self._walk()), MAX_SNAPSHOT_BYTES
        for path, item in sorted(snapshot.items(), key=lambda pair: pair[1].stamp):  # Small files first.
            if item.stamp and item.stamp[0] <= room:
                room -= item.stamp[0]
                known = self._latest.get(path)
                unchanged = known and known.stamp == item.stamp and known.content
                snapshot[path] = item._replace(content=unchanged or _read(path, item.mode))
        self._latest = snapshot
        return snapshot

    def _kept_bytes(self) -> int:
        contents = (item.content for snapshot in self._snapshots.values() for item in snapshot.values())
        return sum({id(content): len(content) for content in contents if content}.values())

    def _walk(self, unlock: bool = False) -> Iterator[tuple[str, Item]]:
        """Each folder comes before what it holds."""
        mounts, waiting = self._mounts(), [root for root in self._roots if not os.path.islink(root)]
        while waiting:
            with contextlib.suppress(OSError), os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    if entry.path in mounts:
                        continue
                    s = entry.stat(follow_symlinks=False)
                    if not stat.S_ISDIR(s.st_mode):
                        yield entry.path, Item(s.st_mode, (s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino))
                        continue
                    yield entry.path, Item(s.st_mode, ())
                    waiting.append(entry.path)
                    if unlock and s.st_mode & 0o700 != 0o700:
                        with contextlib.suppress(OSError):
                            os.chmod(entry.path, s.st_mode | 0o700)

    def _mounts(self) -> set[str]:
        """They are looked up each time, since an action can rename a folder above one."""
        if not self._has_mounts:
            return set()
        with open("/proc/self/mountinfo", "rb") as table:
            places = [line.split(b" ")[4] for line in table]
        return {os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), p)) for p in places}


def _ancestors(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(2, len(parts))]


def _read(path: str, mode: int) -> bytes | None:
    with contextlib.suppress(OSError):
        if stat.S_ISLNK(mode):
            return os.fsencode(os.readlink(path))
        if stat.S_ISREG(mode):
            with open(path, "rb") as file:
                return file.read(MAX_SNAPSHOT_BYTES)
    return None


def _can_stay(item: Item, target: Item) -> bool:
    """It is unchanged, or is the same file, which a variable may hold open and which can be written back."""
    is_same_file = stat.S_ISREG(item.mode) and item.stamp[3] == target.stamp[3]
    return item.stamp == target.stamp or (is_same_file and target.content is not None)


def _put_back(path: str, target: Item, found: Item | None) -> bool:
    """Return whether it is back. `found` is what was there before the removals."""
    if stat.S_ISDIR(target.mode):
        os.makedirs(path, exist_ok=True)
        if not found or found.mode != target.mode:
            os.chmod(path, target.mode | 0o700)
    elif found and found.stamp == target.stamp:
        pass
    elif target.content is None:
        return not stat.S_ISREG(target.mode)  # A socket or a pipe is of no use without its process.
    elif stat.S_ISLNK(target.mode):
        os.symlink(target.content, path)
    else:
        if os.path.exists(path):
            os.chmod(path, 0o600)
        with open(path, "wb") as file:
            file.write(target.content)
        os.chmod(path, target.mode)
        os.utime(path, ns=(target.stamp[1], target.stamp[1]))
    return True
