"""Finds what has changed in the folder since the last look, and stores the new contents."""

import os
import stat
import time

from . import descriptors, side_files
from . import objects as limits
from .dependencies import is_cached
from .entries import Entry
from .folder import Folder, Stamp, stamp_of
from .objects import Objects

# File times tick coarsely, so a file this young may change again under the same stamp.
TICK_NS = 20_000_000
WHOLE_SECOND_TICK_NS = 2_000_000_000
READS_OF_A_CHANGING_FILE = 3


class Watcher:
    """`errors` says why a file that is small enough has no stored copy, and `disk_full` whether for want of space."""

    def __init__(self, folder: Folder, objects: Objects, hints: dict[str, Entry]) -> None:
        self.errors: dict[str, str] = {}
        self.disk_full = False
        self._folder = folder
        self._objects = objects
        self._known = hints
        self._quiet: dict[str, Stamp] | None = None

    def changes(self, state: dict[str, Entry]) -> dict[str, Entry | None]:
        now = time.time_ns()
        stamps, unlisted = self._folder.scan()
        if stamps == self._quiet:
            return {}
        hidden = tuple(unlisted)
        seen: dict[str, Entry | None] = {p: None for p in state.keys() - stamps.keys() if not p.startswith(hidden)}
        stale = {p for p, stamp in stamps.items() if not ((e := state.get(p)) and e.stamp == stamp and e.settled)}
        leaving = [state[path] for path in (*seen, *stale) if path in state]
        room = limits.MAX_FOLDER_BYTES - sum(e.stored_bytes for e in state.values())
        room += sum(entry.stored_bytes for entry in leaving)
        self.errors, self.disk_full = {}, False
        self._known = state or self._known
        try:
            for path in sorted(stale, key=lambda path: (stamps[path][1:2], path)):  # Small files first.
                if path not in seen:
                    entries = self._read_consistently(path, stamps, room, now)
                    room -= sum(e.stored_bytes for p, e in entries.items() if e and p in stale)
                    seen.update(entries)
        finally:
            descriptors.close_finished()
        folders = (prefix.removesuffix("/") for prefix in unlisted)
        seen.update({path: Entry(stamps[path], settled=False) for path in folders if path in stamps})
        for entry in leaving:
            if entry.stored_bytes:
                self._objects.touch(entry.content)
        self._quiet = stamps if all(entry.settled for entry in seen.values() if entry) else None
        return {path: entry for path, entry in seen.items() if entry != state.get(path)}

    def _read_consistently(self, path: str, stamps: dict[str, Stamp], room: int, now: int) -> dict[str, Entry | None]:
        """Read a file, with the other files of its database, as they all were at one moment."""
        if not stat.S_ISREG(stamps[path][0]):
            return {path: self._read(path, stamps[path], room, now)}
        names = side_files.members(side_files.main_file(path))
        files = {name: stamps[name] for name in names if name in stamps and stat.S_ISREG(stamps[name][0])}
        if len(files) == 1:
            entry = self._read(path, stamps[path], room, now)
            if entry.stamp == stamps[path] and path not in self.errors:
                return {path: entry}
        for _ in range(READS_OF_A_CHANGING_FILE):
            before = self._file_stamps(names)
            space = room if sum(stamp[1] for stamp in before.values()) <= room else -1
            entries = {name: self._read(name, stamp, space, now) for name, stamp in before.items()}
            after = self._file_stamps(names)
            if all(before.get(name) == after.get(name) for name in names if not side_files.is_index(name)):
                break
        else:
            entries = {name: Entry(stamp, settled=False) for name, stamp in after.items()}
            self.errors.update(dict.fromkeys(entries, "it kept changing while it was read"))
        return {**dict.fromkeys(files), **entries}

    def _file_stamps(self, paths: list[str]) -> dict[str, Stamp]:
        statuses = {path: self._folder.status(path) for path in paths if path not in self._folder.excluded}
        return {path: stamp_of(status) for path, status in statuses.items() if status and stat.S_ISREG(status.st_mode)}

    def _read(self, path: str, stamp: Stamp, room: int, now: int) -> Entry:
        """A file's entry has the stamp from after the reading, which shows whether it changed meanwhile."""
        # A database's index is written through a mapping, which may leave its stamp as it was.
        known = None if side_files.is_index(path) else self._known.get(path)
        if known and known.stamp == stamp and known.settled and known.content:
            return known
        is_link = stat.S_ISLNK(stamp[0])
        fits = stat.S_ISREG(stamp[0]) and stamp[1] <= min(room, limits.MAX_FILE_BYTES)
        if not (is_link or (fits and not is_cached(path))):
            return Entry(stamp)
        settled = stamp[3] < now - (TICK_NS if stamp[3] % 10**9 else WHOLE_SECOND_TICK_NS)
        try:
            with self._folder.parent(path) as (parent, name):
                if is_link:
                    return Entry(stamp, os.readlink(name, dir_fd=parent), settled)
                with descriptors.reading(name, parent) as file:
                    content = self._objects.put(file) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else ""
                    after = stamp_of(os.fstat(file.fileno()))
            return Entry(after, content, settled and after == stamp)
        except OSError as error:
            self.errors[path] = error.strerror or str(error)
            self.disk_full |= error.errno in limits.DISK_FULL
            return Entry(stamp, settled=False)
