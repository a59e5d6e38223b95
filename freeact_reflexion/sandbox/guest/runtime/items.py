"""Writes the items of `llm_map` out for a model, with nothing that they hold left out."""

from __future__ import annotations

import dataclasses
import json
import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any

MAX_ITEMS = 100_000
MAX_CHARACTERS = 100_000_000
MAX_ITEM_CHARACTERS = 1_000_000


def as_texts(items: Any) -> list[str]:
    if _is_frame(items):  # Iterating over a frame would give its columns.
        items = _rows(items)
    if isinstance(items, (str, bytes, Mapping, Set)) or not isinstance(items, Iterable):
        raise TypeError(f"items must be a list, a Series or a DataFrame, not a {type(items).__name__}")
    texts: list[str] = []
    size = 0
    for item in items:
        texts.append(item if isinstance(item, str) else json.dumps(_plain(item), ensure_ascii=False))
        size += len(texts[-1])
        if len(texts[-1]) > MAX_ITEM_CHARACTERS:
            raise ValueError(f"items[{len(texts) - 1}] is over {MAX_ITEM_CHARACTERS:,} characters. Split it.")
        if len(texts) > MAX_ITEMS or size > MAX_CHARACTERS:
            limits = f"{MAX_ITEMS:,} items, and {MAX_CHARACTERS:,} characters"
            raise ValueError(f"llm_map takes at most {limits}. Call it on a part of the items at a time.")
    return texts


def _is_frame(value: Any) -> bool:
    libraries = filter(None, map(sys.modules.get, ("pandas", "polars")))
    return any(isinstance(value, library.DataFrame) for library in libraries)


def _rows(frame: Any) -> list[dict[Any, Any]]:
    """An index counts as a column, unless it only numbers the rows."""
    if hasattr(frame, "to_dicts"):
        return list(frame.to_dicts())
    if not frame.columns.is_unique:
        raise ValueError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    labels = [name for name in frame.index.names if name is not None]
    if (labels or frame.index.dtype.kind not in "iu") and not (labels and all(name in frame for name in labels)):
        frame = frame.reset_index()
    return list(frame.to_dict("records"))


def _plain(value: Any) -> Any:
    """As JSON takes it. The `str` of an array or a Series would leave values out."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if _is_frame(value):
        return _plain(_rows(value))
    if hasattr(value, "model_dump"):
        return _plain(value.model_dump())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _plain(dataclasses.asdict(value))
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if hasattr(value, "items"):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist") and hasattr(value, "dtype"):  # For a time, `tolist` may give a count of nanoseconds.
        return _plain((value.astype(str) if value.dtype.kind in "mM" else value).tolist())
    if isinstance(value, (list, tuple, Set)):
        return list(map(_plain, sorted(value, key=str) if isinstance(value, Set) else value))
    if isinstance(value, bytes) or " at 0x" in str(value):
        raise TypeError(f"A model cannot read a {type(value).__name__}. Turn each item into text or a dict first.")
    return str(value)
