"""Takes changed files out of the working folder for a while, and brings the very same files back."""

import contextlib
import errno
import os
import shutil
from pathlib import Path

from .dependencies import is_disposable
from .entries import Change, Entry
from .folder import Folder, Stamp, stamp_of
from .objects import Objects
from .recovery import Recovery
from .writing import Draft

MEANWHILE = "written-during-the-check"


class Aside:
    """Files are moved to `root`, so that a kernel that has one open keeps it, and a kill loses none.

    `problems` says what could not be moved. `overwritten` lists what was written in a file's place meanwhile.
    """

    def __init__(self, folder: Folder, objects: Objects, root: Path) -> None:
        self.root = root
        self.problems: dict[str, str] = {}
        self.overwritten: list[str] = []
        self._folder = folder
        self._objects = objects
        self._store = Folder(root)
        self._taken: dict[str, Entry | None] = {}
        self._stand_ins: dict[str, Stamp] = {}

    def take(self, changes: dict[str, Change]) -> None:
        """Make each path look as it did before its change. A cache's own file is removed for good instead."""
        for path, (before, after) in sorted(changes.items(), reverse=True):
            try:
                if not is_disposable(path) or not all(entry.is_file for entry in (before, after) if entry):
                    self._take(path, before, after)
                elif self._folder.status(path):
                    self._unlink(path)
            except OSError as error:
                self.problems[path] = error.strerror or str(error)

    def bring_back(self) -> None:
        self.problems = {}
        for path, entry in sorted(self._taken.items()):
            try:
                self._bring_back(path, entry)
            except OSError as error:
                self.problems[path] = error.strerror or str(error)
        if not (self.problems or self.overwritten):
            shutil.rmtree(self.root, ignore_errors=True)

    def _take(self, path: str, before: Entry | None, after: Entry | None) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as exits:
            draft = exits.enter_context(Draft(self._folder, path)) if before else None
            if before and draft:
                draft.write(before, self._objects, before.mode)
            if after and after.is_folder:
                with self._folder.writable_parent(path) as (parent, name):
                    os.rmdir(name, dir_fd=parent)
            elif after and not _move(self._folder, path, self._store, path):
                Recovery(self.root, self._objects).keep({path: after})
                self._unlink(path)
            self._taken[path] = after
            if draft:
                draft.commit()
        if status := self._folder.status(path):
            self._stand_ins[path] = stamp_of(status)

    def _bring_back(self, path: str, entry: Entry | None) -> None:
        if entry and entry.is_folder:
            with (
                self._folder.writable_parent(path, create=True) as (parent, name),
                contextlib.suppress(FileExistsError),
            ):
                os.mkdir(name, dir_fd=parent)
                self._folder.chmod(path, entry.mode)
            return
        if status := self._folder.status(path):
            if stamp_of(status) == self._stand_ins.get(path) or is_disposable(path):
                self._unlink(path)
            elif _move(self._folder, path, self._store, f"{MEANWHILE}/{path}"):
                self.overwritten.append(path)
            else:
                raise OSError(0, "it was written to meanwhile")
        if entry and not _move(self._store, path, self._folder, path):
            with Draft(self._folder, path) as draft:
                draft.write(entry, self._objects, entry.mode)
                draft.commit()

    def _unlink(self, path: str) -> None:
        with self._folder.writable_parent(path) as (parent, name):
            os.unlink(name, dir_fd=parent)


def _move(source: Folder, path: str, target: Folder, new_path: str) -> bool:
    """Return False if the two lie on different file systems."""
    with source.writable_parent(path) as (old, name), target.writable_parent(new_path, create=True) as (new, new_name):
        try:
            os.rename(name, new_name, src_dir_fd=old, dst_dir_fd=new)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            return False
    return True
