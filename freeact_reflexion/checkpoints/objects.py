"""File contents, each stored once under its digest."""

import contextlib
import hashlib
import os
import re
import secrets
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

MAX_FILE_BYTES = 100 * 2**20
MAX_FOLDER_BYTES = 2**30
MAX_STORE_BYTES = 2 * 2**30
BLOCK = 2**20


class Objects:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.added_bytes = 0

    def names(self) -> set[str]:
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return set(os.listdir(self._folder))

    def put(self, source: BinaryIO) -> str:
        """Return the digest, or nothing if the file has grown past the limit."""
        digest, block = hashlib.sha256(), source.read(BLOCK)
        digest.update(block)
        if len(block) < BLOCK and (self._folder / digest.hexdigest()).exists():
            return digest.hexdigest()
        draft = self._folder / f"draft-{secrets.token_hex(8)}"
        try:
            with draft.open("wb") as file:
                size = 0
                while block:
                    if (size := size + file.write(block)) > MAX_FILE_BYTES:
                        return ""
                    digest.update(block := source.read(BLOCK))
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
