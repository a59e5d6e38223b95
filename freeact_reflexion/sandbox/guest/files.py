"""Says what a data file really looks like, and how to read it."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import json
import os
import pathlib
import sqlite3
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from . import tables, values

SAMPLE_BYTES = 256 * 2**10
MAX_PARSED_BYTES = 5 * 2**20


def describe(path: str) -> Iterator[str]:
    name = os.path.relpath(path) if os.path.abspath(path).startswith(os.getcwd() + os.sep) else path
    with open(path, "rb") as file:
        data = file.read(MAX_PARSED_BYTES)
    if data.startswith(b"\x1f\x8b"):
        yield f"{name} is compressed with gzip."
        with gzip.open(path) as packed:
            data = packed.read(MAX_PARSED_BYTES)
    if not data.strip():
        yield f"{name} is empty."
    elif data.startswith(b"SQLite format 3"):
        yield from _database(name)
    elif data.startswith(b"PK\x03\x04"):
        yield from _archive(name)
    else:
        yield from _text(name, data)


def _text(name: str, data: bytes) -> Iterator[str]:
    encoding = encoding_of(data, whole=len(data) < MAX_PARSED_BYTES)
    text = data.decode(encoding, errors="replace")
    if "\0" in text[:2000]:
        yield f"{name} is binary, not text. It starts with {data[:12]!r}."
        return
    if encoding != "utf-8":
        what = {"utf-8-sig": "starts with a byte order mark", "cp1252": "is not UTF-8, most likely Windows-1252"}
        yield f"{name} {what.get(encoding, f'is {encoding.upper()} text')}: open it with encoding={encoding!r}."
    sample = text[:SAMPLE_BYTES]
    if len(text) > SAMPLE_BYTES:
        sample = sample.rpartition("\n")[0] or sample
    if sample.lstrip()[:1] in ("{", "[") and (shape := _json(name, text)):
        yield shape
    elif layout := tables.sniff(sample):
        yield from tables.findings(name, layout, encoding)
    else:
        lines = [line[:120] for line in sample.splitlines()[:3]]
        yield f"The first lines of {name} are {lines!r}."


def encoding_of(data: bytes, whole: bool) -> str:
    marks = (
        (codecs.BOM_UTF8, "utf-8-sig"),
        (codecs.BOM_UTF32_LE, "utf-32"),
        (codecs.BOM_UTF16_LE, "utf-16"),
        (codecs.BOM_UTF16_BE, "utf-16"),
    )
    for mark, encoding in marks:
        if data.startswith(mark):
            return encoding
    start = data[:400]
    for nulls, others, encoding in ((start[1::2], start[::2], "utf-16-le"), (start[::2], start[1::2], "utf-16-be")):
        if nulls.count(0) > 0.7 * len(nulls) and not others.count(0):
            return encoding
    for encoding in ("utf-8", "cp1252"):
        with contextlib.suppress(UnicodeDecodeError):
            codecs.getincrementaldecoder(encoding)().decode(data, final=whole)
            return encoding
    return "latin-1"


def _json(name: str, text: str) -> str | None:
    try:
        return f"{name} is JSON of the shape {_shape(json.loads(text))}."
    except json.JSONDecodeError as error:
        first = text.lstrip().partition("\n")[0]
        if error.msg == "Extra data":
            with contextlib.suppress(ValueError):
                shape = _shape(json.loads(first))
                return f"{name} has one JSON value on each line, so use json.loads on each line. Each is {shape}."
        if not name.endswith(".json") or len(text) > MAX_PARSED_BYTES * 0.3:
            return None
        line = text.splitlines()[min(error.lineno, len(text.splitlines())) - 1]
        around = line[max(0, error.colno - 40) : error.colno + 40].strip()
        return f"{name} is not valid JSON at line {error.lineno} ({error.msg}): {around!r}."


def _shape(value: Any, depth: int = 5) -> str:
    if not isinstance(value, (dict, list)):
        return values.short(value[:24] if isinstance(value, str) else value)
    if not value or not depth:
        return values.short(value, depth=0)
    if isinstance(value, list):
        return f"[{_shape(value[0], depth - 1)}{', ...' * (len(value) > 1)}]"
    entries = [f"{key!r}: {_shape(item, depth - 1)}" for key, item in islice(value.items(), 8)]
    return "{" + ", ".join(entries + ["..."] * (len(value) > 8)) + "}"


def _database(name: str) -> Iterator[str]:
    described, samples = [], []
    # `immutable` takes no lock and makes no journal.
    address = f"{pathlib.Path(name).absolute().as_uri()}?immutable=1"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
        query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') LIMIT 12"
        for (table,) in database.execute(query).fetchall():
            columns = database.execute("SELECT name FROM pragma_table_info(?)", (table,))
            names = ", ".join(column for (column,) in columns)
            rows = database.execute('SELECT * FROM "{}" LIMIT 2'.format(table.replace('"', '""'))).fetchall()
            described.append(f"{table}({names})")
            samples.append(f"The first rows of {table} are {values.short(rows, items=8)}.")
    yield f"{name} is a SQLite database with the tables {', '.join(described) or '(none)'}."
    yield from samples[:3]


def _archive(name: str) -> Iterator[str]:
    with zipfile.ZipFile(name) as archive:
        members = archive.namelist()
    if "xl/workbook.xml" not in members:
        yield f"{name} is a zip archive of {values.listing(members)}."
        return
    import openpyxl

    with open(name, "rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        yield f"{name} is an Excel workbook with the sheets {values.listing(book.sheetnames)}."
        for sheet in book.worksheets[:3]:
            cells = sheet.iter_rows(min_row=1, max_row=tables.SAMPLE_ROWS, max_col=60, values_only=True)
            rows = [["" if cell is None else str(cell) for cell in row] for row in cells]
            if (header := tables.header_row(rows)) is not None:
                columns = values.listing(filter(None, rows[header]), values.MAX_COLUMNS)
                call = f"pd.read_excel({name!r}, sheet_name={sheet.title!r}{f', skiprows={header}' * bool(header)})"
                yield f"Sheet {sheet.title!r} has the columns {columns} in row {header + 1}: read it with {call}."
                body = [row for row in rows[header + 1 :] if any(row)]
                yield from islice(tables.sheet_findings(f"sheet {sheet.title!r}", rows[header], body), 3)
