"""Shows what the agent did to the files."""

import difflib

from ..common.text import decoded, shorten
from .entries import Entry
from .history import FileHistory

MAX_FILE_BYTES = 500_000
MAX_DIFF = 200_000


def unified_diff(files: FileHistory, position: int) -> str:
    lines: list[str] = []
    for path, (before, after) in changed_files(files, position).items():
        old, new = lines_of(files, before), lines_of(files, after)
        names = (f"a/{path}" if before else "/dev/null", f"b/{path}" if after else "/dev/null")
        shown = list(difflib.unified_diff(old, new, *names, lineterm="")) if old is not None and new is not None else []
        lines += shown or [what_became_of(path, before, after)]
    return shorten("\n".join(lines), MAX_DIFF)


def changed_files(files: FileHistory, position: int) -> dict[str, tuple[Entry | None, Entry | None]]:
    """Each as it was and as it is, less folders and git's own files."""
    return {
        path: pair
        for path, pair in sorted(files.changes(position).items())
        if "/.git/" not in f"/{path}" and not all(entry is None or entry.is_folder for entry in pair)
    }


def what_became_of(path: str, before: Entry | None, after: Entry | None) -> str:
    return f"{path} was {'changed' if before and after else 'made' if after else 'deleted'}"


def lines_of(files: FileHistory, entry: Entry | None) -> list[str] | None:
    """None for what cannot be shown as text."""
    if entry is None:
        return []
    try:
        text = decoded(files.content(entry.content)) if entry.is_file and entry.stamp[1] <= MAX_FILE_BYTES else "\0"
    except OSError:
        return None
    return None if "\0" in text else text.splitlines()
