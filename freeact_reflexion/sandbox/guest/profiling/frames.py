"""Makes a grid of a pandas frame. Of a large one it takes a sample, and adds the rare rows that a sample would miss."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import Any

from .cells import READ_AS_MISSING
from .columns import CODE, MAX_LABELS, profile_column
from .decoding import library
from .grids import Grid, Row, line_of
from .layout import set_rows

SAMPLED_ROWS = 10_000
SAMPLED_FOR_LOADING = 500  # Every cell is looked at later, when it is converted.
RARE_ROWS = 20


def grid_of_frame(frame: Any) -> Grid:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    return Grid("", list(map(str, frame.columns)), list(_sample(frame).values()), typed=True, frame=frame)


def sums_of(frame: Any) -> dict[int, float]:
    return {place: float(cells.sum()) for place, (_, cells) in enumerate(frame.items()) if cells.dtype.kind in "iuf"}


def read_large(data: bytes, grid: Grid, options: dict[str, Any], as_text: Callable[[str], bool] | None) -> None:
    """Extend a grid of a file's start to the whole file. The frame's index is the number of each row.

    pandas parses only the columns of plain numbers, less those that are wanted `as_text`. If that is given, a row with
    too many cells raises an error.
    """
    pandas, width = library("pandas", "A large table"), max(len(grid.header), *map(len, grid.rows))
    # Lines from all over the file, since a column's first leading zero may come late.
    spread = (
        data[start : start + 4000].split(b"\n")[1:-1][-3:] for start in range(len(data) - 4000, 0, -len(data) // 999)
    )
    lines = [line.decode(errors="replace").split(options["sep"]) for found in spread for line in found]
    seen = replace(grid, rows=[*grid.rows, *(cells for cells in lines if len(cells) == width)]).columns()
    start = [profile_column("", cells, False, options["sep"]) for cells in grid.columns()]
    marks = [column.get("decimal") for column in start]
    decimal = "," if marks.count(",") > marks.count(".") else "."
    # Where pandas keeps text in Arrow, it parses three times as fast if told so.
    usual = pandas.Series([""]).dtype
    text = pandas.ArrowDtype(library("pyarrow", "").string()) if getattr(usual, "storage", "") == "pyarrow" else str
    types: dict[int, Any] = {}
    for place, column in enumerate(start):
        is_plain = marks[place] in (decimal, "none") and not (column["units"] or len(column["styles"]) > 1)
        is_wanted = as_text and as_text(grid.header[place])
        if is_wanted or not is_plain or any(CODE.fullmatch(cell or "") for cell in seen[place]):
            types[place] = text
    types |= dict.fromkeys(range(len(start), width), text)

    def read(**more: Any) -> Any:
        missing = {place: [""] if place in types else READ_AS_MISSING for place in range(width)}
        more |= {"header": None, "names": range(width), "skiprows": grid.numbers[0] - 1, "skip_blank_lines": False}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About columns of mixed types, which are just what is looked for.
            return pandas.read_csv(io.BytesIO(data), keep_default_na=False, na_values=missing, **options, **more)

    frame = read(dtype=types, decimal=decimal, usecols=None if as_text else range(width))
    if mixed := [place for place in frame if place not in types and frame[place].dtype.kind not in "if"]:
        frame[mixed] = read(dtype=text, usecols=mixed)
    frame = frame.astype(dict.fromkeys([*types, *mixed], usual))
    frame.index += grid.numbers[0]
    grid.frame = frame = frame.dropna(how="all") if frame[0].hasnans else frame
    sample = _sample(frame, for_loading=bool(as_text))
    whole = {n for n, cells in enumerate(seen) if any(cell and cell.strip("- ").isdigit() for cell in cells)}
    rows = {
        int(frame.index[row]): [_as_written(cell, decimal, place in whole) for place, cell in enumerate(cells)]
        for row, cells in sample.items()
    }
    grid.aside = {
        what: above for what, found in grid.aside.items() if (above := [n for n in found if n[0] < min(rows)])
    }
    body = [line for number, cells in rows.items() if (line := line_of(number, cells)).filled]
    set_rows(grid, [line_of(0, grid.header)] if any(grid.header) else [], body)
    grid.rows_below = sum(number > grid.numbers[-1] for number in rows)


def _as_written(cell: Any, decimal: str, among_whole: bool) -> str:
    """pandas makes floats of whole numbers that stand beside a gap."""
    if type(cell) is float:
        is_whole = among_whole and cell.is_integer() and abs(cell) < 1e15
        return str(int(cell)) if is_whole else str(cell).replace(".", decimal)
    return "" if cell is None else str(cell)


def _sample(frame: Any, for_loading: bool = False) -> dict[int, Row]:
    count, size = len(frame), SAMPLED_FOR_LOADING if for_loading else SAMPLED_ROWS
    picked = set(range(count) if count <= SAMPLED_ROWS else (0, 1, 2, *range(count - 20, count)))
    if count > SAMPLED_ROWS:
        import numpy

        picked.update(numpy.random.default_rng(0).integers(count, size=size).tolist())
        sample = sorted(picked)
        for _, column in frame.items():
            picked.update(_rare_rows(column.reset_index(drop=True), sample, not for_loading))
    frame = frame.iloc[sorted(picked)]
    return dict(zip(sorted(picked), frame.astype(object).where(frame.notna(), None).to_numpy().tolist(), strict=True))


def _rare_rows(column: Any, sample: list[int], keys_too: bool) -> Iterator[int]:
    """The rows with a rare label, a rare gap, an extreme number, text among numbers, or a key that repeats."""
    import pandas

    known = column.iloc[sample].dropna()
    if not len(known) or not isinstance(known.iloc[0], Hashable):
        return
    distinct = known.nunique()
    if len(known) > 0.99 * len(sample):
        yield from column.index[column.isna()][:RARE_ROWS]
    if column.dtype.kind in "iuf":
        yield from (column.idxmin(), column.idxmax())
    elif column.dtype.name != "category" and pandas.to_numeric(known[:200], errors="coerce").notna().mean() > 0.5:
        odd = column[~column.astype(str).str.isdigit()].dropna()
        yield from odd.index[pandas.to_numeric(odd, errors="coerce").isna()][:RARE_ROWS]
    if distinct <= MAX_LABELS or column.dtype.name == "category":
        yield from column[~column.isin(known.unique())].drop_duplicates().index[: 2 * MAX_LABELS]
    elif keys_too and distinct > 0.99 * len(known) and column.dtype.kind != "f" and not column.is_unique:
        repeated = column[column.duplicated() & column.notna()][:RARE_ROWS]
        yield from column.index[column.isin(repeated)][: 4 * RARE_ROWS]
