"""Notices keys and whole rows that did not repeat, and now do."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..profiling.columns import Json
from .code_use import CodeUse, folded
from .values import is_id

MIN_ROWS = 20
# Repeats are drift if, at their present rate, the old table would have held this many.
MIN_EXPECTED = 4

_ONE_FOR_EACH_ROW = re.compile(
    r"(order|invoice|transaction|txn|payment|ticket|receipt|booking|record|row)?(id|no|number)"
)


def repeats(then: Json, now: Json, pairs: list[tuple[Json, Json]], use: CodeUse, others: list[Json]) -> Iterator[str]:
    """`pairs` are the columns, then and now. `others` are the tables that the same case read besides."""
    if "drop_duplicates" in use.calls or not now["rows"]:
        return
    shrink = min(1, (then["rows"] / now["rows"]) ** 2)
    for old, new in pairs:
        extra = new["filled"] - new["distinct"]
        if not (extra and _is_unique(old, then)):
            continue
        # In a few rows an id may be unique by chance. It then goes on to repeat often, in rows that differ.
        by_chance = then["rows"] < MIN_ROWS and 3 * extra > now["rows"] and not now["repeated_rows"]
        is_row_id = _ONE_FOR_EACH_ROW.fullmatch(folded(old["name"])) and not by_chance
        may_be_key = is_id(old["name"]) or (old["type"] != "number" and use.mentions(old["name"]))
        is_unlikely = extra * shrink >= MIN_EXPECTED or (is_id(old["name"]) and old is then["columns"][0])
        was_key = then["rows"] >= MIN_ROWS and may_be_key and is_unlikely
        if is_row_id or was_key or _is_looked_up(old, then, use, others):
            rows = f"{extra:,} row{'s repeat' if extra > 1 else ' repeats'}"
            yield f"the column {old['name']!r} had a different value in each row, and now {rows} an earlier value"
            return
    old, new = then["repeated_rows"], now["repeated_rows"]
    if then["rows"] >= MIN_ROWS and new * shrink >= MIN_EXPECTED + 3 * old:
        yield f"{old:,} of {then['rows']:,} rows repeated another row, and now {new:,} of {now['rows']:,} do"


def labels_looked_up(column: Json, table: Json, use: CodeUse, others: list[Json]) -> set[str]:
    """The keys of the table in which this column's values are looked up. A join drops a row that has another."""
    is_lookup = _is_unique(column, table) and _is_looked_up(column, table, use, others)
    if is_lookup or folded(column["name"]) not in use.keys:
        return set()
    keys = (key for other in others for key in other["columns"] if _is_unique(key, other) and "labels" in key)
    own = set(column.get("labels", ()))
    return {label for key in keys if own & set(key["labels"]) for label in key["labels"]}


def _is_unique(column: Json, table: Json) -> bool:
    return bool(column["distinct"] == column["filled"] == table["rows"] > 1)


def _is_looked_up(column: Json, table: Json, use: CodeUse, others: list[Json]) -> bool:
    """Whether this is the side of a join that has one row for each key. In a small case both sides may look so."""
    name = folded(column["name"].rpartition(".")[2])
    titles = [column["name"] for column in table["columns"]]
    others = [other for other in others if [column["name"] for column in other["columns"]] != titles]
    if not use.keys & {name, f"#{table['columns'].index(column)}"} or not (others or table["rows"] >= MIN_ROWS):
        return False
    rivals = [
        _likeness_to_lookup(rival, other)
        for other in others
        for rival in other["columns"]
        if folded(rival["name"]) in use.keys and _is_unique(rival, other)
    ]
    return table["rows"] >= MIN_ROWS or all(_likeness_to_lookup(column, table) >= rival for rival in rivals)


def _likeness_to_lookup(key: Json, table: Json) -> tuple[bool, int]:
    """A lookup table starts with its key, and has few dates and amounts."""
    measures = sum(column["type"] != "text" for column in table["columns"] if column is not key)
    return table["columns"][0] is key, -measures
