"""Files that an attempt must leave alone, such as the tests that judge it."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from ..checkpoints.dependencies import CACHES
from ..checkpoints.entries import Change
from ..checkpoints.history import FileHistory, display_paths
from ..common.text import some_of
from ..errors import InputError
from ..events import Verdict
from ..storage.workspace import StrPath

MAY_ADD = ":add"


class Protection:
    """Each pattern is a file, a folder or a glob in the working folder. After `:add`, new files are allowed."""

    def __init__(self, patterns: Iterable[StrPath], files: FileHistory, position: int) -> None:
        root = files.folder.root
        self._closed: list[str] = []
        self._open: list[str] = []
        for pattern in map(str, map(Path, patterns)):
            if pattern.endswith(MAY_ADD) and not os.path.lexists(root / pattern):
                self._open.append(_relative(Path(pattern.removesuffix(MAY_ADD)), root))
            else:
                self._closed.append(_relative(Path(pattern), root))
        self._files = files
        self._position = position

    def __bool__(self) -> bool:
        return bool(self._closed or self._open)

    def covers(self, path: str) -> bool:
        return any(_covers(pattern, path) for pattern in (*self._closed, *self._open))

    def allows_adding(self, path: str) -> bool:
        return self.covers(path) and not any(_covers(pattern, path) for pattern in self._closed)

    def require_matches(self) -> None:
        if not self:
            return
        self._files.look()
        self._files.track_whole(filter(self._reaches, self._files.dependency_folders()))
        if self._files.problem:
            raise InputError(f"Files cannot be protected: {self._files.problem}.")
        paths = {*self._files.paths(), *self._files.changes(self._position)}  # A resumed turn may have removed some.
        for pattern in (*self._closed, *self._open):
            if not any(_covers(pattern, path) for path in paths):
                raise InputError(f"--protect {pattern} names nothing in the working folder {self._files.folder.root}.")

    def objection(self) -> Verdict | None:
        if not self:
            return None
        if self._files.problem:
            return Verdict("failed", f"The protected files cannot be checked: {self._files.problem}.", 0.0, "check")
        if not (altered := display_paths(self.altered())):
            return None
        return Verdict("failed", f"The attempt altered {some_of(altered)}, which must stay as it is.", 0.0, "check")

    def altered(self) -> list[str]:
        if not self:
            return []
        # A file with no stored copy may have other content under the same size and time.
        touched = self._files.touched(self._position)
        uncertain = {path: change for path, change in touched.items() if _may_differ(change)}
        changes = {**uncertain, **self._files.changes(self._position)}
        return [path for path, (before, _) in changes.items() if self._forbids(path, is_new=not before)]

    def _reaches(self, folder: str) -> bool:
        return self.covers(folder) or any(pattern.startswith(f"{folder}/") for pattern in (*self._closed, *self._open))

    def _forbids(self, path: str, is_new: bool) -> bool:
        return self.covers(path) and CACHES.isdisjoint(path.split("/")) and not (is_new and self.allows_adding(path))


def _may_differ(change: Change) -> bool:
    before, after = change
    return bool(before and after and not before.is_stored and before.stamp != after.stamp)


def _relative(path: Path, root: Path) -> str:
    # What a link leads to is what must not change.
    whole = Path(os.path.realpath(root / path))
    if not whole.is_relative_to(root):
        raise InputError(f"--protect {path} lies outside the working folder. Mount it read-only instead.")
    return whole.relative_to(root).as_posix()


def _covers(pattern: str, path: str) -> bool:
    places = map(str, (path, *PurePosixPath(path).parents))
    return any(place == pattern or fnmatchcase(place, pattern.replace("**/", "*")) for place in places)
