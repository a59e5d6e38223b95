"""Aligns two versions of a text in bounded time."""

import bisect
import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

# difflib can take quadratic time. A longer stretch with no line in common at one place is replaced as a whole.
MAX_ALIGNED_PAIRS = 500**2


class LineMatcher(difflib.SequenceMatcher[bytes]):
    """As in a patience diff, lines that each side has just once are matched first. difflib fills the gaps."""

    def __init__(self, old: Sequence[bytes], new: Sequence[bytes]) -> None:
        super().__init__(None, (), ())
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[difflib.Match]:
        blocks: list[difflib.Match] = []
        for i, j in self._matched_lines():
            if blocks and (blocks[-1].a + blocks[-1].size, blocks[-1].b + blocks[-1].size) == (i, j):
                blocks[-1] = blocks[-1]._replace(size=blocks[-1].size + 1)
            else:
                blocks.append(difflib.Match(i, j, 1))
        return [*blocks, difflib.Match(len(self._old), len(self._new), 0)]

    def _matched_lines(self) -> Iterator[tuple[int, int]]:
        end = (len(self._old), len(self._new))
        for (i, j), following in pairwise([(-1, -1), *_anchors(self._old, self._new), end]):
            gap = _matched_in_gap(self._old[i + 1 : following[0]], self._new[j + 1 : following[1]])
            yield from ((i + 1 + a, j + 1 + b) for a, b in gap)
            if following != end:
                yield following


def _anchors(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """The places of the most lines that are unique on both sides, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    pairs = [(i, places[line]) for i, line in enumerate(old) if line in places]
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        lengths.append(length := bisect.bisect_left(ends, j))
        ends[length : length + 1] = [j]
    chosen: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(chosen) - 1:
            chosen.append(pair)
    return chosen[::-1]


def _matched_in_gap(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    old_end, new_end = len(old) - tail, len(new) - tail
    yield from ((n, n) for n in range(head))
    if 0 < (old_end - head) * (new_end - head) <= MAX_ALIGNED_PAIRS:
        for a, b, size in difflib.SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_matching_blocks():
            yield from ((head + a + n, head + b + n) for n in range(size))
    yield from ((old_end + n, new_end + n) for n in range(tail))


def _common_start(old: Sequence[bytes], new: Sequence[bytes]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
