"""Where the working folder lies in its git repository, and which files git ignores there. Git itself is never run."""

import contextlib
import io
import os
import stat
from functools import cached_property
from pathlib import Path

from dulwich.ignore import Pattern, read_ignore_patterns
from dulwich.index import read_index

from .folder import Folder, open_entry

MAX_FILE_BYTES = 200 * 2**20


class Repository:
    """`prefix` leads from `root` to the working folder. Methods take paths from the working folder."""

    def __init__(self, root: Path, workdir: Path, follows_pointer: bool) -> None:
        self.root = root
        self.prefix = "".join(f"{part}/" for part in workdir.relative_to(root).parts)
        self._git = root / ".git"
        # In a worktree or a submodule, `.git` is a file that names the folder.
        if follows_pointer and (pointer := _read(root, ".git")).startswith(b"gitdir: ") and b"\0" not in pointer:
            self._git = Path(os.path.normpath(root / os.fsdecode(pointer.removeprefix(b"gitdir: ").strip())))
        self._patterns: dict[tuple[Path, str], list[Pattern]] = {}

    @classmethod
    def around(cls, workdir: Path, follows_pointer: bool) -> "Repository":
        """A folder that no repository holds, or that its repository ignores, counts as the root of its own."""
        root = next((folder for folder in (workdir, *workdir.parents) if os.path.lexists(folder / ".git")), workdir)
        found = cls(root, workdir, follows_pointer)
        return cls(workdir, workdir, follows_pointer) if found.prefix and found.ignores("", is_folder=True) else found

    def ignores(self, path: str, is_folder: bool = False) -> bool:
        """What git tracks is never ignored, nor is a folder that holds any of it."""
        path = (self.prefix + path).removesuffix("/")
        parts = path.split("/")
        # Nothing below an ignored folder can be included again.
        if not any(self._excludes(parts[:end], is_folder or end < len(parts)) for end in range(1, len(parts) + 1)):
            return False
        if is_folder:
            return not any(name.startswith(f"{path}/") for name in self._tracked)
        return path not in self._tracked

    def _excludes(self, parts: list[str], is_folder: bool) -> bool:
        """The deepest file with a matching pattern decides, and in it the last such pattern."""
        sources = [(self.root, "/".join([*parts[:depth], ".gitignore"]), depth) for depth in range(len(parts))]
        shared = self._git.parent.parent if self._git.parent.name == "worktrees" else self._git
        for folder, path, depth in [*reversed(sources), (shared, "info/exclude", 0)]:
            name = os.fsencode("/".join(parts[depth:]))
            for pattern in reversed(self._patterns_in(folder, path)):
                if pattern.matches(name, is_folder):
                    return pattern.is_exclude
        return False

    def _patterns_in(self, folder: Path, path: str) -> list[Pattern]:
        if (folder, path) not in self._patterns:
            patterns = self._patterns[folder, path] = []
            for line in read_ignore_patterns(io.BytesIO(_read(folder, path).removeprefix(b"\xef\xbb\xbf"))):
                with contextlib.suppress(Exception):  # Git matches nothing with a malformed pattern.
                    patterns.append(Pattern(line))
        return self._patterns[folder, path]

    @cached_property
    def _tracked(self) -> set[str]:
        with contextlib.suppress(Exception):  # It may be absent, or hold anything.
            return {os.fsdecode(entry.name) for entry in read_index(io.BytesIO(_read(self._git, "index")))}
        return set()


def _read(folder: Path, path: str) -> bytes:
    """Nothing, unless it is a regular file with no link on the way to it from `folder`."""
    with (
        contextlib.suppress(OSError),
        Folder(folder).parent(path) as (parent, name),
        open(name, "rb", opener=lambda name, flags: open_entry(name, parent, flags)) as file,
    ):
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
            return file.read()
    return b""
