"""Gives a thawed kernel the locks of its SQLite connections back, which a fork does not inherit.

In WAL mode a connection holds two for as long as it is open. Without them, another program takes itself
for the last user and deletes the log, and this connection's next write corrupts the database.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import struct
from collections.abc import Iterable

# The byte ranges that SQLite locks, in the database and in its -shm file.
DATABASE_RANGE = (0x40000002, 510)
INDEX_RANGE = (128, 1)
_WAL_MARK_OFFSET = 18
_FLOCK = "hhqqi4x"

Lock = tuple[int, int, int]


def held(descriptors: Iterable[int]) -> list[Lock]:
    """Each lock's descriptor, start and length."""
    locks = []
    for descriptor in descriptors:
        with contextlib.suppress(OSError):
            is_wal = os.pread(descriptor, 1, _WAL_MARK_OFFSET) == b"\2"
            ranges = [INDEX_RANGE, DATABASE_RANGE] if is_wal else [INDEX_RANGE]
            locks += [(descriptor, *span) for span in ranges if _is_read_locked(descriptor, *span)]
    return locks


def take(locks: Iterable[Lock]) -> None:
    for descriptor, start, length in locks:
        with contextlib.suppress(OSError):
            fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, length, start)


def _is_read_locked(descriptor: int, start: int, length: int) -> bool:
    """Unlike F_GETLK, this form also reports the caller's own lock."""
    question = struct.pack(_FLOCK, fcntl.F_WRLCK, os.SEEK_SET, start, length, 0)
    kind, _, _, found_length, _ = struct.unpack(_FLOCK, fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, question))
    return bool(kind == fcntl.F_RDLCK and found_length)  # A lock on a whole file is not SQLite's.
