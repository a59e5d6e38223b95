"""Reads the sheets of a workbook: xlsx, xlsb, xls or ods."""

from __future__ import annotations

import datetime
import io
import re
import zipfile
from collections.abc import Callable
from typing import Any

from .decoding import library
from .grids import MAX_TABLES, Grid
from .layout import tables_in

MAX_CELLS = 50_000_000

_Sheet = tuple[list[list[Any]], list[Any]]


def read(data: bytes, sheet: str | int | None, header_row: int | None, limit: int | None) -> tuple[Any, list[Grid]]:
    """Facts, and the tables of every sheet or of one. A number counts the sheets that hold a table first."""
    active, is_xlsx = 0, False
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.namelist()
            if is_xlsx := "xl/workbook.xml" in members:
                active = int([*re.findall(rb'activeTab="(\d+)"', archive.read("xl/workbook.xml")), 0][0])
                _check_size(archive)
            elif "xl/workbook.bin" not in members and not (
                "mimetype" in members and b"sheet" in archive.read("mimetype")
            ):
                return {"kind": "other"}, []
    names, cells_of = _open(data, is_xlsx, limit)
    if sheet is not None and sheet not in (*names, *range(len(names))):
        raise ValueError(f"there is no sheet {sheet!r}. There are {names}")
    wanted = [sheet] if isinstance(sheet, str) else names if sheet is not None else names[: MAX_TABLES + 1]
    sheets = {}
    for name in wanted:
        sheets[name] = rows, _ = cells_of(name)
        if isinstance(sheet, int) and sum(_is_table(rows) for rows, _ in sheets.values()) > sheet:
            break
    if isinstance(sheet, int):
        wanted = [sorted(sheets, key=lambda name: (not _is_table(sheets[name][0]), not sheets[name][0]))[sheet]]
    grids = []
    for name in wanted[: MAX_TABLES + 1]:
        rows, merged = sheets[name]
        rows = [[_cell(value) for value in row] for row in rows]
        filled = {first[0] + 1 for first, last in merged if _unmerge(rows, first, last)}
        for grid in tables_in(name, rows, True, header_row):
            grid.partial = len(rows) > (limit or len(rows))
            grid.merged = not filled.isdisjoint(grid.numbers)
            grids.append(grid)
    return {"kind": "workbook", "active": "".join(names[active : active + 1]), "sheets": names}, grids


def _open(data: bytes, is_xlsx: bool, limit: int | None) -> tuple[list[str], Callable[[str], _Sheet]]:
    try:
        book = library("python_calamine", "This workbook").CalamineWorkbook.from_filelike(io.BytesIO(data))
    except ImportError:
        if not is_xlsx:
            raise
        # The first release's image has only this.
        book = library("openpyxl", "Without python-calamine, a workbook").load_workbook(
            io.BytesIO(data), data_only=True
        )
        return [sheet.title for sheet in book.worksheets], lambda name: (
            list(map(list, book[name].values)),
            [((a.min_row - 1, a.min_col - 1), (a.max_row - 1, a.max_col - 1)) for a in book[name].merged_cells.ranges],
        )

    def cells_of(name: str) -> _Sheet:
        sheet = book.get_sheet_by_name(name)
        rows = sheet.to_python(skip_empty_area=False, nrows=limit and limit + 1)
        return rows, sheet.merged_cell_ranges or []

    return [sheet.name for sheet in book.sheets_metadata if "Chart" not in str(sheet.typ)], cells_of


def _check_size(archive: zipfile.ZipFile) -> None:
    """calamine allocates every cell up to the last one, and ends the process if it cannot."""
    for member in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
        with archive.open(member) as file:
            start = file.read(2000)
            # The stated size is quick to read, but includes cells that are only formatted.
            if _area(re.findall(rb'dimension ref="\w+:([A-Z]+)(\d+)"', start)) <= MAX_CELLS:
                continue
            if _area(re.findall(rb'r="([A-Z]+)(\d+)"[^>/]*><[fiv]', start + file.read(2**28))) > MAX_CELLS:
                raise ValueError(f"the values of a sheet are spread over more than {MAX_CELLS:,} cells")


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    widths = (sum(26**power * (letter - 64) for power, letter in enumerate(column[::-1])) for column, _ in cells)
    return max(widths, default=0) * max((int(row) for _, row in cells), default=0)


def _is_table(rows: list[list[Any]]) -> bool:
    """Unlike a cover sheet."""
    return sum(len(row) - row.count("") - row.count(None) > 1 for row in rows[:300]) > 1


def _cell(value: Any) -> Any:
    if type(value) is datetime.date:
        return datetime.datetime.combine(value, datetime.time())
    return int(value) if type(value) is float and value.is_integer() and abs(value) < 1e15 else value


def _unmerge(rows: list[list[Any]], first: tuple[int, int], last: tuple[int, int]) -> bool:
    """Repeat a label over its merged cells. An amount would then count twice, and a title would look like a header."""
    row = rows[first[0]] if first[0] < len(rows) else []
    if first[1] >= len(row) or (value := row[first[1]]) in ("", None):
        return False
    is_title = first[1] == 0 < last[1] and all(cell in ("", None) for cell in row[1:])
    if is_title or type(value) is float or (type(value) is int and not 1900 <= value <= 2059):
        return False
    for row in rows[first[0] : last[0] + 1]:
        row[first[1] : last[1] + 1] = [value] * len(row[first[1] : last[1] + 1])
    return True
