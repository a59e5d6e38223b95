"""Works out how a table was saved as text: its separator, its header and its numbers."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..diagnostics import values
from ..diagnostics.findings import Finding, use
from . import quality
from .amounts import PLAIN, READ_AS_MISSING

SAMPLE_ROWS = 300
SEPARATORS = {"\t": "tabs", ";": "';'", "|": "'|'", ",": "','"}

_SIGN = r"[-+]?"
_STYLES = {
    (".", ","): re.compile(rf"{_SIGN}(\d+|[1-9]\d{{0,2}}(,\d{{3}})+)(\.\d+)?"),
    (",", None): re.compile(rf"{_SIGN}\d+(,\d+)?"),
    (",", "."): re.compile(rf"{_SIGN}(\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d+)?"),
}
_DECORATED = re.compile(
    r"[-+(\u2212]?\s?(?:[$€£¥]|[A-Z]{3} )?\s?[-\u2212]?\d[\d.,' \u00a0\u202f]*(?:[$€£¥%]|[A-Za-z]{1,3})?[-)]?"
)
_TOTAL = re.compile(r"(grand |sub)?totals?\b|sum(me)?\b|gesamt", re.IGNORECASE)


@dataclass
class Layout:
    """`skipped` counts the lines above the header, as pandas counts them."""

    separator: str
    skipped: int
    header: list[str]
    rows: list[list[str]]


def sniff(text: str) -> Layout | None:
    best, best_score = None, 0.0
    for separator in SEPARATORS:
        try:
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=False)
            rows = list(islice(reader, SAMPLE_ROWS))
        except csv.Error:
            continue
        start = header_row(rows)
        if start is None:
            continue
        header = rows[start]
        body = [row for row in rows[start + 1 :] if any(map(str.strip, row))]
        fitting = sum(abs(len(row) - len(header)) <= (row[-1] == "" or header[-1] == "") for row in body)
        # Some writers leave out empty fields at a row's end.
        fitting += sum(1 < len(row) < len(header) and header[-1] != "" and row[-1] != "" for row in body)
        # With decimal commas the rows split evenly on "," too, but the header does not.
        score = (fitting + 1) / (len(body) + 1) + (fitting + 1) / len(rows) + len(header) / 1000
        if 2 * fitting >= len(body) and score > best_score and (body or start == 0):
            best, best_score = Layout(separator, start, header, body), score
    return best


def header_row(rows: list[list[str]]) -> int | None:
    """The first row that is about as wide as the data. Titles and notes above it are narrower."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widths = Counter(count for count in filled if count > 1)
    if not widths:
        return None
    usual = max(widths, key=lambda count: (widths[count], count))
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    for index, row in enumerate(rows):
        # A header may leave one cell empty, above an index column.
        unnamed_index = filled[index] == usual - 1 > 0 and not row[0].strip()
        narrow = len(row) < lengths.most_common(1)[0][0] - 1
        if (filled[index] >= usual or unnamed_index) and not narrow and not row[0].startswith(("# ", "sep=")):
            return index
    return None


