"""A finding is a fact about a failure or a file, as plain text, or else `Advice` on what to do."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    """`code` is the call that it advises, if it names one. Code that has that call already has followed it."""

    text: str
    code: str = ""


Finding = str | Advice


def use(before: str, code: str, after: str = ".") -> Advice:
    """Advice that reads as `before`, then `code`, then `after`."""
    return Advice(f"{before} {code}{after}", code)
