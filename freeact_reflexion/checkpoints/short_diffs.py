"""Shows a model what an attempt did to the files: the changed lines alone, within a budget and in linear time."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterator

from ..common.text import counted, shorten_all
from .diffs import changed_files, lines_of, what_became_of
from .entries import Entry
from .history import FileHistory

MAX_CHARACTERS = 4_000
LEAST_FOR_A_FILE = 150
# difflib can take quadratic time, so of longer files the lines that came and went are only listed.
MAX_ALIGNED_LINES = 500


def short_diff(files: FileHistory, position: int, mask: Callable[[str], str]) -> str:
    """Each file gets a share of the budget, so that a large output file does not hide a small edit."""
    changes = changed_files(files, position)
    shown = list(changes)[: MAX_CHARACTERS // LEAST_FOR_A_FILE]
    diffs = shorten_all([mask(_diff(files, path, *changes[path])) for path in shown], MAX_CHARACTERS)
    more = [f"[... and {counted(len(changes) - len(shown), 'more file')}]"] if len(shown) < len(changes) else []
    return "\n".join([*diffs, *more])


def _diff(files: FileHistory, path: str, before: Entry | None, after: Entry | None) -> str:
    """A hidden or deleted file is only named. It may hold secrets that no action has read."""
    summary = what_became_of(path, before, after)
    if "/." in f"/{path}" or after is None:
        return summary
    old, new = lines_of(files, before), lines_of(files, after)
    if old is None or new is None:
        return summary
    if max(len(old), len(new)) <= MAX_ALIGNED_LINES:
        lines = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
    else:
        lines = [*_only_in(old, new, "-"), *_only_in(new, old, "+")]
    return "\n".join([summary, *lines])


def _only_in(lines: list[str], others: list[str], sign: str) -> Iterator[str]:
    return (sign + line for line in (Counter(lines) - Counter(others)).elements())
