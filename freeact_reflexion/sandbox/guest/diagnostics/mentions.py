"""Finds the cells that a task mentions, so that a model need not guess their column or their spelling."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from . import values
from .read_calls import Table

MAX_MENTIONS = 3
MAX_CELL = 60
MAX_DISTINCT_CELLS = 20_000
_WORD = re.compile(r"\w+")
_COMMON = re.compile(
    "an?|the|and|or|of|in|on|at|to|by|for|from|with|as|is|are|was|were|be|been|ha[sd]|have|do|does|did|it|its|this|"
    "that|what|which|who|how|when|where|many|much|most|more|than|no|not|all|each|one|we|our|i|me|my|s|total|number"
)


def about(table: Table, task: str) -> Iterator[str]:
    """A cell is mentioned if the task has a third of its words, and one of them is neither common nor a number."""
    said = _words(task.replace(table.name, " "))
    titles = {word for title in table.grid.header for word in _words(title)}
    telling = {word for word in said - titles if not (word.isdigit() or _COMMON.fullmatch(word))}
    found = []
    for place, cell in islice(_distinct_texts(table), MAX_DISTINCT_CELLS):
        words = _words(cell)
        if words & telling and 3 * len(words & said) >= len(words):
            found.append((words & said, len(words), place, cell))
    shown: list[str] = []
    for matched, _, place, cell in sorted(found, key=lambda entry: (-len(entry[0]), entry[1])):
        if matched & telling and len(shown) < MAX_MENTIONS:
            telling -= matched
            shown.append(f"{values.short(table.columns[place]['name'])} has {values.short(cell)}")
    if shown:
        yield f"Of what the task mentions, the column {', and '.join(shown)}."


def _distinct_texts(table: Table) -> Iterator[tuple[int, str]]:
    for place, cells in enumerate(table.cells):
        if "text" in table.columns[place]["kinds"]:
            texts = dict.fromkeys(cell for cell in cells if type(cell) is str and len(cell) <= MAX_CELL)
            yield from ((place, text) for text in texts)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))
