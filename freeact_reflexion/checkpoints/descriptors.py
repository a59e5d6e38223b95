"""Closes files without releasing the locks of the program that embeds the agent.

Closing any descriptor of a file releases every POSIX lock that the process has on it. SQLite depends
on those locks, so a checkpoint that read a database and closed it could get that database corrupted.
A descriptor therefore stays open for as long as the process has another one for the same file.
"""

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import BinaryIO

from .folder import open_entry

BATCH = 32

_lock = threading.Lock()
_kept: set[int] = set()
_finished: set[int] = set()


@contextlib.contextmanager
def reading(name: str, parent: int) -> Iterator[BinaryIO]:
    """Open a file of the working folder. Call `close_finished` after the last one."""
    descriptor = _take_kept(name, parent) or open_entry(name, parent, os.O_RDONLY)
    try:
        with open(descriptor, "rb", closefd=False) as file:
            yield file
    finally:
        with _lock:
            _finished.add(descriptor)
        if len(_finished) >= BATCH:
            close_finished()


def close_finished() -> None:
    with _lock:
        ours = _kept | _finished
        if not ours:
            return
        others = {_identity(descriptor) for descriptor in set(map(int, os.listdir("/dev/fd"))) - ours}
        _kept.clear()
        _finished.clear()
        for descriptor in ours:
            if _identity(descriptor) in others:
                _kept.add(descriptor)
            else:
                os.close(descriptor)


def _take_kept(name: str, parent: int) -> int | None:
    """Reuse a descriptor that is still open for this file, so that they do not pile up."""
    with _lock:
        for descriptor in _kept:
            if os.path.samestat(os.fstat(descriptor), os.lstat(name, dir_fd=parent)):
                _kept.remove(descriptor)
                os.lseek(descriptor, 0, os.SEEK_SET)
                return descriptor
    return None


def _identity(descriptor: int) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = os.fstat(descriptor)
        return status.st_dev, status.st_ino
    return None
