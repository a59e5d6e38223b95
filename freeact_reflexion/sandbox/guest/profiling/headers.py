"""Finds a table's header: below titles, with blank cells, of several rows, or missing."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from .cells import form_of, is_missing, usual_kind
from .grids import Line

SAMPLE_ROWS = 300
COMPARED_ROWS = 30


def find_header(lines: list[Line]) -> tuple[int, int]:
    """Where the header starts and where the rows start, which is the same place if there is no header."""
    top = lines[:SAMPLE_ROWS]
    widths = Counter(len(line.filled) for line in top if len(line.filled) > 1 and not is_comment(line))
    usual = max(widths, key=lambda width: (width * widths[width], width), default=1)
    row = next((n for n, line in enumerate(top) if len(line.filled) >= usual and not is_comment(line)), 0)
    row = 0 if row > max(10, 3 * (len(top) - row)) else row  # One column, with a remark beside it.
    # Notes, or pairs such as "Account, 1234", may stand above the header and be as wide.
    is_titles = are_titles(top[row]) and not str(top[row].values[0]).endswith(":")
    wide = max(2, len(set(top[row].values)) + is_titles)
    later = (n for n in range(row + 1, min(row + 12, len(top))) if len(set(top[n].values)) >= wide)
    row = next((n for n in later if len(top[n].filled) >= usual and is_clear_header(top, n)), row)
    while heads(top, row) is False:
        # A header with blank cells is narrower than its rows, and a heading may stand between them.
        above = [n for n in range(max(0, row - 3), row) if 2 * len(top[n].filled) >= usual and not is_comment(top[n])]
        if not above or top[above[-1]].filled[-1] <= top[row].filled[0]:
            return row, row
        if not heads(top, above[-1]) and top[above[-1]].number + 1 < top[row].number:
            return row, row
        row = above[-1]
    start = row - bool(row and _are_two_rows(top[row - 1], top[row]))
    while row + 2 < len(top) and row - start < 2 and is_clear_header(top, row + 1):
        is_whole = len(set(top[row].values)) == len({*top[row].filled, *top[row + 1].filled})
        if is_whole or not _are_two_rows(top[row], top[row + 1]):
            break
        row += 1
    return start, row + 1


def heads(lines: list[Line], row: int) -> bool | None:
    """Whether a row is unlike those below, as a header is. Where all is text, there may be no telling."""
    line, below = lines[row], lines[row + 1 : row + 1 + COMPARED_ROWS]
    others = [other for other in below if other.cells != line.cells]
    below = others if 2 * len(others) >= len(below) else below
    unlike, recurs = {}, False
    for place in (place for place in line.filled if not is_missing(line.cells[place])):
        cell, column = line.cells[place], [other.cells[place] for other in below if place in other.filled]
        recurs |= column.count(cell) > 1
        if (kind := usual_kind(column)) in ("number", "date"):
            is_period = _is_year(cell) and 2 * sum(map(_is_year, column)) <= len(column)
            unlike[place] = (form_of(cell).kind != kind or is_period) and cell not in column
    if below and _counts_up(line) and not _counts_up(below[0]):
        return True
    if unlike:
        return 2 * sum(unlike.values()) >= len(unlike) or unlike.get(0, False) > _is_year(line.cells[0])
    return False if recurs or not (below or are_titles(line)) else None


def is_clear_header(lines: list[Line], row: int) -> bool:
    """A row of different words above numbers or dates. One that says "absent, absent" is data."""
    words = lines[row].values
    is_varied = len(set(words[1:])) > 1 or len(words) <= 2
    return are_titles(lines[row]) and is_varied and not any(map(is_missing, words)) and bool(heads(lines, row))


def are_titles(line: Line) -> bool:
    return all((isinstance(cell, str) and form_of(cell).kind == "text") or _is_year(cell) for cell in line.values)


def is_comment(line: Line) -> bool:
    return bool(re.match(r"#+(\s|$)|sep=", str(line.cells[0]))) and line.cells[0] != "#"


def titles_in(header: list[Line], width: int) -> list[str]:
    """A title of an upper row spans the columns up to the next one."""
    *above, titles = ([str(line.cells[n]) if n in line.filled else "" for n in range(width)] for line in header)
    for upper in reversed(above):
        group = ""
        for place, title in enumerate(map(str.strip, titles[:])):
            group = upper[place].strip() or (group if title else "")
            titles[place] = f"{group} {title}".strip() if group != title else title
            group = group if title and title != group else ""
    return titles


def _are_two_rows(upper: Line, lower: Line) -> bool:
    """Whether the lower row could not name the columns alone, or the upper one groups some of them."""
    places = {*upper.filled, *lower.filled}
    if upper.number + 1 != lower.number or is_comment(upper) or upper.filled[-1] <= min(places):
        return False
    is_whole = len(set(lower.values)) == len(places)
    groups = upper.filled[0] > lower.filled[0] and len(upper.filled) > 1
    has_periods = all(form_of(cell).kind != "number" or _is_year(cell) for cell in upper.values)
    repeats = len(set(lower.values)) < len(lower.filled)
    return (are_titles(upper) or (has_periods and repeats)) and (groups or not is_whole)


def _is_year(cell: Any) -> bool:
    return bool(re.fullmatch(r"\s*(19\d|20[0-5])\d\s*", str(cell)))


def _counts_up(line: Line) -> bool:
    """As titles do that number the columns, or the months."""
    numbers = [int(text) for cell in line.values if re.fullmatch(r"[0-9]{1,4}", text := str(cell).strip())]
    is_run = len(numbers) > 2 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return is_run and len(numbers) + 2 >= len(line.filled) and (numbers[0] == 0 or len(numbers) > 4)
