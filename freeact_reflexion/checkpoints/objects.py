"""File contents, each stored once under its digest."""

import contextlib
import errno
import hashlib
import io
import math
import os
import re
import secrets
from collections.abc import Callable, Collection
from pathlib import Path
from typing import BinaryIO

MAX_FILE_BYTES = 100 * 2**20
MAX_FOLDER_BYTES = 2**30
MAX_STORE_BYTES = 2 * 2**30
BLOCK = 2**20
HOLE = bytes(4096)
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


def copy_content(
    source: BinaryIO, target: BinaryIO, on_block: Callable[[bytes], object] = len, limit: float = math.inf
) -> int:
    """Copy a file, or stop once past `limit`, and return the size. A sparse file keeps its holes."""
    size, is_sparse = 0, _has_holes(source)
    while size <= limit and (block := source.read(len(HOLE) if is_sparse else BLOCK)):
        on_block(block)
        size += len(block)
        if is_sparse and block == HOLE:
            target.seek(size)
        else:
            target.write(block)
    if is_sparse:
        target.truncate(size)
    target.flush()
    return size


def _has_holes(source: BinaryIO) -> bool:
    if isinstance(source, io.BytesIO):
        return False
    status = os.fstat(source.fileno())
    return status.st_blocks * 512 + len(HOLE) <= status.st_size


class Objects:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.added_bytes = 0

    def names(self) -> set[str]:
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return set(os.listdir(self._folder))

    def put(self, source: BinaryIO) -> str:
        """Return the digest, or nothing if the file has grown past the limit."""
        start = source.read(BLOCK)
        if len(start) < BLOCK and (self._folder / (known := hashlib.sha256(start).hexdigest())).exists():
            return known
        source.seek(0)
        digest, draft = hashlib.sha256(), self._folder / f"draft-{secrets.token_hex(8)}"
        try:
            with draft.open("wb") as file:
                size = copy_content(source, file, digest.update, MAX_FILE_BYTES)
            if size > MAX_FILE_BYTES:
                return ""
            draft.replace(self._folder / digest.hexdigest())
        finally:
            draft.unlink(missing_ok=True)
        self.added_bytes += size
        return digest.hexdigest()

    def open(self, digest: str) -> BinaryIO:
        """The content, once it is known to be whole."""
        path = self._folder / digest
        if not (re.fullmatch("[0-9a-f]{64}", digest) and path.exists()):
            raise FileNotFoundError(0, "its stored copy has been pruned")
        file = path.open("rb")
        if hashlib.file_digest(file, "sha256").hexdigest() != digest:
            file.close()
            path.unlink(missing_ok=True)
            raise OSError(0, "its stored copy is damaged")
        file.seek(0)
        return file

    def touch(self, digest: str) -> None:
        """Note that this content has just left the folder. What left first is pruned first."""
        with contextlib.suppress(OSError):
            os.utime(self._folder / digest)

    def prune(self, current: Collection[str]) -> None:
        self.added_bytes = 0
        with contextlib.suppress(FileNotFoundError):  # Another session is pruning.
            files = [(entry.stat(), entry) for entry in os.scandir(self._folder)]
            excess = sum(status.st_size for status, _ in files) - MAX_STORE_BYTES
            for status, entry in sorted(files, key=lambda pair: pair[0].st_mtime_ns):
                if excess > 0 and entry.name not in current:
                    os.unlink(entry.path)
                    excess -= status.st_size
