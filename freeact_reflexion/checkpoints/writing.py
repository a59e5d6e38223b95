"""Writes a file so that its name holds either all of the old content or all of the new."""

import contextlib
import os
import secrets
import stat
from typing import Self

from .descriptors import reading
from .entries import Entry
from .folder import Folder, open_entry
from .objects import Objects, copy_content


class Draft:
    """A new version beside `path`, which takes that name on `commit` and is otherwise removed."""

    def __init__(self, folder: Folder, path: str) -> None:
        self._folder = folder
        self._path = path
        self._draft = f".restoring-{secrets.token_hex(4)}"
        self._exits = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._parent, self._name = self._exits.enter_context(self._folder.writable_parent(self._path, create=True))
        return self

    def __exit__(self, *_: object) -> None:
        with self._exits, contextlib.suppress(FileNotFoundError):
            os.unlink(self._draft, dir_fd=self._parent)

    def write(self, entry: Entry, objects: Objects, mode: int = 0o600) -> None:
        if not entry.is_file:
            os.symlink(entry.content, self._draft, dir_fd=self._parent)
            return
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with objects.open(entry.content) as source, open(open_entry(self._draft, self._parent, flags), "wb") as file:
            copy_content(source, file)
            os.fchmod(file.fileno(), mode)
            self._take_over_ownership(file.fileno())
            os.utime(file.fileno(), ns=(entry.modified_ns, entry.modified_ns))

    def link_to(self, path: str) -> None:
        with self._folder.parent(path) as (parent, name):
            os.link(name, self._draft, src_dir_fd=parent, dst_dir_fd=self._parent, follow_symlinks=False)

    def commit(self, in_place: bool = False) -> None:
        """With `in_place`, a kernel that has the file open goes on using it. If that fails, it is replaced."""
        is_written = False
        try:
            with contextlib.suppress(OSError):
                is_written = in_place and self._overwrite()
        finally:
            if not is_written:
                os.replace(self._draft, self._name, src_dir_fd=self._parent, dst_dir_fd=self._parent)

    def _overwrite(self) -> bool:
        with (
            open(open_entry(self._draft, self._parent, os.O_RDONLY), "rb") as source,
            open(open_entry(self._name, self._parent, os.O_WRONLY), "wb") as file,
        ):
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:  # Its other names may lie anywhere.
                return False
            file.truncate()
            copy_content(source, file)
            os.utime(file.fileno(), ns=(os.fstat(source.fileno()).st_mtime_ns,) * 2)
        return True

    def _take_over_ownership(self, draft: int) -> None:
        """Keep the owner and the access control list of the file that is replaced, as far as we may."""
        with contextlib.suppress(OSError), reading(self._name, self._parent) as old:
            status = os.fstat(old.fileno())
            with contextlib.suppress(OSError):
                os.fchown(draft, status.st_uid, status.st_gid)
            for name in os.listxattr(old.fileno()) if hasattr(os, "listxattr") else ():
                os.setxattr(draft, name, os.getxattr(old.fileno(), name))
