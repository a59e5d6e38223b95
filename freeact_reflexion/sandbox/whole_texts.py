"""Texts that the host has handed out to be read whole, such as a skill's instructions.

Where an action prints one word for word, it does not count towards the limit on output. Nothing that the
sandbox says can make a text one of these.
"""

import itertools
import threading
import weakref
from collections.abc import Callable, Iterable

from ..common.text import as_on_screen, shorten_all

MAX_WHOLE_CHARACTERS = 250_000
MIN_WHOLE_CHARACTERS = 200
_PROBE = 40

_lock = threading.Lock()
_in_use: "weakref.WeakSet[WholeTexts]" = weakref.WeakSet()


class WholeTexts:
    """Its texts are spared for as long as it is referred to."""

    def __init__(self) -> None:
        self._texts: set[str] = set()
        with _lock:
            _in_use.add(self)

    def add(self, texts: Iterable[str]) -> None:
        as_printed = {as_on_screen(text).strip() for text in texts if len(text) >= MIN_WHOLE_CHARACTERS}
        with _lock:
            self._texts |= as_printed - {""}


def shorten_around_whole_texts(output: str, limit: int, mask: Callable[[str], str]) -> str:
    """Cut the output to `limit`, not counting the first appearance of each whole text. The rest share the limit."""
    if len(output) <= limit:
        return output
    spans = _spans(output, mask)
    edges = [0, *(edge for span in spans for edge in span), len(output)]
    pieces = [output[start:end] for start, end in itertools.pairwise(edges)]
    pieces[::2] = shorten_all(pieces[::2], limit)
    return "".join(pieces)


def _spans(output: str, mask: Callable[[str], str]) -> list[tuple[int, int]]:
    with _lock:
        texts = {text for holder in _in_use for text in holder._texts}
    likely = (mask(text) for text in texts if text[:_PROBE] in output or text[-_PROBE:] in output)
    spans: list[tuple[int, int]] = []
    room = MAX_WHOLE_CHARACTERS
    for text in sorted(likely, key=len, reverse=True):
        start = output.find(text)
        end = start + len(text)
        if start >= 0 and len(text) <= room and all(end <= first or last <= start for first, last in spans):
            spans.append((start, end))
            room -= len(text)
    return sorted(spans)
