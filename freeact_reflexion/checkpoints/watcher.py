"""Finds what has changed in the folder since the last look, and stores the new contents."""

import os
import stat
import time

from . import objects as limits
from .entries import Entry
from .folder import Folder, Stamp, open_entry, stamp_of
from .objects import Objects

# File times tick coarsely, so a file this young may change again under the same stamp.
TICK_NS = 20_000_000
WHOLE_SECOND_TICK_NS = 2_000_000_000


class Watcher:
    def __init__(self, folder: Folder, objects: Objects, hints: dict[str, Entry]) -> None:
        self._folder = folder
        self._objects = objects
        self._hints = hints
        self._quiet: dict[str, Stamp] | None = None

    def changes(self, state: dict[str, Entry]) -> dict[str, Entry | None]:
        now = time.time_ns()
        stamps, unlisted = self._folder.scan()
        if stamps == self._quiet:
            return {}
        hidden = tuple(unlisted)
        changes: dict[str, Entry | None] = {p: None for p in state.keys() - stamps.keys() if not p.startswith(hidden)}
        stale = [p for p, stamp in stamps.items() if not ((e := state.get(p)) and e.stamp == stamp and e.settled)]
        leaving = [state[path] for path in (*changes, *stale) if path in state]
        room = limits.MAX_FOLDER_BYTES - sum(e.stored_bytes for e in state.values())
        room += sum(entry.stored_bytes for entry in leaving)
        settled = True
        for path in sorted(stale, key=lambda path: stamps[path][1:2]):  # Small files first.
            entry = self._read(path, stamps[path], room, now)
            room -= entry.stored_bytes
            settled &= entry.settled
            if entry != state.get(path):
                changes[path] = entry
        for entry in leaving:
            if entry.stored_bytes:
                self._objects.touch(entry.content)
        self._quiet, self._hints = stamps if settled else None, {}
        return changes

    def forget(self) -> None:
        """The last changes were not recorded, so they have to be found again."""
        self._quiet = None

    def _read(self, path: str, stamp: Stamp, room: int, now: int) -> Entry:
        if (hint := self._hints.get(path)) and hint.stamp == stamp:
            return hint
        is_link = stat.S_ISLNK(stamp[0])
        if not (is_link or (stat.S_ISREG(stamp[0]) and stamp[1] <= min(room, limits.MAX_FILE_BYTES))):
            return Entry(stamp)
        settled = stamp[3] < now - (TICK_NS if stamp[3] % 10**9 else WHOLE_SECOND_TICK_NS)
        try:
            with self._folder.parent(path) as (parent, name):
                if is_link:
                    return Entry(stamp, os.readlink(name, dir_fd=parent), settled)
                with open(open_entry(name, parent, os.O_RDONLY), "rb") as file:
                    status = os.fstat(file.fileno())
                    content = self._objects.put(file) if stat.S_ISREG(status.st_mode) else ""
            return Entry(stamp, content, settled and stamp_of(status) == stamp)
        except OSError:
            return Entry(stamp, settled=False)
