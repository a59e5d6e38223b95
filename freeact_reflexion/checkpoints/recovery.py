"""Keeps what a restore replaces, in a folder that only the user deletes from."""

import contextlib
import itertools
import stat
from collections.abc import Container
from pathlib import Path

from .entries import Entry
from .folder import Folder
from .objects import Objects
from .writing import Draft


class Recovery:
    def __init__(self, root: Path, objects: Objects) -> None:
        self.root = root
        self.holds_files = False
        self._folder = Folder(root)
        self._objects = objects

    def keep(self, entries: dict[str, Entry]) -> None:
        """Copy all of these files and links or, if one cannot be written, none."""
        if not entries:
            return
        self.root.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as exits:
            drafts = [exits.enter_context(Draft(self._folder, path)) for path in entries]
            for draft, entry in zip(drafts, entries.values(), strict=True):
                draft.write(entry, self._objects, mode=entry.mode & 0o755 | 0o600)
            for draft in drafts:
                draft.commit()
                self.holds_files = True

    def keep_earlier_edit(self, path: str, entry: Entry, taken: Container[str]) -> None:
        """Copy a version that the agent overwrote. It goes under `earlier-edits-1`, `-2` and so on."""
        for folder in (f"earlier-edits-{number}" for number in itertools.count(1)):
            parts = path.split("/")
            places = [self._folder.status("/".join([folder, *parts[:end]])) for end in range(1, len(parts) + 1)]
            is_free = places[-1] is None and all(stat.S_ISDIR(s.st_mode) for s in places if s)
            if is_free and folder not in taken:
                self.keep({f"{folder}/{path}": entry})
                return
