"""A kernel's variables as pickles. The host moves their bytes, and only the sandbox makes or loads them."""

import contextlib
import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..common.masking import Masker
from ..common.text import one_line, some_of

# A dump is read in pieces, and an action's messages wait behind at most one.
PIECE_BYTES = 128 * 2**10
LISTED_NAMES = 40
MAX_REASON = 100


@dataclass(frozen=True)
class Pickle:
    """One variable's bytes in a file. One that `has_code` loads only on the same version of Python."""

    name: str
    offset: int
    size: int
    digest: str
    has_code: bool


@dataclass(frozen=True)
class Pickles:
    """`lost` says for each other variable why it has no pickle. `versions` are of Python and the packages in use."""

    entries: tuple[Pickle, ...] = ()
    lost: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)

    def without(self, lost: Mapping[str, str]) -> "Pickles":
        entries = tuple(entry for entry in self.entries if entry.name not in lost)
        return Pickles(entries, {**self.lost, **lost}, self.versions)


@dataclass(frozen=True)
class Dump:
    """A file of pickles in the sandbox. `read` takes an offset and a size. Those lost for size are `too_large`."""

    pickles: Pickles
    too_large: tuple[str, ...]
    path: str
    read: Callable[[int, int], Awaitable[bytes]]


@dataclass(frozen=True)
class Loaded:
    """The `names` of the variables that are back, why the others are `lost`, and the `versions` that loaded them."""

    names: tuple[str, ...] = ()
    lost: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)


def describe_lost(lost: Mapping[str, str]) -> str:
    """A sentence that names the variables, with each reason once. It is empty if there are none."""
    by_reason: dict[str, list[str]] = {}
    for name, why in lost.items():
        by_reason.setdefault(why, []).append(name)
    parts = [f"{some_of(names, LISTED_NAMES)} ({why})" for why, names in list(by_reason.items())[:LISTED_NAMES]]
    if rest := sum(map(len, list(by_reason.values())[LISTED_NAMES:])):
        parts.append(f"and {rest:,} more")
    return f"These variables could not be brought back: {'; '.join(parts)}." if parts else ""


def as_said(text: object, mask: Masker) -> str:
    """A name or a reason that came from the sandbox, fit to be shown and stored."""
    return one_line(mask(str(text)), MAX_REASON).rstrip(".")


@dataclass(frozen=True)
class Report:
    """What the guest's `dumping.py` has said. If it died at a variable, `unfinished` has that one's name and id."""

    pickles: Pickles
    too_large: tuple[str, ...]
    unfinished: dict[str, int]


def read_report(report: str, mask: Masker) -> Report:
    names: Sequence[str] = ()
    entries: dict[str, Pickle] = {}
    versions: dict[str, str] = {}
    lost, too_large, unfinished, offset = {}, [], {}, 0
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        for line in map(json.loads, report.splitlines()):  # A kill may have cut the last one.
            unfinished = {str(line["began"]): int(line["identity"])} if "began" in line else {}
            names = list(map(str, line["names"])) if "names" in line else names
            versions |= {as_said(key, mask): as_said(text, mask) for key, text in line.get("versions", {}).items()}
            if "lost" in line:
                lost[str(line["lost"])] = as_said(line["why"], mask)
                if line.get("too_large"):
                    too_large.append(as_said(line["lost"], mask))
            elif "pickled" in line:
                name, size, digest = str(line["pickled"]), int(line["size"]), line["digest"]
                if size <= 0 or not re.fullmatch("[0-9a-f]{64}", digest):
                    break
                entries[name] = Pickle(mask(name), offset, size, digest, bool(line["has_code"]))
                offset += size
    missing = {as_said(name, mask): lost.get(name, "pickling stopped early") for name in names if name not in entries}
    return Report(Pickles(tuple(entries.values()), missing, versions), tuple(too_large), unfinished)
