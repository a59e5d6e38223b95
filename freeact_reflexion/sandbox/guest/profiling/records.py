"""Lays JSON out as tables: one for each list, named by the keys that lead to it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from .cells import as_cell
from .grids import MAX_COLUMNS, MAX_ROWS, Grid, Row
from .layout import tables_in

MAX_DEPTH = 6


def grids_in(data: Any) -> list[Grid]:
    """A nested key is a column such as `customer.name`. The values outside any list make a table of one row."""
    grids: list[Grid] = []
    _collect("", _items(data) or ([] if isinstance(data, list) else [data]), grids, MAX_DEPTH)
    return grids


def record_lists(value: Any, path: str = "", depth: int = MAX_DEPTH) -> Iterator[tuple[str, list[Any]]]:
    """The outermost collections of objects, with the code that leads to each."""
    if (items := _items(value)) and isinstance(items[0], dict):
        yield path + ".values()" * isinstance(value, dict), items
    elif isinstance(value, dict) and depth:
        for key, item in islice(value.items(), 20):
            yield from record_lists(item, f"{path}[{key!r}]", depth - 1)


def is_keyed(value: dict[str, Any]) -> bool:
    """It maps ids to records, most of which have the same fields."""
    sample = list(islice(value.values(), 300))
    if len(sample) < 3 or not all(isinstance(record, dict) and record for record in sample):
        return False
    return 2 * Counter(map(frozenset, sample)).most_common(1)[0][1] > len(sample)


def grid_of_records(records: list[Any]) -> Grid:
    """One table of all the records, in which a list stays a cell."""
    flat = [_flat(item, "", None, MAX_DEPTH) if isinstance(item, dict) else {"value": item} for item in records]
    header = list(dict.fromkeys(key for record in flat for key in record))
    return Grid("", header, [[record.get(key) for key in header] for record in flat], typed=True)


def _items(value: Any) -> list[Any] | None:
    if isinstance(value, dict) and is_keyed(value):
        return list(value.values())
    return list(value) if isinstance(value, (list, tuple)) else None


def _collect(name: str, items: list[Any], grids: list[Grid], depth: int) -> None:
    partial, items = len(items) > MAX_ROWS, items[-MAX_ROWS:]
    if items and all(isinstance(item, (list, tuple)) for item in items):
        grids.append(tables_in(name, [[as_cell(value) for value in item] for item in items], typed=True)[0])
        grids[-1].partial = partial
        return
    lists: dict[str, list[Any]] = {}
    flat = [_flat(item, "", lists, depth) if isinstance(item, dict) else {"value": as_cell(item)} for item in items]
    header = list(dict.fromkeys(key for record in flat for key in record))[: MAX_COLUMNS + 1]
    rows: list[Row] = [[record.get(key) for key in header] for record in flat]
    if header or not lists:
        grids.append(Grid(name, header, rows, typed=True, partial=partial))
    for key, inner in lists.items():
        _collect(f"{name}.{key}" if name else key, inner, grids, depth - 1)


def _flat(record: dict[Any, Any], prefix: str, lists: dict[str, list[Any]] | None, depth: int) -> dict[str, Any]:
    """Its lists are added to `lists`, if that is given."""
    cells = {}
    for key, value in record.items():
        if depth > 0 and lists is not None and (items := _items(value)) is not None:
            lists.setdefault(f"{prefix}{key}", []).extend(items)
        elif depth > 0 and isinstance(value, dict):
            cells.update(_flat(value, f"{prefix}{key}.", lists, depth - 1))
        else:
            cells[f"{prefix}{key}"] = value
    return cells
