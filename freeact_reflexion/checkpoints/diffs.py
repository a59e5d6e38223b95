"""Shows what the agent did to the files."""

import difflib

from ..common.text import decoded, shorten
from .entries import Entry
from .history import FileHistory

MAX_FILE_BYTES = 500_000
MAX_DIFF = 200_000


def unified_diff(files: FileHistory, position: int) -> str:
    lines: list[str] = []
    for path, (before, after) in sorted(files.changes(position).items()):
        if "/.git/" in f"/{path}" or all(entry is None or entry.is_folder for entry in (before, after)):
            continue
        old, new = _lines(files, before), _lines(files, after)
        names = (f"a/{path}" if before else "/dev/null", f"b/{path}" if after else "/dev/null")
        shown = list(difflib.unified_diff(old, new, *names, lineterm="")) if old is not None and new is not None else []
        lines += shown or [f"{path} was {'changed' if before and after else 'made' if after else 'deleted'}"]
    return shorten("\n".join(lines), MAX_DIFF)


def _lines(files: FileHistory, entry: Entry | None) -> list[str] | None:
    """None for what cannot be shown as text."""
    if entry is None:
        return []
    try:
        text = decoded(files.content(entry.content)) if entry.is_file and entry.stamp[1] <= MAX_FILE_BYTES else "\0"
    except OSError:
        return None
    return None if "\0" in text else text.splitlines()
