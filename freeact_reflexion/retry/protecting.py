"""Files that an attempt must leave alone, such as the tests that judge it."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from ..checkpoints.files import FileHistory, for_people
from ..common.text import some_of
from ..errors import InputError
from ..events import Verdict
from ..storage.workspace import StrPath


class Protection:
    """Each pattern is a file, a folder or a glob in the working folder."""

    def __init__(self, patterns: Iterable[StrPath], files: FileHistory, position: int) -> None:
        self._patterns = [_relative(Path(pattern), files.folder.root) for pattern in patterns]
        self._files = files
        self._position = position

    def require_matches(self) -> None:
        if not self._patterns:
            return
        self._files.warm_up()
        if self._files.problem:
            raise InputError(f"Files cannot be protected: {self._files.problem}.")
        paths = self._files.paths()
        for pattern in self._patterns:
            if not any(_covers(pattern, path) for path in paths):
                raise InputError(f"--protect {pattern} names nothing in the working folder {self._files.folder.root}.")

    def objection(self) -> Verdict | None:
        if not self._patterns:
            return None
        if self._files.problem:
            return Verdict("failed", f"The protected files cannot be checked: {self._files.problem}.", 0.0, "check")
        changed = (path for path in self._files.changes(self._position) if ".pytest_cache" not in path.split("/"))
        altered = for_people(path for path in changed if any(_covers(pattern, path) for pattern in self._patterns))
        if not altered:
            return None
        return Verdict("failed", f"The attempt altered {some_of(altered)}, which must stay as it is.", 0.0, "check")


def _relative(path: Path, root: Path) -> str:
    # What a link leads to is what must not change.
    whole = Path(os.path.realpath(root / path))
    if not whole.is_relative_to(root):
        raise InputError(f"--protect {path} lies outside the working folder. Mount it read-only instead.")
    return whole.relative_to(root).as_posix()


def _covers(pattern: str, path: str) -> bool:
    places = map(str, (path, *PurePosixPath(path).parents))
    return any(place == pattern or fnmatchcase(place, pattern.replace("**/", "*")) for place in places)
