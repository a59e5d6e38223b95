"""Reads the values in files that a skill wrote. The bytes of a workbook differ in every run, and its cells do not."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

MAX_ROWS = 50_000
MAX_SHOWN_LINES = 2_000
MAX_SHOWN_FILES = 20


def cell_digests(folder: str, paths: list[str]) -> dict[str, str]:
    digests = {}
    for path in paths:
        with contextlib.suppress(Exception):  # It is not what its name says, so there are no cells to compare.
            if rows := _rows(os.path.join(folder, path)):
                digests[path] = hashlib.sha256("\n".join(itertools.islice(rows, MAX_ROWS)).encode()).hexdigest()
    return digests


def written_texts(paths: list[str]) -> dict[str, str]:
    texts = {}
    for path in paths[:MAX_SHOWN_FILES]:
        with contextlib.suppress(Exception):
            lines = itertools.islice(_rows(path) or _lines(path), MAX_SHOWN_LINES)
            texts[path] = "\n".join(line[:300] for line in lines)
    return texts


def _rows(path: str) -> Iterator[str] | None:
    if path.lower().endswith((".xlsx", ".xlsm")):
        return _workbook_rows(path)
    with open(path, "rb") as file:
        return _database_rows(path) if file.read(15) == b"SQLite format 3" else None


def _workbook_rows(path: str) -> Iterator[str]:
    import openpyxl

    with contextlib.closing(openpyxl.load_workbook(path, read_only=True)) as book:
        for sheet in book.worksheets:
            for row in sheet.iter_rows(values_only=True):
                yield f"{sheet.title}: " + ", ".join("" if cell is None else str(cell) for cell in row)


def _database_rows(path: str) -> Iterator[str]:
    with contextlib.closing(sqlite3.connect(Path(path).absolute().as_uri() + "?immutable=1", uri=True)) as database:
        yield from database.iterdump()


def _lines(path: str) -> Iterator[str]:
    with open(path, "rb") as file:
        start = file.read(2**20)
    if b"\0" not in start and not path.endswith((".svg", ".pdf")):
        yield from start.decode(errors="replace").splitlines()
