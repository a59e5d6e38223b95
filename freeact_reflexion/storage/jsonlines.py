"""Append-only files of JSON lines that begin with a format version, and survive a torn last line."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError, refuse_newer

Json = dict[str, Any]

MAX_LINE_BYTES = 256 * 2**20


def read(path: Path, newest_format: int) -> Iterator[Json]:
    """The header, then each whole record."""
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
            if not line.endswith(b"\n") and len(line) < MAX_LINE_BYTES:
                return
            try:
                record = json.loads(line)
                if not isinstance(record, dict) or (number == 1 and not isinstance(record.get("format"), int)):
                    raise ValueError
            except (ValueError, RecursionError):
                raise InputError(f"{path} is damaged at line {number}. It is left as it is.") from None
            if number == 1:
                refuse_newer(path, record["format"], newest_format)
            yield record


def repair(path: Path) -> None:
    """Cut off a last line that a kill left unfinished, so that more can be appended."""
    with path.open("r+b") as file:
        end = file.seek(0, os.SEEK_END)
        while end:
            start = file.seek(max(0, end - 2**16))
            if (found := file.read(end - start).rfind(b"\n")) >= 0:
                end = start + found + 1
                break
            end = start
        if end != file.seek(0, os.SEEK_END):
            file.truncate(end)


def append(path: Path, record: Json) -> None:
    line = json.dumps(record, separators=(",", ":")).encode() + b"\n"
    try:
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(line)
    except OSError:
        if path.is_file():
            repair(path)  # A full disk takes part of a line.
        raise
