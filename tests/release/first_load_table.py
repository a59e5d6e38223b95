"""Load a table as people really save it, and say what was guessed."""

import csv
import gzip
import io
import math
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

try:
    from freeact_guest import files, tables
except ModuleNotFoundError:  # Outside the sandbox, as in an exported script.
    from freeact_reflexion.sandbox.guest import files, tables

_MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", "-", "\u2013", "\u2014"}
_ID = re.compile(
    r"(?:^|[\W_])(id|no|nr|code|zip|postcode|plz|phone|sku|ean|isbn|iban|version|date|datum)\W*$|[a-z]Id$", re.I
)
_UNIT = re.compile(r"[$€£¥%]|\b(?:USD|EUR|GBP|CHF|JPY)\b")
_GROUPS = " '\u00a0\u202f\u2019"


def load_table(
    path: str,
    sheet: str | int = 0,
    decimal: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    text: Collection[str] = (),
    quiet: bool = False,
) -> pd.DataFrame:
    """Read CSV, TSV or Excel. The other arguments overrule a guess. Rows count from 1; `text` names columns."""
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal is "." or ",", not {decimal!r}')
    guesses: list[str] = []
    data = Path(path).read_bytes()
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{path} is in the old .xls format. Save it as .xlsx or CSV.")
    rows, start = _workbook(data, sheet, guesses) if data.startswith(b"PK\x03\x04") else _text(data, separator, guesses)
    start = header_row - 1 if header_row else start
    if not any(map(_filled, rows)):
        raise ValueError(f"{path} is empty.")
    if skipped := sum(map(_filled, rows[:start])):
        guesses.append(f"the header is in row {start + 1}; {skipped} filled rows above it were left out")
    frame = _frame(rows[start], rows[start + 1 :], guesses)
    marks = {mark for name in frame for mark in _sure_marks(str(name), list(frame[name]))}
    for name in (name for name in frame if name not in text):
        frame[name] = _column(str(name), list(frame[name]), decimal, marks, guesses)
    frame.attrs["guesses"] = guesses
    if guesses and not quiet:
        print(f"{Path(path).name}: " + "; ".join(guesses) + ".")
    return frame


def _text(data: bytes, given: str | None, guesses: list[str]) -> tuple[list[list[Any]], int]:
    encoding = files.encoding_of(data, whole=True)
    text = data.decode(encoding).rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise ValueError("the file is binary, not a table")
    layout = tables.sniff(text[: files.SAMPLE_BYTES])
    separator = given or (layout.separator if layout else "\x1f")
    if encoding not in ("utf-8", "utf-8-sig"):
        guesses.append(f"the encoding is {encoding}")
    if separator not in (",", given):
        guesses.append(f"the separator is {separator!r}" if layout else "there is one column")
    csv.field_size_limit(2**27)
    rows: list[list[Any]] = list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    return rows, layout.skipped if layout else next((n for n, row in enumerate(rows) if _filled(row)), 0)


def _workbook(data: bytes, sheet: str | int, guesses: list[str]) -> tuple[list[list[Any]], int]:
    book = pd.read_excel(io.BytesIO(data), sheet_name=None, header=None, dtype=object, keep_default_na=False)
    names = sorted(book, key=lambda name: min(book[name].shape) < 2)  # A cover sheet is no table.
    if sheet not in (*book, *range(len(names))):
        raise ValueError(f"There is no sheet {sheet!r}. There are {names}.")
    name = names[sheet] if isinstance(sheet, int) else sheet
    if len(names) > 1:
        guesses.append(f"the sheet is {name!r}, of {names}")
    rows = book[name].values.tolist()
    return rows, tables.header_row([list(map(str, row)) for row in rows[: tables.SAMPLE_ROWS]]) or 0


def _filled(row: list[Any]) -> int:
    return any(str(cell).strip() for cell in row)


def _frame(top: list[Any], rows: list[list[Any]], guesses: list[str]) -> pd.DataFrame:
    header = [" ".join(str(cell).split()) for cell in top]
    body = [[cell.strip() if isinstance(cell, str) else cell for cell in row] for row in rows if _filled(row)]
    kept = [row for row in body if [" ".join(str(cell).split()) for cell in row] != header]
    if len(kept) < len(body):
        guesses.append("repeats of the header were left out")
    if len(kept) > 1 and _is_units(kept[0], kept[1]):
        guesses.append(f"the row of units, {[cell for cell in kept.pop(0) if cell != '']}, was left out")
    while len(kept) > 1 and _is_footer(kept[-1], kept[:-1]):
        guesses.append(f"the last row, {[cell for cell in kept.pop() if cell != ''][:3]}, is no data and was left out")
    for row in kept:
        if _filled(row[len(header) :]):
            raise ValueError(f"The row {row[:6]} has more cells than the header {header[:6]}. Is a separator unquoted?")
    columns: dict[str, list[Any]] = {}
    for index, title in enumerate(header):
        cells = [row[index] if index < len(row) else "" for row in kept]
        if title or _filled(cells):
            columns[title if title and title not in columns else f"{title or 'column'}_{index + 1}"] = cells
    return pd.DataFrame(columns, dtype=object)


