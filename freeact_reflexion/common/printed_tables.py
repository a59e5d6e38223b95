"""Lays out again the tables that code has printed as text, such as data frames. Only spaces and line ends change."""

import itertools
import re
from collections.abc import Sequence
from operator import itemgetter

from rich.cells import cell_len

GAP = 2
# Stands for the second cell of a wide character.
_FILLER = "\0"
_SERIES_FOOTER = re.compile(r"((Name|Length|Freq): .*)?dtype: .*")
_RULES = "|│┆┌┬┐├┼┤╞╪╡└┴┘"


def fit_tables(text: str, width: int | None = None) -> str:
    """Line up columns that hold wide characters, and split a table that is over `width` between its columns."""
    fitted = []
    for cells, run in itertools.groupby(text.split("\n"), lambda line: len(_ruled_cells(line))):
        fit = _fit_ruled if cells else _fit_spaced
        fitted += fit(list(run), width)
    return "\n".join(fitted)


def group_columns(widths: Sequence[int], room: int, gap: int = GAP) -> list[list[int]]:
    """The columns of each part of a table. The first column names the rows, so it is repeated where it fits."""
    groups = [[0]]
    for number, width in enumerate(widths[1:], 1):
        if sum(widths[other] + gap for other in groups[-1]) + width <= room:
            groups[-1].append(number)
        else:
            groups.append([0, number] if widths[0] + gap + width <= room else [number])
    return groups


def _fit_spaced(lines: list[str], width: int | None) -> list[str]:
    for measure in (len, cell_len):  # pandas pads by characters, and others by what the screen shows.
        sizes = [-1 if _SERIES_FOOTER.fullmatch(line) else measure(line) for line in lines]
        runs = (
            [line for line, _ in run] for _, run in itertools.groupby(zip(lines, sizes, strict=True), itemgetter(1))
        )
        lines = [line for run in runs for line in _fit(run, width)]
    return lines


def _fit(lines: list[str], width: int | None) -> list[str]:
    """`lines` are of one length."""
    sizes = set(map(cell_len, lines))
    if len(lines) < 2 or (len(sizes) == 1 and (width is None or max(sizes) <= width)):
        return lines
    rows = lines if len(set(map(len, lines))) == 1 else list(map(_as_cells, lines))
    blank = "".join(" " if set(characters) == {" "} else "x" for characters in zip(*rows, strict=False))
    is_table = lines[0].startswith("  ") or len(re.findall("x  +(?=x)", blank)) > 1 or re.search("x {4,}x", blank)
    if len(set(map(len, rows))) > 1 or not is_table:
        return lines
    spans = [match.span() for match in re.finditer("x+", blank)]
    columns = [_aligned([row[start:end].replace(_FILLER, "") for row in rows]) for start, end in spans]
    # One space may lie within a value, as between a date and a time. So a table is split there only if it has to be.
    joined = columns[:1]
    for ((_, end), (start, _)), column in zip(itertools.pairwise(spans), columns[1:], strict=True):
        if start - end == 1:
            joined[-1] = list(map(" ".join, zip(joined[-1], column, strict=True)))
        else:
            joined.append(column)
    for choice in (joined, columns):
        if len(choice) > 1 and (width is None or max(cell_len(column[0]) for column in choice) <= width):
            return _in_parts(choice, width, GAP)
    return lines


def _fit_ruled(lines: list[str], width: int | None) -> list[str]:
    """`lines` have the same number of rules between their cells, as polars, duckdb and Markdown draw them."""
    rows = list(map(_ruled_cells, lines))
    columns = [list(column) for column in zip(*rows, strict=True)]
    sizes = [set(map(cell_len, column)) for column in columns]
    is_table = len(lines) > 1 and sum(any(cell[1:].strip(" ─") for cell in column) for column in columns) > 1
    is_ragged = any(len(size) > 1 for size in sizes)
    is_wide = width is not None and max(map(cell_len, lines)) > width
    if not (is_table and (is_ragged or is_wide)):
        return lines
    # A closing rule is no column, and goes with the one before it.
    if sizes[-1] == {1}:
        columns[-2:] = [list(map("".join, zip(*map(_padded, columns[-2:]), strict=True)))]
    return _in_parts(list(map(_padded, columns)), width, 0)


def _ruled_cells(line: str) -> list[str]:
    """Each with the rule before it. A line that is not of such a table has none."""
    rules = f"{_RULES}+" if re.fullmatch("[-=+|:]+", line) else _RULES
    cells = re.findall(f"[{rules}][^{rules}]*", line)
    return cells if len(cells) > 2 and line[0] in rules else []


def _in_parts(columns: list[list[str]], width: int | None, gap: int) -> list[str]:
    widths = [cell_len(column[0]) for column in columns]
    groups = group_columns(widths, width or sum(widths) + gap * len(widths), gap)
    parts = (zip(*(columns[number] for number in group), strict=True) for group in groups)
    return [line for part in parts for line in ("", *((" " * gap).join(row).rstrip() for row in part))][1:]


def _padded(cells: list[str]) -> list[str]:
    width = max(map(cell_len, cells))
    return [cell + " " * (width - cell_len(cell)) for cell in cells]


def _as_cells(line: str) -> str:
    return "".join(character + _FILLER * (cell_len(character) - 1) for character in line)


def _aligned(cells: list[str]) -> list[str]:
    width = max(map(cell_len, cells))
    is_left = not any(cell.startswith(" ") for cell in cells if cell.strip())
    padding = [" " * (width - cell_len(cell)) for cell in cells]
    return [cell + pad if is_left else pad + cell for cell, pad in zip(cells, padding, strict=True)]
