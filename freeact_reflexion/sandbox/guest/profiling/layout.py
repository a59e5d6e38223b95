"""Finds the tables among rows as people save them, and sets aside the rows that are no data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from .cells import form_of, is_missing, usual_kind
from .grids import Grid, Line, Row, line_of
from .headers import COMPARED_ROWS, SAMPLE_ROWS, find_header, heads, is_clear_header, is_comment, titles_in

MAX_NOTES = 50
_NOTE = re.compile(r"\s*([*†#]|```|[(\[]\w[)\]]|(sources?|notes?|quelle)\b|.*[:©]|.* .*\.$|(\S+ ){4})", re.IGNORECASE)


def tables_in(name: str, rows: Sequence[Row], typed: bool, header_row: int | None = None) -> list[Grid]:
    """The main table comes first. A `header_row` overrules the guess, and 0 says that there is none."""
    lines = [line for number, row in enumerate(rows, 1) if (line := line_of(number, row)).filled]
    if not lines:
        return [Grid(name, [], [], typed)]
    below = [line for line in lines if line.number >= (header_row or 0)]
    if header_row and (not below or below[0].number != header_row):
        raise ValueError(f"row {header_row} is empty, so it cannot be the header")
    parts = [side for part in _stacked(below) for side in _side_by_side(part)]
    known = None if header_row is None else (0, int(header_row > 0))
    grids = [_grid(name, part, typed, None if n else known) for n, part in enumerate(parts)]
    if header_row is None:
        grids = [grid for grid in grids if _has_two_columns(grid)] or grids[-1:]
        sizes = [len(grid.rows) * len(grid.header) for grid in grids]
        main = max(range(len(grids)), key=lambda n: (5 * sizes[n] > max(sizes), _is_proper(grids[n])))
        grids.insert(0, grids.pop(main))
    taken = {number for grid in grids for number in (*(grid.header_rows or ()), *grid.numbers)}
    taken.update(line.number for grid in grids for found in grid.aside.values() for line in found)
    if titles := [line for line in lines if line.number not in taken]:
        grids[0].aside = {"outside the table": titles, **grids[0].aside}
    for place, grid in enumerate(grids):
        own = [*(grid.header_rows or ()), *grid.numbers] or [0]
        grid.place, grid.rows_above = place, sum(line.number < own[0] for line in lines)
        grid.rows_below = sum(line.number > own[-1] for line in lines)
    return grids


def _has_two_columns(grid: Grid) -> bool:
    """Unlike titles that are padded with separators."""
    lines = (line_of(0, cells) for cells in (grid.header, *grid.rows[:SAMPLE_ROWS]))
    return bool(grid.rows) and len({place for line in lines for place in line.filled}) > 1


def _is_proper(grid: Grid) -> bool:
    """Unlike a few pairs such as "Account, 1234" above the table."""
    has_values = any(form_of(cell).kind != "text" for row in grid.rows[:COMPARED_ROWS] for cell in row)
    are_pairs = len(grid.header) == 2 and (grid.may_lack_header or ":" in grid.header[0])
    return len(grid.rows) > 15 or (bool(grid.header_rows) and has_values and not are_pairs)


def _stacked(lines: list[Line]) -> Iterator[list[Line]]:
    """A table starts with a new header, after a blank row or a title."""
    start, seen = 0, list[Row]()
    for row, line in enumerate(lines):
        is_apart = not row or lines[row - 1].number + 1 < line.number or len(lines[row - 1].filled) == 1
        if is_apart and len(line.filled) > 1 and line.values not in seen:
            block = [other for n, other in enumerate(lines[row : row + 10]) if other.number == line.number + n]
            above = [line, *lines[max(start + 1, row - 10) : row]]
            is_other_shape = len(block) > 1 and line.filled == block[1].filled != lines[start].filled
            if is_clear_header(block, 0) or (is_other_shape and is_clear_header(above, 0)):
                if row:
                    yield lines[start:row]
                start, seen = row, [line.values]
    yield lines[start:]


def _side_by_side(lines: list[Line]) -> list[list[Line]]:
    """After a blank column, labels with numbers of their own are another table. Numbers alone continue this one."""
    top = [line for line in lines[:SAMPLE_ROWS] if len(line.filled) > 1]
    used = sorted({place for line in top for place in line.filled})
    for start in (place for place in used[2:-1] if place - 1 not in used):
        kinds = [usual_kind(line.cells[n] for line in top[1:] if n in line.filled) for n in used if n >= start]
        if kinds[0] != "number" and "number" in kinds and any(heads([line, *top], 0) for line in top[:3]):
            left = [line_of(line.number, line.cells[:start]) for line in lines]
            right = [line_of(line.number, [None] * start + list(line.cells[start:])) for line in lines]
            return [[line for line in left if line.filled], *_side_by_side([line for line in right if line.filled])]
    return [lines]


def _grid(name: str, lines: list[Line], typed: bool, known: tuple[int, int] | None) -> Grid:
    start, end = known or find_header(lines)
    header, body = lines[start:end], lines[end:]
    # A sheet has no separator that could go astray, so a cell beyond its header is a column with no title.
    width = max(len(line.cells) if header and not typed else line.filled[-1] + 1 for line in header or body)
    width = max([width, *(line.filled[-1] + 1 for line in body if typed)])
    titles = titles_in(header, width) if header else [""] * width
    grid = Grid(name, titles, [], typed, header_rows=[line.number for line in header])
    grid.may_lack_header = len(header) == 1 and not known and (heads(lines, start) is None or _has_numbers(header[0]))
    if header and len(body) > 1 and _is_units(body, header[0].filled[0]):
        grid.aside["units"] = [body.pop(0)]
    set_rows(grid, header, body)
    return grid


def set_rows(grid: Grid, header: list[Line], body: list[Line]) -> None:
    """Give the grid those lines that are data."""
    titles, reasons = [[str(cell).strip() for cell in line.values] for line in header], {}
    starts = {row[0] for row in titles}
    for row, line in enumerate(body):
        first = str(line.cells[line.filled[0]]).strip()
        if first in starts and [str(cell).strip() for cell in line.values] in titles:
            reasons[row] = "repeats of the header"
            while (row := row - 1) > 0 and len(body[row].filled) == 1 < len(titles[0]) - 1:
                reasons[row] = "notes"
        elif first[0] == "#" and len(line.filled) < len(grid.header) and (is_comment(line) or len(line.cells) == 1):
            reasons[row] = "notes"
    top = body[: min(COMPARED_ROWS, max(1, len(body) - 1))]
    kinds = [usual_kind(line.cells[n] for line in top if n in line.filled) for n in range(len(grid.header))]
    usual = max((len(line.filled) for line in top), default=0)
    ending = range(len(body) - 1, max(0, len(body) - 1 - MAX_NOTES) if usual > 1 else len(body), -1)
    notes: list[int] = []
    for row in reversed(list(takewhile(lambda row: not _has_numbers(body[row]), ending))):
        is_apart = not grid.is_sample and body[row - 1].number + 1 < body[row].number
        if _is_note(body[row], kinds, usual, is_apart or row - 1 in notes):
            notes.append(row)
        elif len(body[row].filled) > 1:
            notes.clear()
    reasons = dict.fromkeys(notes, "notes") | reasons
    for row, reason in sorted(reasons.items()):
        grid.aside.setdefault(reason, []).append(body[row])
    kept = [line for row, line in enumerate(body) if row not in reasons]
    grid.rows, grid.numbers = [line.cells for line in kept], [line.number for line in kept]


def _is_note(line: Line, kinds: list[str], usual: int, is_apart: bool) -> bool:
    """Of a row near the end that holds only text. A name with nothing beside it is data."""
    words = [place for place in line.filled if place < len(kinds) and not is_missing(line.cells[place])]
    misplaced = [place for place in words if kinds[place] in ("number", "date")]
    first = next((place for place, kind in enumerate(kinds) if kind != "empty"), 0)
    text = str(line.values[0])
    if len(line.filled) == 1:
        is_unpadded = len(line.cells) == 1 and " " in text.strip()
        return bool(is_apart or is_unpadded or misplaced or (line.filled[0] <= first and _NOTE.match(text)))
    is_sparse = (2 * len(line.filled) < usual and len(line.filled) <= 3) or first in misplaced
    return bool((misplaced or len(line.cells) > len(kinds)) and (is_apart or is_sparse or text.endswith(":")))


def _has_numbers(line: Line) -> bool:
    return any(form_of(cell).kind != "text" for cell in line.values)


def _is_units(body: list[Line], first: int) -> bool:
    """Short words above numbers, with nothing in the first column unless they are in brackets."""
    line = body[0]
    pattern = r"\s*[(\[].{1,12}[)\]]\s*" if first in line.filled else r"\D{1,10}\d?"
    words = line.values[first in line.filled :]
    return bool(
        words and all(re.fullmatch(pattern, str(w)) for w in words) and not _has_numbers(line) and heads(body, 0)
    )
