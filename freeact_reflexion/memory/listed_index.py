"""An index of entries that are few enough to be held in memory, such as skills and rules."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Generic

from .meaning import ENCODED_AT_ONCE, Encoder
from .retriever import Key
from .words import Scorer, Views

MAX_CACHED = 10_000

_vectors: dict[str, bytes] = {}


@dataclass(frozen=True)
class ListedIndex(Generic[Key]):
    """Each entry has the `Views` that words find it by, and the text that its meaning is taken from."""

    entries: Mapping[Key, tuple[Views, str]]
    score: Scorer

    def by_words(self, query: dict[str, float]) -> dict[Key, float]:
        return {key: score for key, (views, _) in self.entries.items() if (score := self.score(query, views))}

    def has_more_than(self, count: int) -> bool:
        return len(self.entries) > count

    def by_meaning(self, encoder: Encoder, query: bytes, also: Collection[Key]) -> dict[Key, float]:
        from .vectors import cosines

        if len(_vectors) > MAX_CACHED:
            _vectors.clear()
        for text in islice((text for _, text in self.entries.values() if text not in _vectors), ENCODED_AT_ONCE):
            _vectors[text] = encoder.encode(text)
        return cosines(query, {key: _vectors.get(text, b"") for key, (_, text) in self.entries.items()})