def _is_units(row: list[Any], below: list[Any]) -> bool:
    """A few short words, each above a number, and nothing in the first column."""
    pairs = [(str(cell), str(other)) for cell, other in zip(row, below, strict=False) if cell != ""]
    return row[0] == "" and all(re.fullmatch(r"\D{1,10}", cell) and re.search(r"\d", other) for cell, other in pairs)


def _is_footer(row: list[Any], others: list[list[Any]]) -> bool:
    cells = [cell for cell in row if cell != ""]
    if re.fullmatch(r"((grand |sub)?totals?|sum(me)?|gesamt)\W*", str(cells[0]), re.IGNORECASE):
        return len(cells) == 1 or any(_adds_up(row, others, n, mark) for n in range(len(row)) for mark in ".,")
    is_remark = len(cells) == 1 and row[0] != "" and bool(re.search(" |```", str(cells[0])))
    return is_remark and all(sum(cell != "" for cell in other) > 1 for other in others[:20])


def _adds_up(row: list[Any], others: list[list[Any]], column: int, mark: str) -> bool:
    """Total is also a company's name."""
    total, *parts = (_number(str(r[column]), mark) for r in (row, *others) if column < len(r))
    return total is not None and math.isclose(total, sum(part or 0 for part in parts), rel_tol=1e-3)


def _number(cell: str, mark: str) -> float | None:
    text = _UNIT.sub("", unicodedata.normalize("NFKC", cell)).replace("\u2212", "-").strip()
    text = re.sub(r"^\((.*)\)$|^(.*\d)-$", lambda match: f"-{match[1] or match[2]}", text).replace("- ", "-")
    text = text.strip()
    group = f"[{'.' if mark == ',' else ','}{_GROUPS}]"
    whole = rf"(?:0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:{group}\d\d)*(?:{group}\d{{3}})+)"
    if not re.fullmatch(rf"[-+]?(?:{whole}(?:[{mark}]\d+)?|[{mark}]\d+)(?:[eE][-+]\d+)?", text):
        return None
    plain = re.sub(group, "", text).replace(mark, ".")
    return int(plain) if re.fullmatch(r"[-+]?\d+", plain) else float(plain)


def _readings(name: str, cells: list[Any]) -> dict[str, list[Any]]:
    """The column as numbers, under each decimal mark that fits all of it."""
    readings = {}
    for mark in () if _ID.search(name) else ".,":
        values = [cell if not isinstance(cell, str) else _number(cell, mark) for cell in cells]
        if all(_is_missing(c) or type(v) in (int, float) for c, v in zip(cells, values, strict=True)):
            readings[mark] = values
    return readings


def _sure_marks(name: str, cells: list[Any]) -> list[str]:
    readings = _readings(name, cells)
    return list(readings) if len(readings) == 1 else []


def _is_missing(cell: Any) -> bool:
    return isinstance(cell, str) and cell.lower() in _MISSING


def _column(name: str, cells: list[Any], decimal: str | None, marks: set[str], guesses: list[str]) -> "pd.Series[Any]":
    """`marks` are the decimal marks that other columns leave no doubt about."""
    readings, texts = _readings(name, cells), [c for c in cells if isinstance(c, str) and not _is_missing(c)]
    as_text = pd.Series([None if cell == "" else cell for cell in cells])
    units = {unit for text in texts for unit in _UNIT.findall(text)}
    if not readings or len(units) > 1 or all(map(_is_missing, cells)):
        odd = [text for text in texts if _number(text, ".") is None and _number(text, ",") is None]
        if texts and 2 * len(odd) <= len(cells) and not _ID.search(name):
            guesses.append(f"{name!r} stays text, because of {odd[0] if odd else 'mixed units or decimal marks'!r}")
        return as_text
    if len(readings) == 2 and readings["."] != readings[","]:
        mark = decimal or (next(iter(marks)) if len(marks) == 1 else None)
        if mark is None:
            example = next(text for text in texts if _number(text, ".") != _number(text, ","))
            guesses.append(f'{name!r} stays text, since {example} can be read two ways: pass decimal="." or ","')
            return as_text
    else:
        mark = next(iter(readings))
    if any(re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d", text) for text in texts[:1]):
        guesses.append(f"{name!r} stays text, since it looks like dates")
        return as_text
    if mark == ",":
        guesses.append(f"{name!r} has decimal commas")
    if units:
        guesses.append(f"{name!r} is in {units.pop()}")
    return pd.Series(readings[mark])
