"""Knows which working folders are in use, across all of this user's processes and workspaces.

Each use holds a locked file, so it ends with its process, however that ends.
"""

import contextlib
import itertools
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from . import trust


class WorkdirLock:
    """With `or_another`, a folder that is in use gives way to a numbered one beside it."""

    def __init__(self, folder: Path, or_another: bool = False) -> None:
        with _registry() as registry:
            taken = list(_folders_in_use(registry)) if or_another else []
            others = (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2))
            self.folder = next(path for path in itertools.chain([folder], others) if path not in taken)
            self._entry = registry / f"{secrets.token_hex(8)}.folder"
            self._lock = _lock_of(self._entry)
            self._lock.acquire()
            self._entry.write_bytes(os.fsencode(self.folder))

    def require_alone(self) -> None:
        with _registry() as registry:
            for other in _folders_in_use(registry, but=self._entry):
                if other.is_relative_to(self.folder) or self.folder.is_relative_to(other):
                    raise InputError(
                        f"Another session is working in {other}, so its files are not reset. "
                        "End that session, or give each its own --workdir."
                    )

    def close(self) -> None:
        self._lock.release()


@contextlib.contextmanager
def _registry() -> Iterator[Path]:
    registry = trust.record_folder().with_name("in-use")
    try:
        registry.mkdir(parents=True, exist_ok=True)
        with FileLock(registry / "registry"):
            yield registry
    except OSError as error:
        raise trust.unwritable(error) from error


def _lock_of(entry: Path) -> FileLock:
    return FileLock(entry.with_suffix(".lock"), blocking=False, thread_local=False)


def _folders_in_use(registry: Path, but: Path | None = None) -> Iterator[Path]:
    for entry in set(registry.glob("*.folder")) - {but}:
        assert entry
        try:
            with _lock_of(entry):
                entry.unlink()
            entry.with_suffix(".lock").unlink(missing_ok=True)
        except Timeout:
            yield Path(os.fsdecode(entry.read_bytes()))
