"""Describes a table: how to read it, its columns and first rows, and its rows that may be no data."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..profiling.cells import as_cell, is_empty
from ..profiling.columns import is_id
from ..profiling.grids import listed
from . import column_findings, values
from .findings import Finding, Focus, use
from .read_calls import Table

MAX_COLUMN_FINDINGS = 4
MAX_LISTING = 440


def about(table: Table, focus: Focus | None) -> Iterator[Finding]:
    """After an error the likely causes come first, and the description last."""
    titles = [title.strip() for title in table.grid.header]
    if table.quirks and (focus is None or focus.may_have_misread(titles)):
        *quirks, last = table.quirks
        fact = f"{table.name} {', '.join(quirks)}{' and ' * bool(quirks)}{last}."
        lead = "If you need the rows of all, use" if len(table.sheets) > 1 else "Read it with"
        yield use(f"{fact} {lead}", table.call) if table.options and table.frame is not None else fact
    yield from () if focus else _description(table)
    if places := focus.columns(titles, table.cells) if focus else range(len(table.cells)):
        yield from _totals(table)
        yield from islice((said for n in places for said in column_findings.about(table, n)), MAX_COLUMN_FINDINGS)
        yield from _odd_rows(table)
    yield from _description(table) if focus else ()


def _description(table: Table) -> Iterator[Finding]:
    grid, described = table.grid, list[str]()
    if not grid.header:
        yield f"{table.name} is empty."
        return
    for column, cells in zip(table.columns, table.cells, strict=True):
        kind = " and ".join(kind if kind == "text" else f"{kind}s" for kind in column["kinds"]) or "empty"
        kind = kind.replace("numbers", "digits") if column.get("codes") else kind
        if column["filled"] and all(type(cell) is bool or is_empty(cell) for cell in cells):
            kind = "truth values"
        elif column["distinct"] == 2 < column["filled"] / 4 and not (table.totals or grid.is_sample or grid.partial):
            kind = " or ".join(values.short(c) for c in dict.fromkeys(map(as_cell, cells)) if not is_empty(c))
        gaps = ", with gaps" if 0 < column["filled"] < table.profile["rows"] else ""
        described.append(f"{values.short(column['name'])} ({kind}{gaps})")
    if len(", ".join(described)) > MAX_LISTING:  # The names matter most.
        described = [values.short(column["name"]) for column in table.columns]
    while len(", ".join(described)) > MAX_LISTING:
        described.pop()
    more = f" and {len(grid.header) - len(described)} more" if len(grid.header) > len(described) else ""
    yield f"The columns of {table.name} are {', '.join(described)}{more}."
    size = f"{grid.count:,} row{'s' * (grid.count != 1)}"
    size = f"more rows than the {size} that were examined" if grid.partial else size
    first = " and ".join(values.listing(map(_shown, row), 8) for row in grid.rows[:2])
    yield f"It has {size}, {'such as' if grid.partial else 'starting with'} {first}." if first else "It has no rows."
    if grid.is_sample:
        yield f"What is said of its values is from a sample of {len(grid.rows):,} rows."


def _shown(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell if len(cell) <= 30 else f"{cell[:30]}..."
    return cell if isinstance(cell, (list, dict)) else as_cell(cell)


def _totals(table: Table) -> Iterator[Finding]:
    totals = table.totals
    if not (places := next((total.places for total in reversed(totals.values()) if total.places), None)):
        return
    lines = [table.grid.line(row) for row, total in totals.items() if places[0] in total.places]
    fact = f"In {table.name}, {table.columns[places[0]]['name']!r} equals the sum of other rows in {listed(lines, 4)}."
    # Code that goes by their labels drops nothing from next month's file if that has no total.
    labels = sorted({total.label for total in totals.values()})
    holding = [n for n, cells in enumerate(table.cells) if set(labels) <= set(map(as_cell, cells))]
    if holding and len(labels) <= 6 and all(total.certain for total in totals.values()):
        code = f"df[~df[{table.key(holding[0])!r}].isin({labels!r})]"
        if (rest := table.tried(code)) is not None and len(table.frame) - len(rest) == len(totals):
            yield use(f"{fact} So as not to count twice, use df =", code)
            return
    yield f"{fact} If that is a total, a sum counts it twice. If it is chance, it is data."


def _odd_rows(table: Table) -> Iterator[Finding]:
    grid, repeated = table.grid, table.profile["repeated_rows"]
    for what, lines in grid.aside.items():
        if what != "outside the table" and "comment" not in table.options:
            yield f"{table.name} has rows unlike its data, which look like {what}: {listed(lines)}."
    if wide := grid.wide_rows():
        yield f"{table.name} has more cells than its {len(grid.header)} columns in {listed(wide)}."
    if grid.merged:
        yield f"{table.name} has merged cells. pandas gives their text only in the first, and gaps in the others."
    key = table.columns[0]
    if repeated == key["filled"] - key["distinct"] > 0 and is_id(key["name"]) and key["type"] != "date":
        fact = f"In {table.name}, {repeated:,} of the rows are exact duplicates of others, even in {key['name']!r}."
        yield f"{fact} They may have been entered twice, or have happened twice."
