"""`load_table`: makes a pandas frame of a table by its profile, and says what was guessed."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pandas as pd

from . import records
from .cells import form_of, is_missing
from .columns import Json, is_id
from .converting import as_numbers, as_text
from .decoding import is_guess
from .grids import Grid, listed
from .profiles import profile_table
from .readers import Contents, Reading, read_file
from .totals import Total


def load(
    path: str, how: Reading, table: int, decimal: str | None, text: Collection[str], names: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    how = how._replace(as_text=lambda name: bool(names and text) or name.strip() in text or is_id(name))
    plainly = how._replace(plain_bytes=sys.maxsize)
    for reading in (plainly,) if table else (how, plainly):
        contents = read_file(path, reading)
        grid = _chosen(contents, table)
        if contents.facts["kind"] == "parquet":
            return grid.frame, []
        profile, totals = profile_table(grid, contents.facts.get("separator", ""))
        if grid.frame is None or not _needs_every_row(grid, profile, totals):
            break
    if wide := grid.wide_rows():
        raise ValueError(
            f"{listed(wide, 2)} has more cells than the header {grid.header[:6]}, as if a quote were missing"
        )
    if names and len(names) != len(grid.header):
        raise ValueError(f"it has {len(grid.header)} columns, but {len(names)} names were given")
    said = [*_about_file(contents, grid, how), *_about_rows(grid, totals)]
    frame = grid.frame
    if frame is None:
        numbers = grid.numbers or range(1, len(grid.rows) + 1)
        frame = pd.DataFrame(dict(enumerate(map(list, grid.columns()))), index=numbers, dtype=object)
    unwanted = [*(grid.line(row) for row, total in totals.items() if total.certain), *grid.aside.get("notes", ())]
    frame = frame.drop([line.number for line in unwanted], errors="ignore") if unwanted else frame
    columns: dict[str, Any] = {}
    for place, title in enumerate(names or [" ".join(title.split()) for title in grid.header]):
        column, cells = profile["columns"][place], frame[place].reset_index(drop=True)
        name = title if title and title not in columns else f"{title or 'column'}_{place + 1}"
        if name in text:
            columns[name] = as_text(cells).astype(object).fillna("")
        elif column["type"] == "number" and not is_id(name, grid.header):
            mark = {"either": decimal or profile["decimal"], "lists": "," if decimal == "," else "lists"}
            columns[name], remarks = as_numbers(name, cells, column, mark.get(column["decimal"], column["decimal"]))
            said += remarks
        elif (cells := as_text(cells)).notna().any() or title:
            columns[name] = cells
    return pd.DataFrame(columns, copy=False), said


def _chosen(contents: Contents, table: int) -> Grid:
    grids, kind = contents.grids, contents.facts["kind"]
    if kind == "json":
        lists = sorted((found for _, found in records.record_lists(contents.content)), key=len, reverse=True)
        whole = contents.content if isinstance(contents.content, list) else [contents.content]
        grids += map(records.grid_of_records, lists or [whole])
    elif kind in ("other", "database"):
        raise ValueError("it is a SQLite database, so use pd.read_sql" if grids else "it is binary, not a table")
    if not grids or not grids[0].header:
        raise ValueError("it is empty")
    if table not in range(len(grids)):
        raise ValueError(f"there is no table {table!r}. There are {len(grids)}, counted from 0")
    return grids[table]


def _needs_every_row(grid: Grid, profile: Json, totals: dict[int, Total]) -> bool:
    """Whether a sample of a large file shows odd rows, of which there may be more. A grand total is no such row."""
    words = [word for column in profile["columns"] for word in column.get("others", ()) if not is_missing(word)]
    is_inside = any(grid.numbers[0] < line.number < grid.numbers[-1] for found in grid.aside.values() for line in found)
    return (
        is_inside
        or len(words) > 1
        or any(not total.certain or row < len(grid.rows) - 1 for row, total in totals.items())
    )


def _about_file(contents: Contents, grid: Grid, how: Reading) -> Iterator[str]:
    facts = contents.facts
    if not how.encoding and facts.get("encoding", "ascii") not in ("ascii", "utf-8", "utf-8-sig"):
        doubt = " (a guess; encoding= overrules it)" * is_guess(facts["encoding"])
        yield f"the encoding is {facts['encoding']}{doubt}"
    if facts.get("separator", ",") not in (",", how.separator):
        yield f"the separator is {facts['separator']!r}" if facts["separator"] else "there is one column"
    if len(facts.get("sheets", ())) > 1:
        yield f"the sheet is {grid.name!r}, of {facts['sheets']}"
    if others := [f"table={n} has {other.header[:4]}" for n, other in enumerate(contents.grids) if other is not grid]:
        yield f"there are {len(others) + 1} tables, and only one was loaded: {', '.join(others[:5])}"
    if grid.header_rows == [] and how.header_row is None:
        yield "there is no header (header_row= overrules that)"
    elif grid.header_rows and grid.may_lack_header:
        yield f"the header is in row {grid.header_rows[0]} (pass names= if that is data)"
    elif grid.header_rows and (grid.rows_above or len(grid.header_rows) > 1):
        yield f"the header is in row {' and '.join(map(str, grid.header_rows))}"
    if grid.merged:
        yield "merged text is repeated in each of its cells"


def _about_rows(grid: Grid, totals: dict[int, Total]) -> Iterator[str]:
    yield from (f"left out as {what}: {listed(lines)}" for what, lines in grid.aside.items())
    for certain, fate in ((True, "left out as the sum of other rows"), (False, "kept, but may be a total")):
        if lines := [grid.line(row) for row, total in totals.items() if total.certain == certain]:
            yield f"{fate}: {listed(lines, 5)}"
    rows = grid.rows if len(grid.header) > 2 and grid.numbers else ()
    bare = (grid.line(n) for n, row in enumerate(rows) if sum(map(bool, row)) == 1)
    if lone := [line for line in bare if len(line.filled) == 1 and form_of(line.values[0]).kind == "text"]:
        yield f"kept, but may be a heading or a note: {listed(lone)}"
