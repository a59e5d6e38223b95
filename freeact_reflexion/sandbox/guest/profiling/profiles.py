"""The profiler. A profile is plain JSON data: measured facts about a file, with no judgement of them.

It has the file's `kind` and its `tables`. One that could not be read has a `problem` instead.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from itertools import chain
from typing import Any

from . import frames, readers, records
from .cells import CELL_TYPES, as_cell
from .columns import MAX_LABEL_LENGTH, Json, is_id, profile_column
from .grids import MAX_COLUMNS, MAX_TABLES, Grid
from .totals import Total, total_rows


def profile_file(path: str, is_database: bool = False) -> Json:
    profile = _profile(lambda: readers.read_database(path) if is_database else readers.read_file(path))
    if profile["kind"] == "other":  # All that can be said later is whether it is still the same.
        digest = hashlib.sha256()
        with open(path, "rb") as file:
            while block := file.read(2**20):
                digest.update(block)
        profile["digest"] = digest.hexdigest()[:16]
    return profile


def profile_value(value: Any) -> Json:
    """Profile a pandas frame, or a list of records or rows."""
    if isinstance(value, (list, tuple)):
        return _profile(lambda: readers.Contents({"kind": "json"}, records.grids_in(list(value))))
    return _profile(lambda: readers.Contents({"kind": "frame"}, [frames.grid_of_frame(value)]))


def _profile(read: Callable[[], readers.Contents]) -> Json:
    try:
        facts, grids, *_ = read()
        tables = [profile_table(grid, facts.get("separator", ""), MAX_COLUMNS)[0] for grid in grids[:MAX_TABLES]]
    except Exception as error:  # Each format's library has errors of its own.
        return {"kind": "unreadable", "problem": " ".join(str(error).split())[:200] or repr(error), "tables": []}
    return {**facts, "partial": len(grids) > MAX_TABLES, "tables": tables}


def profile_table(grid: Grid, separator: str = "", width: int | None = None) -> tuple[Json, dict[int, Total]]:
    """The profile of its first `width` columns without their total rows, and those rows."""
    columns = grid.columns()[:width]
    if grid.typed:
        columns = [column if {*map(type, column)} <= CELL_TYPES else list(map(as_cell, column)) for column in columns]
    ids = {place for place, title in enumerate(grid.header) if is_id(title, grid.header)}
    totals = total_rows(columns, ids, frames.sums_of(grid.frame) if grid.is_sample else None)
    if totals:
        columns = [[cell for row, cell in enumerate(column) if row not in totals] for column in columns]
    names = [title or f"column {number}" for number, title in enumerate(grid.header[:width], 1)]
    described, labels = len(grid.rows) - len(totals), dict.fromkeys(total.label for total in totals.values())
    profiles = [profile_column(*column, grid.typed, separator) for column in zip(names, columns, strict=True)]
    marks = {column.get("decimal") for column in profiles if not is_id(column["name"])} & {".", ","}
    inside = range(max(grid.header_rows or [0]), max(grid.numbers or [0]))
    return {
        "name": f"{grid.name} (table {grid.place + 1})".lstrip() if grid.place else grid.name,
        "rows": described,
        "sampled_from": len(grid.frame) if grid.is_sample else None,
        "partial": grid.partial or len(grid.header) > len(names),
        "has_header": grid.header_rows is None or bool(grid.header_rows),
        "rows_above": grid.rows_above,
        "rows_between": sum(line.number in inside for line in chain(*grid.aside.values())) if grid.header_rows else 0,
        "notes_below": grid.rows_below,
        "totals": len(totals),
        "total_labels": [label[:MAX_LABEL_LENGTH] for label in labels if label][-3:],
        "repeated_rows": described - len(set(zip(*columns, strict=True))) if columns else 0,
        "decimal": marks.pop() if len(marks) == 1 else "either",
        "columns": profiles,
    }, totals
