"""Says what the sheets of an Excel workbook hold, and how to read them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..diagnostics import values
from ..diagnostics.findings import Finding, use
from . import text_tables

DESCRIBED_SHEETS = 3
COMPARED_SHEETS = 24
MAX_COLUMNS = 60
# Enough to find a header in.
TOP_ROWS = 20


def findings(name: str) -> Iterator[Finding]:
    import openpyxl

    with open(name, "rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        yield f"{name} is an Excel workbook with the sheets {values.listing(book.sheetnames)}."
        sheets = book.worksheets
        alike = 1 < len(sheets) <= COMPARED_SHEETS and _have_one_header(sheets)
        for sheet in sheets[: 1 if alike else DESCRIBED_SHEETS]:
            rows = _rows(sheet, text_tables.SAMPLE_ROWS)
            if (header := text_tables.header_row(rows)) is None:
                continue
            columns = values.listing(filter(None, rows[header]), values.MAX_COLUMNS)
            said, skip = f"has the columns {columns} in row {header + 1}", f", skiprows={header}" * bool(header)
            if alike:
                call = f"pd.concat(pd.read_excel({name!r}, sheet_name=None{skip}))"
                yield use(f"Every sheet {said}. pandas reads only the first: for all of them, use df =", call)
            else:
                call = f"pd.read_excel({name!r}, sheet_name={sheet.title!r}{skip})"
                yield use(f"Sheet {sheet.title!r} {said}: read it with", call)
            body = [row for row in rows[header + 1 :] if any(row)]
            yield from islice(text_tables.sheet_findings(f"sheet {sheet.title!r}", rows[header], body), 3)


def _rows(sheet: Any, count: int) -> list[list[str]]:
    cells = sheet.iter_rows(min_row=1, max_row=count, max_col=MAX_COLUMNS, values_only=True)
    return [["" if cell is None else str(cell) for cell in row] for row in cells]


def _have_one_header(sheets: list[Any]) -> bool:
    def header(sheet: Any) -> tuple[int, list[str]] | None:
        rows = _rows(sheet, TOP_ROWS)
        return None if (number := text_tables.header_row(rows)) is None else (number, rows[number])

    first = header(sheets[0])
    return first is not None and all(header(sheet) == first for sheet in sheets[1:])
