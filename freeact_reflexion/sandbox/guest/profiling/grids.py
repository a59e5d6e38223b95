"""`Grid`: a table's header and cells, whatever it was read from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import Any, NamedTuple

MAX_ROWS = 200_000
MAX_COLUMNS = 300
MAX_TABLES = 40

Row = Sequence[Any]


class Line(NamedTuple):
    """A row that is not blank. Rows count from 1, as in a spreadsheet. `filled` are the places of its values."""

    number: int
    cells: Row
    filled: list[int]

    @property
    def values(self) -> list[Any]:
        return [self.cells[place] for place in self.filled]


def line_of(number: int, cells: Row) -> Line:
    return Line(number, cells, [place for place, cell in enumerate(cells) if cell is not None and str(cell).strip()])


def listed(lines: Sequence[Line], limit: int = 3) -> str:
    """Name the first rows and the last, and count the others."""
    shown = lines if len(lines) <= limit else [*lines[: limit - 1], lines[-1]]
    named = ", ".join(f"row {line.number} {[str(cell)[:40] for cell in line.values[:4]]}" for line in shown)
    return named + f" and {len(lines) - limit:,} more rows" * (len(lines) > limit)


@dataclass
class Grid:
    """`rows` may be a sample of the `frame` that was searched. It is `partial` if some rows were not even that.

    It is `typed` if its source tells numbers from text. The fields from `numbers` on are for rows as people save them.
    """

    name: str
    header: list[str]
    rows: list[Row]
    typed: bool
    partial: bool = False
    frame: Any = None
    numbers: Sequence[int] = ()  # Of each row.
    header_rows: Sequence[int] | None = None
    aside: dict[str, list[Line]] = field(default_factory=dict)  # The rows that are no data, by what they are.
    rows_above: int = 0
    rows_below: int = 0
    place: int = 0  # Among the tables of its sheet, of which the main one is first.
    may_lack_header: bool = False
    merged: bool = False

    @property
    def is_sample(self) -> bool:
        return self.frame is not None and len(self.frame) > len(self.rows) + self.rows_below

    @property
    def count(self) -> int:
        return len(self.frame) - self.rows_below if self.is_sample else len(self.rows)

    def wide_rows(self) -> list[Line]:
        """Those with a value beyond the header."""
        long = (self.line(row) for row, cells in enumerate(self.rows) if len(cells) > len(self.header))
        return [line for line in long if line.filled[-1] >= len(self.header)]

    def columns(self) -> list[Row]:
        columns: list[Row] = list(islice(zip_longest(*self.rows), len(self.header)))
        return columns + [(None,) * len(self.rows)] * (len(self.header) - len(columns))

    def line(self, row: int) -> Line:
        return line_of(self.numbers[row] if self.numbers else row + 1, self.rows[row])
