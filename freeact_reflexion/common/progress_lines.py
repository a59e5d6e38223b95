"""Turns progress into plain lines for a log or a pipe: enough to show life, and never a flood."""

import sys
import time
from collections import Counter
from collections.abc import Callable

from ..events import Event, Notice, Progress
from .text import visible

# Progress comes twice a second, so this gives a line every 1.5 s.
GAP_SECONDS = 1.25
# After this many lines with one label, which is two minutes of them, the longer gap applies.
FREQUENT_LINES = 80
LONG_GAP_SECONDS = 15.0


class ProgressLines:
    """Writes a line at each tenth of the work, and whenever there has been none for a while."""

    def __init__(self, write: Callable[[str], None], clock: Callable[[], float] = time.monotonic) -> None:
        self._write = write
        self._clock = clock
        self._last_line = float("-inf")
        self._tenths: dict[str, int] = {}
        self._counts = Counter[str]()

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._write(event.text)
        elif isinstance(event, Progress) and self._is_due(event):
            self._last_line = self._clock()
            self._counts[event.label] += 1
            self._write(progress_text(event))

    def _is_due(self, event: Progress) -> bool:
        if has_share(event) and self._tenths.get(event.label) != (tenth := 10 * event.done // event.total):
            self._tenths[event.label] = tenth
            return True
        gap = GAP_SECONDS if self._counts[event.label] < FREQUENT_LINES else LONG_GAP_SECONDS
        return event.done < event.total and self._clock() - self._last_line >= gap


def lines_on_stderr() -> ProgressLines:
    return ProgressLines(lambda line: print(visible(line), file=sys.stderr))


def has_share(event: Progress) -> bool:
    return event.total > 1


def progress_text(event: Progress) -> str:
    share = f"{100 * event.done // event.total}%" if has_share(event) else ""
    facts = ", ".join(filter(None, [share, event.detail]))
    return f"{event.label}: {facts}" if facts else event.label
