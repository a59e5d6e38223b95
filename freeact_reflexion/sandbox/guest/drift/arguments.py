"""Tells what in a call's arguments may be an input."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

MAX_ITEMS = 2_000


def is_table(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], (dict, list, tuple))
    return type(value).__name__ == "DataFrame" and type(value).__module__.startswith("pandas")


def texts_in(value: Any, depth: int = 2) -> Iterator[str]:
    """The texts and paths in an argument. An open file or database stands for its path."""
    if isinstance(value, (str, os.PathLike)):
        yield from filter(lambda text: len(text) < 4096 and "\0" not in text, [os.fsdecode(value)])
    elif isinstance(value, (list, tuple, set, frozenset, dict)) and depth and not is_table(value):
        if len(value) <= MAX_ITEMS:
            items = [*value, *value.values()] if isinstance(value, dict) else value
            yield from (text for item in items for text in texts_in(item, depth - 1))
    elif type(value).__module__ == "_io":
        yield from texts_in(getattr(value, "name", None), 0)
    elif (type(value).__module__, type(value).__name__) == ("sqlite3", "Connection"):
        with contextlib.suppress(value.Error):  # It is closed, which the skill will find out.
            cursor = value.cursor()
            cursor.row_factory = None
            yield from [file for *_, file in cursor.execute("PRAGMA database_list") if file]
