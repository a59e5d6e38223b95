"""One session's record of its working folder: every change that was seen, and whose it was."""

import contextlib
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..storage import jsonlines
from .entries import Change, Entry, same

FORMAT = 1
KEPT_JOURNALS = 100


class Journal:
    """A position is a number of records. `acting` is set while changes are the agent's.

    `hidden` lists the paths that the last look left out.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.state: dict[str, Entry] = {}
        self.acting = False
        self.hidden: list[str] = []
        self._records: list[dict[str, Change]] = []

    @property
    def position(self) -> int:
        return len(self._records)

    def load(self) -> None:
        records = jsonlines.read(self.path, FORMAT)
        next(records, None)
        try:
            for record in records:
                self._apply({path: _entry(e) for path, e in record["changes"].items()}, record["acting"])
                self.hidden = list(map(str, record.get("hidden", self.hidden)))
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError(f"{self.path} is damaged. It is left as it is.") from None

    def add(self, changes: dict[str, Entry | None], acting: bool, hidden: list[str]) -> None:
        """Record what has changed since the last record, and whether the agent acts from here on."""
        if not changes and acting == self.acting:
            return
        if not self.path.exists() or not self.path.stat().st_size:
            jsonlines.append(self.path, {"format": FORMAT})
        record = {"changes": changes, "acting": acting}
        jsonlines.append(self.path, record if hidden == self.hidden else {**record, "hidden": hidden})
        self.hidden = hidden
        self._apply(changes, acting)

    def since(self, position: int) -> dict[str, Change]:
        """For each path that the agent has left altered: how it found it, and how it left it."""
        net: dict[str, Change] = {}
        for record in self._records[position:]:
            for path, (before, after) in record.items():
                net[path] = (net[path][0] if path in net else before, after)
                if same(*net[path]):
                    del net[path]
        return net

    def has_acted_since(self, position: int) -> bool:
        return any(self._records[position:])

    def edited_since(self, position: int) -> set[str]:
        """The paths that someone else changed after the agent had, also if it then changed them again."""
        left: dict[str, Entry | None] = {}
        edited = set()
        for record in self._records[position:]:
            edited |= {p for p, (before, _) in record.items() if before and p in left and not same(left[p], before)}
            left.update({path: after for path, (_, after) in record.items()})
        return edited | {
            path for path, after in left.items() if path in self.state and not same(after, self.state[path])
        }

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

    def _apply(self, changes: dict[str, Entry | None], acting: bool) -> None:
        self._records.append({p: (self.state.get(p), e) for p, e in changes.items()} if self.acting else {})
        for path, entry in changes.items():
            if entry:
                self.state[path] = entry
            else:
                self.state.pop(path, None)
        self.acting = acting


def _entry(stored: Any) -> Entry | None:
    if stored is None:
        return None
    stamp, content, settled = stored
    return Entry(tuple(map(int, stamp)), str(content), bool(settled))
