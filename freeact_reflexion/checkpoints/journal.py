"""One session's record of its working folder: every change that was seen, and whose it was."""

import contextlib
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..storage import jsonlines
from . import side_files
from .dependencies import is_cached
from .entries import Change, Entry, same

FORMAT = 1
KEPT_JOURNALS = 100
# The clock that dates files is this far behind at most, as a rule.
CLOCK_LAG_NS = 10_000_000


class Journal:
    """A position is a number of records. `acting` is set while changes are the agent's.

    `hidden` lists the paths that the last look left out, and `unstored` the files that have no stored copy.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.state: dict[str, Entry] = {}
        self.acting = False
        self.hidden: list[str] = []
        self.unstored: set[str] = set()
        self._records: list[dict[str, Change]] = []
        self._times: list[tuple[int, bool]] = []
        self._unwritten: list[jsonlines.Json] = []

    @property
    def position(self) -> int:
        return len(self._records)

    def load(self) -> None:
        records = jsonlines.read(self.path, FORMAT)
        next(records, None)
        try:
            for record in records:
                changes = {path: _entry(e) for path, e in record["changes"].items()}
                self._apply(changes, record["acting"], int(record.get("time", 0)))
                self.hidden = list(map(str, record.get("hidden", self.hidden)))
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError(f"{self.path} is damaged. It is left as it is.") from None

    def add(self, changes: dict[str, Entry | None], acting: bool, hidden: list[str]) -> None:
        """Record what has changed since the last record, and whether the agent acts from here on.

        If the disk is full this raises, and the record is written by a later call.
        """
        if changes or acting != self.acting:
            now = time.time_ns()
            record = {"changes": changes, "acting": acting, "time": now}
            self._unwritten.append(record if hidden == self.hidden else {**record, "hidden": hidden})
            self.hidden = hidden
            self._apply(changes, acting, now)
        if self._unwritten and not (self.path.exists() and self.path.stat().st_size):
            jsonlines.append(self.path, {"format": FORMAT})
        while self._unwritten:
            jsonlines.append(self.path, self._unwritten[0])
            del self._unwritten[0]

    def since(self, position: int) -> dict[str, Change]:
        """For each path that the agent has left altered: how it found it, and how it left it."""
        net: dict[str, Change] = {}
        for record in self._records[position:]:
            for path, (before, after) in record.items():
                net[path] = (net[path][0] if path in net else before, after)
                if same(*net[path]):
                    del net[path]
        return net

    def databases_since(self, position: int) -> dict[str, dict[str, Entry | None]]:
        """For each database that the agent has left altered: how it found all of its files."""
        found: dict[str, dict[str, Entry | None]] = {}
        for record in self._records[position:]:
            for database in set(map(side_files.main_file, record)):
                changes = {path: record.get(path, (None, None)) for path in side_files.members(database)}
                before = found.setdefault(database, {path: change[0] for path, change in changes.items()})
                if all(same(_data(path, before[path]), _data(path, after)) for path, (_, after) in changes.items()):
                    del found[database]
        return found

    def found_since(self, position: int) -> dict[str, Entry | None]:
        """For each path that the agent touched, even if its content is the same: how it first found it."""
        return {path: before for record in self._records[position:][::-1] for path, (before, _) in record.items()}

    def each_since(self, position: int) -> Iterator[tuple[str, Change]]:
        """Every single change of the agent's, also those that a later one took back."""
        return (change for record in self._records[position:] for change in record.items())

    def has_acted_since(self, position: int) -> bool:
        return any(self._records[position:])

    def acting_times(self, position: int) -> list[range]:
        """When the agent has acted since, in nanoseconds of the clock that dates files."""
        times = [*self._times[max(position - 1, 0) :], (time.time_ns(), False)]
        return [
            range(start - CLOCK_LAG_NS, end + 1) for (start, acting), (end, _) in pairwise(times) if acting and start
        ]

    def edits_since(self, position: int) -> list[tuple[str, Entry]]:
        """The versions that someone else wrote over the agent's, also if it then changed them again."""
        left: dict[str, Entry | None] = {}
        edits = []
        for record in self._records[position:]:
            edits += [
                (p, found) for p, (found, _) in record.items() if found and p in left and not same(left[p], found)
            ]
            left.update({path: after for path, (_, after) in record.items()})
        return edits + [(p, now) for p, after in left.items() if (now := self.state.get(p)) and not same(after, now)]

    def latest_state(self) -> dict[str, Entry]:
        """What another session last saw here, which spares reading unchanged files. Also prunes."""
        others = sorted(path for path in self.path.parent.glob("*.jsonl") if path != self.path)
        with contextlib.suppress(OSError, InputError):
            others.sort(key=lambda path: path.stat().st_mtime_ns)
            for old in others[:-KEPT_JOURNALS]:
                old.unlink()
            if others:
                other = Journal(others[-1])
                other.load()
                return other.state
        return {}

    def _apply(self, changes: dict[str, Entry | None], acting: bool, now: int) -> None:
        self._times.append((now, acting))
        self._records.append(self._as_record(changes) if self.acting else {})
        self.unstored -= changes.keys()
        self.unstored.update(p for p, e in changes.items() if e and e.is_file and not e.content and not is_cached(p))
        for path, entry in changes.items():
            if entry:
                self.state[path] = entry
            else:
                self.state.pop(path, None)
        self.acting = acting

    def _as_record(self, changes: dict[str, Entry | None]) -> dict[str, Change]:
        """With one file of a database, its unchanged files are recorded too."""
        related = (other for path in changes for other in side_files.members(side_files.main_file(path)))
        unchanged = {path: self.state[path] for path in related if path in self.state}
        return {path: (self.state.get(path), entry) for path, entry in {**unchanged, **changes}.items()}


def _data(path: str, entry: Entry | None) -> Entry | None:
    """A database's index and an empty log hold no data, and opening the database is enough to make them."""
    is_empty_log = entry and entry.is_file and not entry.stamp[1] and side_files.main_file(path) != path
    return None if is_empty_log or side_files.is_index(path) else entry


def _entry(stored: Any) -> Entry | None:
    if stored is None:
        return None
    stamp, content, settled = stored
    return Entry(tuple(map(int, stamp)), str(content), bool(settled))
