"""Reads the tables in a file: delimited text, JSON, a workbook, Parquet or a SQLite database."""

from __future__ import annotations

import contextlib
import gzip
import json
import os
import pathlib
import sqlite3
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

from . import frames, records, workbooks
from .cells import form_of
from .decoding import guess_encoding, library
from .delimited import NO_SEPARATOR, SAMPLE_BYTES, rows_of, separator_of
from .grids import MAX_ROWS, MAX_TABLES, Grid
from .layout import tables_in

MAX_BYTES = 500 * 2**20
MAX_PLAINLY_READ_BYTES = 4 * 2**20
_TABLE_ENDINGS = (".csv", ".tsv", ".tab", ".psv", ".xls")


class Contents(NamedTuple):
    """`facts` include the file's `kind`, of which "other" has no tables. `content` is its text or its JSON value."""

    facts: dict[str, Any]
    grids: list[Grid]
    content: Any = None


class Reading(NamedTuple):
    """What overrules a guess, and how much is read. `as_text` is given by one who wants every cell, not a profile."""

    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    sheet: str | int | None = None
    as_text: Callable[[str], bool] | None = None
    plain_bytes: int | None = None  # Larger text is left to pandas.
    first_bytes: int | None = None  # Larger text is cut.


def read_file(path: str, how: Reading = Reading()) -> Contents:  # noqa: B008
    with open(path, "rb") as file:
        start = file.read(16)
    if start.startswith(b"SQLite format 3"):
        return read_database(path)
    limit = how.first_bytes or (4 * MAX_BYTES if how.as_text else MAX_BYTES)
    is_gzip = start.startswith(b"\x1f\x8b")
    block = 2**20 if is_gzip else min(os.path.getsize(path), limit) + 1  # One block needs no joining.
    with (gzip.open if is_gzip else open)(path, "rb") as file:
        data = b"".join(islice(iter(lambda: file.read(block), b""), limit // block + 1))
    is_packed = data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"))
    if len(data) > limit and (is_packed or not how.first_bytes):
        raise ValueError(f"it is larger than {limit // 2**20:,} MB")
    if data.startswith(b"PAR1"):
        library("pyarrow", "Parquet")
        return Contents({"kind": "parquet"}, [frames.grid_of_frame(library("pandas", "Parquet").read_parquet(path))])
    if is_packed:
        try:
            return Contents(*workbooks.read(data, how.sheet, how.header_row, None if how.as_text else MAX_ROWS))
        except (ImportError, ValueError):
            raise
        except Exception as error:  # Each library has errors of its own.
            raise ValueError(f"it cannot be opened as a workbook ({error})") from None
    if data.startswith(b"%PDF-"):
        return Contents({"kind": "other"}, [])
    is_cut = len(data) > limit
    contents = _text(
        path.lower().removesuffix(".gz"), data[: data.rfind(b"\n", 0, limit) + 1] if is_cut else data, how, is_cut
    )
    for grid in contents.grids:
        grid.partial |= is_cut
    return contents


def read_database(path: str) -> Contents:
    """Only SQLite opens the file, since closing it any other way would drop this process's locks on it."""
    # `immutable` makes no side files, but would not see what is still in a write-ahead log.
    mode = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    grids = []
    with contextlib.closing(sqlite3.connect(f"{pathlib.Path(path).absolute().as_uri()}?{mode}", uri=True)) as database:
        database.text_factory = lambda data: data.decode(errors="replace")
        listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite_%'"
        for (name,) in database.execute(listing).fetchmany(MAX_TABLES + 1):
            source = '"{}"'.format(name.replace('"', '""'))
            (count,) = database.execute(f"SELECT count(*) FROM {source}").fetchone()
            # New rows come last.
            cursor = database.execute(f"SELECT * FROM {source} LIMIT -1 OFFSET ?", (max(0, count - MAX_ROWS),))
            header = [column[0] for column in cursor.description]
            grids.append(Grid(name, header, cursor.fetchall(), typed=True, partial=count > MAX_ROWS))
    return Contents({"kind": "database"}, grids)


def _text(path: str, data: bytes, how: Reading, is_cut: bool) -> Contents:
    data = data.removesuffix(b"\x1a")
    encoding = how.encoding or guess_encoding(data)
    errors = "strict" if how.as_text else "replace"
    start = data[:SAMPLE_BYTES].decode(encoding, errors="replace").removeprefix("\ufeff")
    if "\0" in start:
        return Contents({"kind": "other"}, [])
    facts: dict[str, Any] = {"encoding": encoding}
    if start.lstrip()[:1] in ("{", "["):
        try:
            value, has_lines = _json(data.decode(encoding, errors).removeprefix("\ufeff"))
            return Contents(
                {**facts, "kind": "json", "lines": has_lines}, [] if how.as_text else records.grids_in(value), value
            )
        except ValueError:
            if path.endswith((".json", ".jsonl", ".ndjson")):
                raise
    is_large = len(data) > (how.plain_bytes or MAX_PLAINLY_READ_BYTES)
    start = start.rpartition("\n")[0] or start if len(data) > SAMPLE_BYTES else start
    separator = how.separator or separator_of(start)
    if not (how.as_text or path.endswith(_TABLE_ENDINGS) or _is_table(start, separator)):
        return Contents({**facts, "kind": "other"}, [], start)
    if is_large:
        rows, quoting = rows_of(start, separator, is_cut=True)
        grids = tables_in("", rows[:500], False, how.header_row)
        options = {"sep": separator or NO_SEPARATOR, "encoding": encoding, **quoting}
        with contextlib.suppress(ValueError):  # Read plainly, the file gets a better message.
            if grids[0].rows and not (how.as_text and (len(grids) > 1 or "escapechar" in quoting)):
                frames.read_large(data, grids[0], options, how.as_text)
                return Contents({**facts, "kind": "text", "separator": separator, "quoting": quoting}, grids[:1])
    rows, quoting = rows_of(data.decode(encoding, errors).removeprefix("\ufeff"), separator, is_cut)
    facts |= {"kind": "text", "separator": separator, "quoting": quoting}
    return Contents(facts, tables_in("", rows, False, how.header_row))


def _json(text: str) -> tuple[Any, bool]:
    """The value, and whether it is a list of the values on each line."""
    try:
        return json.loads(text), False
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise ValueError(f"it is not valid JSON: {error}") from None
    values = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            values += [json.loads(line)] if line.strip() else []
        except ValueError:
            raise ValueError(f"it has one JSON value on each line, but line {number} is none: {line[:60]!r}") from None
    return values, True


def _is_table(start: str, separator: str) -> bool:
    """Of a file whose name does not say so. It has even rows and is no prose, or it is a list of numbers."""
    if not separator:
        lines = start.split()[:100]
        return bool(lines) and all(form_of(line).kind == "number" for line in lines[1:] or lines)
    grid = tables_in("", rows_of(start, separator, is_cut=True)[0][:300], False)[0]
    is_prose = separator == "," and all(form_of(cell).kind == "text" for row in grid.rows for cell in row)
    is_even = all(len(row) == len(grid.header) for row in grid.rows[:-3]) and len(grid.rows) > grid.rows_above / 5
    return is_even and not is_prose
