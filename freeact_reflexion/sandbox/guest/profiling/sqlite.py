"""Says what a SQLite database holds, and what in it makes a query quietly wrong."""

from __future__ import annotations

import contextlib
import pathlib
import re
import sqlite3
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..diagnostics import values
from ..diagnostics.findings import Finding, use
from . import quality, text_tables

MAX_TABLES = 12
SAMPLED_TABLES = 3
_DELETED = re.compile(r"(is_?)?(deleted|removed)(_at|_on)?", re.IGNORECASE)


def findings(name: str) -> Iterator[Finding]:
    described = []
    samples: list[tuple[str, list[str], list[Any]]] = []
    # `immutable` takes no lock and makes no journal.
    address = f"{pathlib.Path(name).absolute().as_uri()}?immutable=1"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
        query = f"SELECT name FROM sqlite_master WHERE type IN ('table', 'view') LIMIT {MAX_TABLES}"
        for (table,) in database.execute(query).fetchall():
            header = [title for (title,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,))]
            described.append(f"{table}({', '.join(header)})")
            if len(samples) < SAMPLED_TABLES:
                rows = database.execute(f"SELECT * FROM {_quoted(table)} LIMIT {text_tables.SAMPLE_ROWS}").fetchall()
                samples.append((table, header, rows))
    yield f"{name} is a SQLite database with the tables {', '.join(described) or '(none)'}."
    for table, header, rows in samples:
        yield f"The first rows of {table} are {values.short(rows[:2], items=8)}."
        columns = zip(header, zip(*rows, strict=True), strict=False)
        yield from islice((said for title, column in columns for said in _about_column(title, column)), 3)


def _about_column(title: str, column: tuple[Any, ...]) -> Iterator[Finding]:
    in_sql = title if re.fullmatch(r"[A-Za-z_]\w*", title) else _quoted(title)
    texts = [value for value in column if isinstance(value, str)]
    if quality.are_numbers(title, texts):
        yield use(f"The column {title!r} holds numbers as text, which sort as text: use", f"CAST({in_sql} AS REAL)")
    if same := quality.respelled(texts):
        yield use(f"The column {title!r} spells one value in several ways: {same}. Compare", f"LOWER(TRIM({in_sql}))")
    if _DELETED.fullmatch(title) and any(column) and set(column) & {None, 0}:
        kept = f"{in_sql} = 0" if None not in column else f"COALESCE({in_sql}, 0) = 0"
        yield use(f"The column {title!r} marks some rows as deleted. To leave them out, add the condition", kept)


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
