"""Works out the pandas call that reads a table, and tries code on the data before it is offered."""

from __future__ import annotations

import functools
import importlib
import warnings
from collections import Counter
from typing import Any

from ..profiling.cells import form_of, number_in
from ..profiling.columns import Json, is_id
from ..profiling.decoding import is_guess
from ..profiling.grids import MAX_COLUMNS, Grid
from ..profiling.profiles import profile_table
from . import values

_READERS = {"text": "read_csv", "workbook": "read_excel", "parquet": "read_parquet"}
_SEPARATORS = {"\t": "tabs", " ": "spaces"}


class Table:
    """A table with its profile. Its `quirks` are what pandas does not expect, and `options` tell pandas of them.

    `grids` are all of the file's tables. They are `alike` if each sheet has one, with the same header.
    """

    def __init__(self, path: str, facts: Json, grid: Grid, grids: list[Grid], alike: bool) -> None:
        self.path, self.facts, self.kind, self.grid = path, facts, facts["kind"], grid
        self.sheets = grids if alike else [grid]
        self.name = f"{grid.name!r} in {path}" if grid.name else path
        self.name += f" (its table from row {grid.numbers[0]})" if grid.place else ""
        self.profile, self.totals = profile_table(grid, facts.get("separator", ""), MAX_COLUMNS)
        self.columns, self.cells = self.profile["columns"], grid.columns()[:MAX_COLUMNS]
        for column in self.columns:
            column["decimal"] = self.profile["decimal"] if column.get("decimal") == "either" else column.get("decimal")
        self.quirks: list[str] = []
        self.options: dict[str, Any] = {}
        if self.kind == "workbook":
            self._sheet_quirks()
        elif self.kind == "text":
            self._text_quirks()
            self._number_quirks()
        self._header_quirks()
        if grid.numbers and any(
            other.name == grid.name and [*other.numbers, 0][0] > grid.numbers[-1] for other in grids
        ):
            blank = grid.numbers[-1] + 1 - grid.numbers[0] - len(grid.rows)
            self._add("has another table below it", nrows=len(grid.rows) + blank * (self.kind == "workbook"))

    def _add(self, quirk: str, **options: Any) -> None:
        self.quirks.append(quirk)
        self.options.update(options)

    def _sheet_quirks(self) -> None:
        self.options["sheet_name"] = self.grid.name
        if len(self.sheets) > 1:
            self._add(f"is one of {len(self.sheets)} sheets with the same columns", sheet_name=None)
        elif self.facts["sheets"][0] != self.grid.name:
            self._add("is not the first sheet")

    def _header_quirks(self) -> None:
        rows, first = self.grid.header_rows, self.grid.numbers[:1]
        if rows == [] and first:
            self._add(f"has no header above its data in row {first[0]}", header=None)
        elif rows and len(rows) > 1:
            self._add(f"has its header in rows {rows[0]} to {rows[-1]}", header=list(range(len(rows))))
        elif rows and rows[0] > 1:
            self._add(f"has its header in row {rows[0]}")
        if skipped := [*(rows or first), 1][0] - 1:
            self.options["skiprows"] = skipped

    def _text_quirks(self) -> None:
        grid, separator, encoding, quoting = self.grid, *(self.facts[k] for k in ("separator", "encoding", "quoting"))
        if separator not in ("", ","):
            sep = r"\s+" if separator == " " else separator
            self._add(f"separates its columns with {_SEPARATORS.get(separator, repr(separator))}", sep=sep)
        if "escapechar" in quoting:
            self._add("has a backslash before a quote inside a cell", escapechar="\\")
        is_spaced = len(grid.header) > 1 and all(title.startswith(" ") for title in grid.header[1:])
        if (is_spaced or "skipinitialspace" in quoting) and separator != " ":
            self._add("has spaces after separators", skipinitialspace=True)
            for column in self.columns:
                column["name"] = column["name"].lstrip()
        has_comments = any(str(line.cells[0]).startswith("#") for line in grid.aside.get("notes", ()))
        if has_comments and not any("#" in cell for row in (grid.header, *grid.rows) for cell in row):
            self._add("has comment lines", comment="#")
        if grid.header_rows and grid.rows and len(grid.rows[0]) > len(grid.header):
            self._add("has more cells in its first row than in its header", index_col=False)
        if encoding == "utf-8-sig":
            self._add("starts with a byte order mark, for which open() needs encoding='utf-8-sig'")
        elif encoding not in ("ascii", "utf-8"):
            doubt = f" (that it is {encoding} is a guess)" * is_guess(encoding)
            self._add(f"is not UTF-8{doubt}", encoding=encoding)

    def _number_quirks(self) -> None:
        mark, marked = self.profile["decimal"], list[str]()
        for column, cells in zip(self.columns, self.cells, strict=True):
            if column["decimal"] == mark != "either" and not (column["units"] or is_id(column["name"])):
                marked += (cell.strip() for cell in cells if cell and "," in cell and form_of(cell).kind == "number")
        if marked:
            self._add(f"writes numbers like {max(marked, key=len)}")
            self.options |= {"decimal": ","} if mark == "," else {"thousands": ","}
            self.options |= {"thousands": "."} if mark == "," and "." in "".join(marked) else {}
        if codes := [
            self.key(n) for n, column in enumerate(self.columns) if column.get("codes") and not column["others"]
        ]:
            self._add(f"has digits in {values.listing(codes, 4)} that would change as numbers")
            self.options["dtype"] = dict.fromkeys(codes, "str")

    def key(self, place: int) -> str | int:
        """What pandas calls the column."""
        title = self.grid.header[place]
        title = title.lstrip() if "skipinitialspace" in self.options else title
        return place if self.grid.header_rows == [] else title or f"Unnamed: {place}"

    @property
    def call(self) -> str:
        arguments = "".join(f", {key}={value!r}" for key, value in self.options.items())
        call = f"pd.{_READERS.get(self.kind)}({self.path!r}{arguments})"
        return f"pd.concat({call})" if len(self.sheets) > 1 else call

    @functools.cached_property
    def frame(self) -> Any:
        """What the call gives, if that has every row and has changed no value. Otherwise None."""
        grid, frame = self.grid, None if self.grid.partial or self.kind not in _READERS else tried(self.call)
        if frame is None or len(frame) < sum(sheet.count for sheet in self.sheets) or grid.wide_rows():
            return None
        if len(frame.columns) < len(grid.header) or (
            "nrows" in self.options and grid.aside.keys() - {"notes", "outside the table"}
        ):
            return None
        for place, column in enumerate(self.columns if {"decimal", "thousands"} & self.options.keys() else ()):
            got = frame.iloc[:, place]
            is_sure = column["type"] == "number" and column["decimal"] in ("none", self.profile["decimal"])
            if got.dtype.kind in "if" and got.notna().any() and not (is_sure and self.has_numbers(place, got)):
                return None
        return frame

    def tried(self, code: str) -> Any:
        return None if self.frame is None else tried(code, df=self.frame)

    def has_numbers(self, place: int, got: Any, scales: dict[str, float] | None = None) -> bool:
        """Whether a series has each number of this column, to 12 digits, and has made none of a note."""
        if got is None or got.dtype.kind not in "if":
            return False
        comma = self.columns[place]["decimal"] == ","
        forms = ((cell, form) for cell in self.cells[place] if (form := form_of(cell)).kind == "number")
        wanted = [number_in(cell, form, comma) * (scales or {}).get(form.unit, 1) for cell, form in forms]
        found = Counter[str]()
        for number, count in got.value_counts().items():
            found[f"{number + 0.0:.12g}"] += count
        has_own_rows_only = not self.grid.is_sample and len(self.sheets) == 1
        has_more = has_own_rows_only and sum(found.values()) > len(wanted)
        return not (has_more or Counter(f"{number + 0.0:.12g}" for number in wanted) - found)


def tried(code: str, **names: Any) -> Any:
    """The value of code that we wrote, in which a file's text stands only as literals. It is None if the code fails."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return eval(code, {"pd": importlib.import_module("pandas"), **names})
    except Exception:
        return None
