"""A finding is a fact about a failure or a file, as plain text, or else `Advice` on what to do."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Advice:
    """`code` is the call that it advises, if it names one. Code that has that call already has followed it."""

    text: str
    code: str = ""


Finding = str | Advice


def use(before: str, code: str, after: str = ".") -> Advice:
    """Advice that reads as `before`, then `code`, then `after`."""
    return Advice(f"{before} {code}{after}", code)


@dataclass(frozen=True)
class Focus:
    """What a failing statement is about: the `words` in it, and the columns of the `frames` that it uses.

    `nearby` are the words of the code around it.
    """

    error: type[BaseException]
    message: str
    words: set[str]
    nearby: set[str]
    frames: list[Any]

    def may_have_misread(self, titles: list[str]) -> bool:
        """Whether the way that a table with these titles was read can be the cause."""
        read = [frame for frame in self.frames if not set(titles).isdisjoint(frame.columns)]
        if issubclass(self.error, (KeyError, AttributeError)) and read:
            return any(title in self.message and title not in read[0] for title in self.words.intersection(titles))
        named = [frame[title] for frame in read for title in self.words.intersection(titles) if title in frame]
        return not named or any(getattr(column, "dtype", None) is None or column.dtype.kind == "O" for column in named)

    def columns(self, titles: list[str], cells: list[Any]) -> list[int]:
        """The places of those whose values can be the cause."""
        if issubclass(self.error, KeyError):
            return [
                n for n, title in enumerate(titles) if repr(title) in self.message and self.may_have_misread(titles)
            ]
        quoted = {text for _, text in re.findall(r"""(['"])(.+?)\1""", self.message)}
        holding = [n for n, column in enumerate(cells) if any(type(c) is str and c in quoted for c in column)]
        named, nearby = ([n for n, title in enumerate(titles) if title in words] for words in (self.words, self.nearby))
        is_about_values = issubclass(self.error, (ValueError, TypeError)) and bool(self.frames)
        return (
            [n for n in named if n in holding] or named or holding or nearby or [*range(len(titles))] * is_about_values
        )
