"""Names that the `load_table` skill, and users' copies of its first version, import from here."""

from __future__ import annotations

from typing import Any, NamedTuple

from .profiling.delimited import rows_of, separator_of
from .profiling.headers import SAMPLE_ROWS
from .profiling.layout import tables_in
from .profiling.readers import Reading

__all__ = ["SAMPLE_ROWS", "Layout", "Reading", "header_row", "load", "sniff"]


class Layout(NamedTuple):
    separator: str
    skipped: int
    header: list[str]
    rows: list[list[str]]


def load(*arguments: Any) -> tuple[Any, list[str]]:
    from .profiling import loading  # It needs pandas.

    return loading.load(*arguments)


def sniff(text: str) -> Layout | None:
    separator = separator_of(text).strip(" ")
    rows = rows_of(text, separator, is_cut=True)[0][:SAMPLE_ROWS]
    start = header_row(rows) if separator else None
    return None if start is None else Layout(separator, start, rows[start], rows[start + 1 :])


def header_row(rows: list[list[str]]) -> int | None:
    grid = tables_in("", rows, typed=False)[0]
    return next((number - 1 for number in (*reversed(grid.header_rows or ()), *grid.numbers)), None)
