"""A listing of the working folder that stays short, however much is in it."""

import re
from collections.abc import Sequence

from ..common.text import visible
from ..sandbox.surroundings_jobs import Entry

BUDGET = 1_200
MAX_NAME = 100
# Files whose names differ only in their digits, such as monthly exports, share a line if there are more than this.
MAX_ALIKE = 4
MAX_SHOWN_INSIDE = 3

_NOT_OPENED = {"node_modules", "__pycache__", "venv"}


def listing(entries: Sequence[Entry], is_whole: bool) -> str:
    """What the budget has no room for is counted. Hidden entries are the first to go."""
    if not entries:
        return "The working folder is empty."
    groups: dict[str, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: (entry.name.startswith("."), entry.name.casefold())):
        groups.setdefault(re.sub(r"\d+", "0", entry.name) + "/" * (entry.size is None), []).append(entry)
    for looks_inside in (True, False):
        lines = [line for group in groups.values() for line in _lines(group, looks_inside)]
        if sum(len(text) + 1 for text, _ in lines) <= BUDGET:
            break
    shown, room, left_out = [], BUDGET, 0
    for text, count in lines:
        room -= len(text) + 1
        if room >= 0:
            shown.append(text)
        else:
            left_out += count
    rest = "and many more" if not is_whole else f"and {left_out:,} more" if left_out else ""
    return "\n".join(filter(None, ["The working folder holds:", *shown, rest]))


def _lines(group: list[Entry], looks_inside: bool) -> list[tuple[str, int]]:
    """Each with the number of entries that it stands for."""
    if len(group) > MAX_ALIKE:
        first, last = (_name(entry.name) + "/" * (entry.size is None) for entry in (group[0], group[-1]))
        return [(f"{first} ... {last} ({len(group):,} like these)", len(group))]
    return [(_line(entry, looks_inside), 1) for entry in group]


def _line(entry: Entry, looks_inside: bool) -> str:
    if entry.size is not None:
        return f"{_name(entry.name)} ({_size(entry.size)})"
    if entry.names is None or entry.name in _NOT_OPENED or not looks_inside:
        return f"{_name(entry.name)}/"
    inside = [_name(name) for name in entry.names if not name.startswith((".", "__"))]
    more = ", ..." if len(entry.names) > len(inside[:MAX_SHOWN_INSIDE]) else ""
    return f"{_name(entry.name)}/ ({(', '.join(inside[:MAX_SHOWN_INSIDE]) + more).removeprefix(', ') or 'empty'})"


def _name(name: str) -> str:
    """A name is the folder's data, and must not pass for a line of ours."""
    return visible(name).replace("\n", "\\n")[:MAX_NAME] + "..." * (len(name) > MAX_NAME)


def _size(size: int) -> str:
    for unit, length in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= length:
            return f"{size / length:.0f} {unit}"
    return f"{size} B"
