"""Reads a file of tasks: plain lines, JSON Lines, or a table with a `task` column."""

import csv
import hashlib
import io
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from .launch import read_text

MAX_BYTES = 100 * 2**20


@dataclass(frozen=True)
class Job:
    """`key` stays the same when other rows are added or moved, and changes when this one is edited."""

    key: str
    id: str
    task: str
    check: str = ""


def read_jobs(path: Path) -> list[Job]:
    text = read_text(path, MAX_BYTES)
    if "\0" in text:
        raise InputError(f"{path} is not text. Save it as CSV, JSON Lines or one task a line.")
    readers = {".csv": _table, ".tsv": _table, ".jsonl": _json_lines, ".ndjson": _json_lines, ".json": _json_lines}
    jobs, seen = [], Counter[str]()
    for line, row in readers.get(path.suffix.lower(), _lines)(text, path):
        task, check, given = row.get("task"), row.get("check") or "", row.get("id")
        if not (isinstance(task, str) and task.strip() and isinstance(check, str)):
            raise InputError(f"Line {line} of {path} needs a `task`, as text.")
        id = "" if given is None else str(given).strip()
        digest = hashlib.sha256(json.dumps([id, task.strip(), check]).encode()).hexdigest()[:12]
        seen[digest] += 1
        key = digest if seen[digest] == 1 else f"{digest}-{seen[digest]}"
        jobs.append(Job(key, id or key, task.strip(), check.strip()))
    if not jobs:
        raise InputError(f"{path} holds no task.")
    return jobs


Rows = Iterator[tuple[int, dict[str, Any]]]


def _lines(text: str, path: Path) -> Rows:
    if text.lstrip().startswith('{"'):
        return _json_lines(text, path)
    return ((number, {"task": line}) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def _json_lines(text: str, path: Path) -> Rows:
    """Values may be spread over lines, or stand in one array."""
    decoder, position, line = json.JSONDecoder(), 0, 1
    while (start := _after_space(text, position)) < len(text):
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"Line {getattr(error, 'lineno', line)} of {path} is not JSON.") from None
        for row in value if isinstance(value, list) else [value]:
            yield line, row if isinstance(row, dict) else {"task": row}
        line += text.count("\n", start, position)


def _after_space(text: str, position: int) -> int:
    while position < len(text) and text[position].isspace():
        position += 1
    return position


def _table(text: str, path: Path) -> Rows:
    csv.field_size_limit(MAX_BYTES)
    for separator in ("\t", ";", "|", ","):
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = [(reader.line_num, row) for row in reader if any(map(str.strip, row))]
        for index, (_, row) in enumerate(rows[:20]):
            header = [cell.strip().lower() for cell in row]
            if "task" in header and (len(header) > 1 or separator == ","):
                return _records(header, rows[index + 1 :], separator, path)
    raise InputError(f"{path} has no column named task.")


def _records(header: list[str], rows: list[tuple[int, list[str]]], separator: str, path: Path) -> Rows:
    for line, row in rows:
        if any(map(str.strip, row[len(header) :])):
            raise InputError(
                f"Line {line} of {path} has more cells than its header. Quote text that holds {separator!r}."
            )
        if [cell.strip().lower() for cell in row] != header:
            yield line, dict(zip(header, row, strict=False))
