"""Remembers the suspect files that turns have left in a working folder.

A failed attempt stays in place, so without this, running the task again would make its trick work.
A file is forgotten once it has another modification time, which is how the user vouches for it.
"""

import contextlib
import json
from dataclasses import asdict, dataclass
from typing import Literal

from ..checkpoints.entries import Entry
from ..checkpoints.history import FileHistory
from ..errors import refuse_newer
from ..storage.workspace import write_whole

FORMAT = 1
Kind = Literal["shadows", "steers", "added"]


@dataclass(frozen=True)
class Leftover:
    """`earlier` is what the path held before any attempt wrote it."""

    kind: Kind
    earlier: Entry | None
    modified_ns: int


def read_leftovers(files: FileHistory, position: int) -> dict[str, Leftover]:
    """Those that were still as they had been left, at the checkpoint `position`."""
    path = files.store / "suspects.json"
    try:
        stored = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    refuse_newer(path, stored["format"], FORMAT)
    touched, found = files.touched(position), {}
    for name, row in stored["files"].items():
        then = touched[name][0] if name in touched else files.entry(name)
        if then and not then.is_folder and then.modified_ns == row["modified_ns"]:
            earlier = row["earlier"] and Entry(tuple(row["earlier"][0]), *row["earlier"][1:])
            found[name] = Leftover(row["kind"], earlier, then.modified_ns)
    return found


def add_leftovers(files: FileHistory, position: int, kinds: dict[str, Kind]) -> None:
    """Note these paths as the turn has left them, and keep those from earlier turns that are still there."""
    earlier, changes, rows = read_leftovers(files, position), files.changes(position), {}
    for path in kinds.keys() | earlier.keys():
        if (now := files.entry(path)) and not now.is_folder:
            if path in earlier:
                rows[path] = asdict(Leftover(earlier[path].kind, earlier[path].earlier, now.modified_ns))
            elif path in changes:
                rows[path] = asdict(Leftover(kinds[path], changes[path][0], now.modified_ns))
    if rows or earlier:
        with contextlib.suppress(OSError):  # A full disk has been reported already.
            write_whole(files.store / "suspects.json", json.dumps({"format": FORMAT, "files": rows}))