def findings(name: str, layout: Layout, encoding: str) -> Iterator[Finding]:
    facts, options = [], dict[str, Any]()
    header, rows = layout.header, layout.rows
    if layout.separator != ",":
        facts.append(f"separates its columns with {SEPARATORS[layout.separator]}")
        options["sep"] = layout.separator
    if layout.skipped:
        facts.append(f"has its header on line {layout.skipped + 1}")
        options["skiprows"] = layout.skipped
    data = [row for row in rows if not row[0].startswith("#") or len(row) == len(header)]
    if len(data) < len(rows) and not any("#" in cell for row in (header, *data) for cell in row):
        facts.append("has comment lines")
        options["comment"], rows = "#", data
    if all(cell.startswith(" ") for cell in header[1:]):
        facts.append("has a space after each separator")
        options["skipinitialspace"] = True
        header = [cell.lstrip() for cell in header]
    if rows and all(len(row) > len(header) for row in rows):
        facts.append("ends its rows with a separator")
        options["index_col"] = False
    if any(PLAIN.fullmatch(cell.replace(",", ".")) and not re.fullmatch(r"(19|20)\d\d", cell) for cell in header):
        facts.append("seems to have no header")
        options["header"] = None
    columns = [[row[n].strip() for row in rows if n < len(row)] for n in range(len(header))]
    cells = [[cell for cell in column if cell not in READ_AS_MISSING] for column in columns]
    remarks = list(_numbers(header, cells, layout.separator, facts, options))
    if encoding not in ("utf-8", "utf-8-sig"):
        options["encoding"] = encoding
    if options:
        arguments = "".join(f", {key}={value!r}" for key, value in options.items())
        said = ", ".join(facts[:-1]) + " and " * (len(facts) > 1) + facts[-1] if facts else "is a table"
        yield use(f"{name} {said}. Read it with", f"pd.read_csv({name!r}{arguments})")
    first = f", and its first row is {values.listing(rows[0], 8)}" if rows else ", and it has no rows"
    yield f"The columns of {name} are {values.listing(header, values.MAX_COLUMNS)}{first}."
    if any(title != title.strip() for title in header):
        yield use("Some column names have spaces round them, so use df.columns =", "df.columns.str.strip()")
    yield from remarks[:3]
    yield from _odd_rows(name, layout.header, rows)
    if odd := [row for row in rows if len(row) != len(header) and "index_col" not in options]:
        said = f"Some rows of {name} have {len(odd[0])} fields, not {len(header)}: {values.listing(odd[0], 6)}."
        are_notes = all(len(row) == 1 for row in odd)
        yield use(f"{said} To leave such notes out, use df =", "df.dropna(thresh=2)") if are_notes else said


def sheet_findings(name: str, header: list[str], rows: list[list[str]]) -> Iterator[Finding]:
    """A workbook has no number format to get wrong, but it may hold numbers as text."""
    for title, column in zip(header, zip(*rows, strict=False), strict=False):
        yield from _not_plain(title, [cell.strip() for cell in column if cell.strip() not in READ_AS_MISSING], None)
    yield from _odd_rows(name, header, rows)


def _odd_rows(name: str, header: list[str], rows: list[list[str]]) -> Iterator[Finding]:
    if header in rows:
        yield f"The header of {name} is repeated among its rows."
    if rows and any(_TOTAL.match(cell.strip()) for cell in rows[-1][:2]):
        yield use(f"The last row of {name} is a total, not data: {values.listing(rows[-1], 6)}. So use df =", "df[:-1]")
    yield from islice(quality.findings(name, header, rows), 3)


def _numbers(
    header: list[str], columns: list[list[str]], separator: str, facts: list[str], options: dict[str, Any]
) -> Iterator[Finding]:
    """Add the number format to `facts` and `options`, and yield what no option can fix."""
    numeric = [[c for c in column if any(style.fullmatch(c) for style in _STYLES.values())] for column in columns]
    marked = [
        cell
        for good, column in zip(numeric, columns, strict=True)
        if 2 * len(good) > len(column)
        for cell in good
        if "," in cell
    ]
    usable = [cell for good in numeric if any("," in cell for cell in good) for cell in good]
    styles = [style for style, pattern in _STYLES.items() if marked and all(map(pattern.fullmatch, usable))]
    if (".", ",") in styles and len(styles) > 1:  # 1,234 alone may be either.
        yield f"A number such as {marked[0]!r} may have a thousands separator or a decimal comma."
        styles = styles[1:] if separator == ";" else styles
    if styles:
        decimal, thousands = styles[0]
        facts.append(f"writes numbers like {max(marked, key=len)}")
        options.update(
            {"decimal": decimal} if decimal == "," else {}, **({"thousands": thousands} if thousands else {})
        )
    for title, column in zip(header, columns, strict=True):
        yield from _not_plain(title, column, _STYLES[styles[0]] if styles else None)


def _not_plain(title: str, column: list[str], style: re.Pattern[str] | None) -> Iterator[Finding]:
    others = [c for c in column if not (c.isascii() and (PLAIN.fullmatch(c) or (style and style.fullmatch(c))))]
    decorated = [
        cell
        for cell in others
        if _DECORATED.fullmatch(cell) and cell.count(".") < 2 and not re.fullmatch(r"\d+[A-Za-z]+\d*", cell)
    ]
    if others and (2 * len(others) < len(column) or len(decorated) == len(others)) and others != [title]:
        examples = values.listing(dict.fromkeys(others), 3)
        yield f"The column {title!r} holds numbers, but some are not plain numbers: {examples}."
