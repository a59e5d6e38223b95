"""Puts paths back as they were. It can be repeated, so one that was interrupted can be finished."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .entries import Entry, same, same_content
from .folder import Folder, open_entry
from .objects import Objects


class Restorer:
    """`state` is the folder as it is now. What gets replaced is first copied to `recovered`."""

    def __init__(self, folder: Folder, objects: Objects, state: dict[str, Entry], recovered: Path) -> None:
        self._folder = folder
        self._objects = objects
        self._state = dict(state)
        self._recovered = recovered
        self.problems: dict[str, str] = {}

    def restore(self, targets: dict[str, Entry | None]) -> list[str]:
        """Return the paths that were put back."""
        paths = sorted(path for path, target in targets.items() if not same(target, self._state.get(path)))
        differing = [path for path in paths if not same_content(targets[path], self._state.get(path))]
        for path in differing:
            with self._noting_failure(path):
                self._prepare(path, targets[path])
        for path in reversed(differing):
            if path not in self.problems:
                with self._noting_failure(path):
                    self._remove(path, targets[path])
        for path in differing:
            if path not in self.problems and (target := targets[path]):
                with self._noting_failure(path):
                    self._create(path, target)
        for path in reversed(paths):
            if path not in self.problems and (target := targets[path]) and target.kind != stat.S_IFLNK:
                with self._noting_failure(path):
                    self._folder.chmod(path, target.mode)
        return [path for path in paths if path not in self.problems]

    @contextlib.contextmanager
    def _noting_failure(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            full = error.errno == errno.ENOTEMPTY
            self.problems[path] = "it holds other files" if full else error.strerror or str(error)

    def _prepare(self, path: str, target: Entry | None) -> None:
        """Make sure that both versions are safe before either is touched."""
        current = self._state.get(path)
        if target and not target.is_stored:
            raise OSError(0, "its earlier form was too large, unreadable or not a plain file")
        if current and not current.is_stored:
            raise OSError(0, "it is too large, unreadable or not a plain file, so it is left as it is")
        if target and target.is_file:
            self._objects.open(target.content).close()
        if current and not current.is_folder:
            copy = self._recovered / path
            copy.parent.mkdir(parents=True, exist_ok=True)
            if current.is_file:
                with self._objects.open(current.content) as source, copy.open("xb") as file:
                    shutil.copyfileobj(source, file)
                copy.chmod(current.mode & 0o755 | 0o600)
            else:
                copy.symlink_to(current.content)

    def _remove(self, path: str, target: Entry | None) -> None:
        current = self._state.get(path)
        if current and not (current.is_file and target and target.is_file):
            with self._folder.writable_parent(path) as (parent, name):
                (os.rmdir if current.is_folder else os.unlink)(name, dir_fd=parent)

    def _create(self, path: str, target: Entry) -> None:
        with self._folder.writable_parent(path, create=True) as (parent, name):
            if target.is_folder:
                os.mkdir(name, dir_fd=parent)
            elif not target.is_file:
                os.symlink(target.content, name, dir_fd=parent)
            else:
                with self._objects.open(target.content) as source, _writing(parent, name) as file:
                    shutil.copyfileobj(source, file)
                    file.truncate()
                    os.utime(file.fileno(), ns=(target.stamp[2], target.stamp[2]))


@contextlib.contextmanager
def _writing(parent: int, name: str) -> Iterator[BinaryIO]:
    """In place if possible, since a restored kernel may hold the file open, as SQLite does.

    A file with other hard links is replaced instead: those may lie outside the folder.
    """
    try:
        descriptor = open_entry(name, parent, os.O_WRONLY)
    except OSError:
        pass
    else:
        with open(descriptor, "wb") as file:
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode) and status.st_nlink == 1:
                yield file
                return
    draft = f".restoring-{secrets.token_hex(4)}"
    try:
        with open(open_entry(draft, parent, os.O_WRONLY | os.O_CREAT | os.O_EXCL), "wb") as file:
            yield file
        os.replace(draft, name, src_dir_fd=parent, dst_dir_fd=parent)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=parent)
