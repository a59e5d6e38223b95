"""Reads a file of records as people save it: JSON Lines, JSON, or a table with a header."""

import csv
import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ..common.text import decoded
from ..errors import InputError
from . import trust

MAX_BYTES = 200 * 2**20

Rows = Iterator[tuple[int, dict[str, Any]]]


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(trust.resolve(path), "rb") as file:
            content = b"".join(islice(iter(partial(file.read, 2**20), b""), (limit >> 20) + 1))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    if len(content) > limit:
        raise InputError(f"{path} is over {limit >> 20} MB.")
    return decoded(content)


def read_rows(path: Path, *names: str) -> Rows:
    """Each record with its line number and lower-case keys. A table's header has one of `names`.

    A bare line or JSON value becomes a record with the first of them.
    """
    text = read_text(path)
    if "\0" in text:
        raise InputError(f"{path} is not text. Save it as CSV or JSON Lines.")
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind in (".csv", ".tsv"):
        return _table(text, path, names)
    if kind in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith(('{"', "[{")):
        return _json_lines(text, path, names[0])
    return ((number, {names[0]: line}) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def _json_lines(text: str, path: Path, name: str) -> Rows:
    """Values may be spread over lines, or stand in one array."""
    decoder, position, line = json.JSONDecoder(), 0, 1
    while (start := _after_space(text, position)) < len(text):
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"Line {getattr(error, 'lineno', line)} of {path} is not JSON.") from None
        for row in value if isinstance(value, list) else [value]:
            yield line, {k.strip().lower(): v for k, v in row.items()} if isinstance(row, dict) else {name: row}
        line += text.count("\n", start, position)


def _after_space(text: str, position: int) -> int:
    while position < len(text) and text[position].isspace():
        position += 1
    return position


def _table(text: str, path: Path, names: Sequence[str]) -> Rows:
    csv.field_size_limit(MAX_BYTES)
    lines = io.StringIO(text).readlines()
    for separator in ("\t", ";", "|", ","):
        parse = partial(csv.reader, delimiter=separator, skipinitialspace=True)
        for number in islice((n for n, line in enumerate(lines) if line.strip(f"{separator} \n")), 20):
            header = [cell.strip().lower() for cell in next(parse(lines[number : number + 20]))]
            if set(names) & set(header) and (len(header) > 1 or separator == ","):
                return _records(header, _filled(lines, number, parse, path), separator, path)
    raise InputError(f"{path} has no column named {names[0]}.")


def _filled(lines: list[str], first: int, parse: Callable[..., Any], path: Path) -> Iterator[tuple[int, list[str]]]:
    """The rows from a line on. A stray quote is let pass, unless it swallows the end of its line."""
    reader, start = parse(lines[first:]), first
    for row in reader:
        end = first + reader.line_num
        if any("\n" in cell for cell in row):
            try:
                next(parse(lines[start:end], strict=True))
            except csv.Error:
                raise InputError(f"The quote that opens in line {start + 1} of {path} is not closed.") from None
        if any(map(str.strip, row)):
            yield end, row
        start = end


def _records(header: list[str], rows: Iterator[tuple[int, list[str]]], separator: str, path: Path) -> Rows:
    for line, row in rows:
        if any(map(str.strip, row[len(header) :])):
            raise InputError(
                f"Line {line} of {path} has more cells than its header. Quote text that holds {separator!r}."
            )
        if [cell.strip().lower() for cell in row] != header:
            yield line, dict(zip(header, row, strict=False))
