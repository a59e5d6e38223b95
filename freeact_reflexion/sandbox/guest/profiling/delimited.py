"""Splits delimited text into rows."""

from __future__ import annotations

import contextlib
import csv
import io
import re
from collections import Counter
from typing import Any

from .cells import form_of

SAMPLE_BYTES = 256 * 2**10
SNIFFED_LINES = 100
# Where two fit, the earlier wins: a comma is the likeliest to stand inside cells.
SEPARATORS = "\t;|,"
NO_SEPARATOR = "\x1f"

_QUOTED = re.compile(r'(?<![^\s;|,"])"(?:\\"(?![\r\n\t;|,])|[^"])*"')
_LOG_LINE = re.compile(r"\S+ \d\d:\d\d:\d\d,\d{3}\]? ")


def separator_of(text: str) -> str:
    """It is empty for a single column. `csv.Sniffer` sees no quoted text, which misleads it and can make it slow."""
    bare = re.sub("['\"]", "", _QUOTED.sub("q", text[:SAMPLE_BYTES]))
    lines = [line for line in re.split(r"[\r\n]+", bare) if line.strip() and not line.startswith("# ")][:SNIFFED_LINES]
    split = [line for line in lines if any(separator in line for separator in SEPARATORS)]
    # Among titles, notes and short rows it finds none, and is asked about each pair of lines.
    votes = _sniffed([split]) or _sniffed([split[n : n + 2] for n in range(len(split))])
    if not votes or _LOG_LINE.match(lines[0]):
        return " " if _is_aligned([line.split() for line in lines]) else ""
    separator = votes.most_common(1)[0][0]
    holding = [line for line in lines if separator in line]
    are_numbers = separator == "," and all(form_of(line).kind == "number" for line in holding)
    are_few = len(holding) == 1 or 2 * len(holding) < len(lines) - lines.index(holding[0])
    return "" if separator not in lines[0] and (are_numbers or are_few) else separator


def _sniffed(samples: list[list[str]]) -> Counter[str]:
    sniffer, votes = csv.Sniffer(), Counter[str]()
    sniffer.preferred = list(SEPARATORS)
    for lines in samples:
        with contextlib.suppress(csv.Error):
            votes[sniffer.sniff("\n".join(lines), SEPARATORS).delimiter] += 1
    return votes


def _is_aligned(rows: list[list[str]]) -> bool:
    """Whether spaces separate words in a header, and at least one column of numbers from others that are no units."""
    if len(rows) < 3 or {len(rows[0])} != set(map(len, rows)) or not all(word[0].isalpha() for word in rows[0]):
        return False
    columns = list(zip(*rows[1:], strict=True))
    has_numbers = any(all(form_of(cell).kind == "number" for cell in column) for column in columns)
    return has_numbers and len(columns) > 1 and form_of(" ".join(rows[1])).kind == "text"


def rows_of(text: str, separator: str, is_cut: bool = False) -> tuple[list[list[str]], dict[str, Any]]:
    """The rows, and the options that pandas needs for their quotes. Text that `is_cut` may end inside a quote."""
    spaced = separator == " " or f"{separator} \0" in _QUOTED.sub("\0", text[:SAMPLE_BYTES])
    options: dict[str, Any] = {"skipinitialspace": True} if spaced and separator else {}
    dialect = {"delimiter": separator or NO_SEPARATOR, **options}
    limit = csv.field_size_limit(2**27)
    try:
        rows, flaws, unclosed = _parse(text, dialect)
        if flaws and '\\"' in text:
            escaped = _parse(re.sub(r'\\(["\\])', lambda match: '""' if match[1] == '"' else "\\", text), dialect)
            if escaped[1] < flaws:
                (rows, flaws, unclosed), options = escaped, {**options, "escapechar": "\\"}
    finally:
        csv.field_size_limit(limit)
    if unclosed and not is_cut:
        raise ValueError(f"the quote that opens in line {unclosed} is not closed")
    return rows, options


def _parse(text: str, dialect: dict[str, Any]) -> tuple[list[list[str]], int, int]:
    """Also how many rows have a misplaced quote, and the first line of one that would swallow other lines."""
    lines = io.StringIO(text, newline=None).readlines()
    reader, rows, flaws, done = csv.reader(lines, strict=True, **dialect), [], 0, 0
    while done < len(lines):
        try:
            rows.append(next(reader))
        except csv.Error:
            rows.append(next(csv.reader(lines[done : done + 1], **dialect)))
            flaws += 1
            if reader.line_num > done + 1 or rows[-1][-1].endswith("\n"):
                return rows[:-1], len(lines), done + 1
        done = reader.line_num
    return rows, flaws, 0
