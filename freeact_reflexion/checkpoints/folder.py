"""Reaches into the working folder one name at a time, so that no link is ever followed."""

import contextlib
import os
import stat
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from .dependencies import dependency_folder, is_watched

MAX_ENTRIES = 200_000
MAX_DEPTH = 300

# Mode, size, modification time, change time, inode. Code can forge the third but not the fourth.
Stamp = tuple[int, ...]


class TooManyFilesError(Exception):
    pass


def is_supported() -> bool:
    return os.open in os.supports_dir_fd


def stamp_of(status: os.stat_result) -> Stamp:
    return (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


class Folder:
    """Paths are relative to `root`, with forward slashes. Those in `excluded` are never seen.

    A scan skips what dependency folders hold, except for those in `whole`, which says since what time.
    """

    def __init__(self, root: Path, excluded: Collection[str] = ()) -> None:
        self.root = root
        self.excluded = frozenset(excluded)
        self.whole: dict[str, int] = {}

    def scan(self) -> tuple[dict[str, Stamp], list[str]]:
        """Every entry's stamp, and the prefixes of the folders that could not be listed."""
        found: dict[str, Stamp] = {}
        unlisted: list[str] = []
        self._scan(None, str(self.root), "", found, unlisted)
        for path in self.excluded:
            found.pop(path, None)
        return found, unlisted

    def _scan(self, parent: int | None, name: str, prefix: str, found: dict[str, Stamp], unlisted: list[str]) -> None:
        try:
            with _opened(name, parent) as folder:
                for child in _list(folder, self._names(folder, prefix, found), prefix, found):
                    path = prefix + child
                    if path.count("/") >= MAX_DEPTH:
                        unlisted.append(f"{path}/")
                    elif path not in self.excluded:
                        self._scan(folder, child, f"{path}/", found, unlisted)
        except FileNotFoundError:
            pass
        except OSError:
            unlisted.append(prefix)

    def _names(self, folder: int, prefix: str, found: dict[str, Stamp]) -> list[str]:
        """Those to look at. A checksum of the others goes into the folder's stamp, to show when one comes or goes."""
        names, dependencies = os.listdir(folder), dependency_folder(prefix)
        if not dependencies or dependencies in self.whole:
            return names
        watched = [name for name in names if is_watched(prefix + name)]
        if skipped := set(names).difference(watched):
            found[prefix[:-1]] += (zlib.crc32(os.fsencode("/".join(sorted(skipped)))),)
        return watched

    @contextlib.contextmanager
    def parent(self, path: str, create: bool = False) -> Iterator[tuple[int, str]]:
        """A descriptor of the folder that holds `path`, and the name in it."""
        *folders, name = parts = path.split("/")
        if {"", ".", ".."} & set(parts):
            raise PermissionError(0, "it lies outside the working folder")
        descriptor = open_entry(str(self.root), None, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for part in folders:
                if create:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(part, dir_fd=descriptor)
                above, descriptor = descriptor, open_entry(part, descriptor, os.O_RDONLY | os.O_DIRECTORY)
                os.close(above)
            yield descriptor, name
        finally:
            os.close(descriptor)

    def status(self, path: str) -> os.stat_result | None:
        """None if there is nothing at that path, or it is out of reach."""
        with contextlib.suppress(OSError), self.parent(path) as (descriptor, name):
            return os.lstat(name, dir_fd=descriptor)
        return None

    @contextlib.contextmanager
    def writable_parent(self, path: str, create: bool = False) -> Iterator[tuple[int, str]]:
        with self.parent(path, create) as (descriptor, name):
            mode = stat.S_IMODE(os.fstat(descriptor).st_mode)
            locked = not mode & stat.S_IWUSR
            if locked:
                os.fchmod(descriptor, mode | stat.S_IWUSR)
            try:
                yield descriptor, name
            finally:
                if locked:
                    os.fchmod(descriptor, mode)

    def chmod(self, path: str, mode: int) -> None:
        with self.parent(path) as (descriptor, name):
            try:
                os.chmod(name, mode, dir_fd=descriptor, follow_symlinks=False)
            except (NotImplementedError, ValueError):  # An old C library, or a link after all.
                file = open_entry(name, descriptor, os.O_RDONLY)
                try:
                    os.fchmod(file, mode)
                finally:
                    os.close(file)


def open_entry(name: str, parent: int | None, flags: int) -> int:
    """Without O_NONBLOCK, a named pipe put in a file's place would hang the call."""
    return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=parent)


@contextlib.contextmanager
def _opened(name: str, parent: int | None) -> Iterator[int]:
    descriptor = open_entry(name, parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _list(folder: int, names: list[str], prefix: str, found: dict[str, Stamp]) -> list[str]:
    """Add a folder's entries to `found`, and return the names of its subfolders. This is the hot loop."""
    folders = []
    for name in names:
        try:
            s = os.lstat(name, dir_fd=folder)
        except FileNotFoundError:
            continue
        mode = s.st_mode
        if mode & 0o170000 == stat.S_IFDIR:
            found[prefix + name] = (mode,)
            folders.append(name)
        else:
            found[prefix + name] = (mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino)
    if len(found) > MAX_ENTRIES:
        raise TooManyFilesError
    return folders
