"""The one search over lessons, skills and past turns: by words and, where that leaves doubt, by meaning."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Protocol, TypeVar

from .meaning import Encoder, load_encoder
from .words import terms

Key = TypeVar("Key")

# These were chosen on the tuning part of benchmarks/recall_set. The first is a relevance, and the rest are cosines.
SURE_BY_WORDS = 0.5
SAME_SUBJECT = 0.47
OTHER_SUBJECT = 0.2
RELATED_SUBJECT = 0.3


class Index(Protocol[Key]):
    """What can be searched. Its methods block."""

    def by_words(self, query: dict[str, float]) -> dict[Key, float]:
        """The relevant entries, each with its relevance."""

    def has_more_than(self, count: int) -> bool: ...

    def by_meaning(self, encoder: Encoder, query: bytes, also: Collection[Key]) -> dict[Key, float]:
        """The similarity of the nearest entries, and of those in `also`, as far as they have vectors."""


@dataclass(frozen=True)
class Match:
    """`meaning` is None if that was not compared."""

    words: float
    meaning: float | None = None

    @property
    def score(self) -> float:
        return self.words + 2 * max(0.0, (self.meaning or 0.0) - RELATED_SUBJECT)

    @property
    def is_by_chance(self) -> bool:
        """It shares a word with the query, but is about something else."""
        return self.meaning is not None and self.meaning < OTHER_SUBJECT


@dataclass(frozen=True)
class Retriever:
    """`on_notice` hears of the model's download. The model is loaded only if it could find what words did not.

    It searches `loosely` for someone who asked, and will look the results over.
    """

    on_notice: Callable[[str], None]
    by_meaning: bool = True
    loosely: bool = False

    def search(self, index: Index[Key], text: str) -> dict[Key, Match]:
        words = index.by_words(terms(text))
        in_doubt = self.by_meaning and max(words.values(), default=0) < SURE_BY_WORDS
        encoder = load_encoder(self.on_notice) if in_doubt and index.has_more_than(len(words)) else None
        query = encoder.encode(text) if encoder else b""
        meanings = index.by_meaning(encoder, query, words) if encoder and query else {}
        least = RELATED_SUBJECT if self.loosely else SAME_SUBJECT
        near = (key for key, similarity in meanings.items() if similarity > least)
        return {key: Match(words.get(key, 0.0), meanings.get(key)) for key in (*words, *near)}
