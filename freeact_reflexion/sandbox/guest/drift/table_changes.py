"""Compares one table with what it was, as far as the code depends on it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ..profiling.columns import Json
from .code_use import CodeUse, folded
from .keys import labels_looked_up, repeats
from .labels import label_changes, listed
from .values import value_changes

_HEADER_WORDS = {"columns", "fieldnames", "header", "headers", "k", "key", "c", "col", "column", "h"}


@dataclass(frozen=True)
class Background:
    """`others` are the other tables of the same case. `labels` are each column's in all of the skill's cases.

    With `totals_tell`, the code may tell two kinds of input apart by their total row, so it is never harmless.
    """

    use: CodeUse
    others: list[Json]
    labels: dict[str, set[str]]
    totals_tell: bool = False


def words_for(column: Json, table: Json) -> set[str]:
    """What the code may call a column: its name, the last part of that, or its position."""
    return {folded(column["name"]), folded(column["name"].rpartition(".")[2]), f"#{table['columns'].index(column)}"}


def goes_by_place(table: Json, kind: str, use: CodeUse) -> bool:
    """Whether the code takes this table's cells by their position, and not by the header."""
    if kind in ("json", "database"):
        return False
    names = [column["name"] for column in table["columns"]]
    by_header = (use.finds_header and any(map(use.mentions, names))) or not use.compared.isdisjoint(names)
    return use.by_place or not table["has_header"] or (use.reads_plain_rows and kind != "frame" and not by_header)


def used_columns(table: Json, kind: str, use: CodeUse) -> list[Json]:
    """Those that the code would miss."""
    columns: list[Json] = table["columns"]
    by_place = goes_by_place(table, kind, use)
    if by_place and (use.unpacks_rows or not use.places):
        return columns
    places = {place % len(columns) for place in use.places if by_place and -len(columns) <= place < len(columns)}
    return [
        column
        for place, (column, earlier) in enumerate(_with_namesakes(columns))
        # pandas calls the second 'amount' of a header 'amount.1'.
        if place in places
        or use.mentions(column["name"])
        or (earlier and folded(f"{column['name']}.{earlier}") in use.names)
    ]


def _with_namesakes(columns: list[Json]) -> Iterator[tuple[Json, int]]:
    """Each column, and how many before it have the same name."""
    seen: Counter[str] = Counter()
    for column in columns:
        yield column, seen[column["name"]]
        seen[column["name"]] += 1


def _bears_on_result(column: Json, required: list[Json], use: CodeUse) -> bool:
    """Code that names no column works on whichever there are, and so does a sum that names no numbers."""
    if column in required or use.all_columns or not required:
        return True
    sums_unnamed = use.all_numbers or (use.computes and all(other["type"] != "number" for other in required))
    return sums_unnamed and column["type"] == "number"


def table_changes(then: Json, now: Json, kind: str, background: Background) -> Iterator[str]:
    """Each change is a clause such as "the column 'a' held numbers, and now holds text"."""
    use = background.use
    if then["rows"] and not now["rows"]:
        yield f"there were {then['sampled_from'] or then['rows']:,} rows, and now there are none"
        return
    yield from _rows_that_are_no_data(then, now, background)
    by_place, required = goes_by_place(then, kind, use), used_columns(then, kind, use)
    present = {(column["name"], earlier): column for column, earlier in _with_namesakes(now["columns"])}
    loosely = by_place or kind == "database"
    pairs = [
        (old, new)
        for old, earlier in _with_namesakes(then["columns"])
        if (new := _counterpart(old["name"], earlier, present, loosely, use))
    ]
    matched = {id(column) for pair in pairs for column in pair}
    added = [new["name"] for new in now["columns"] if id(new) not in matched]
    is_optional = (lambda column: 2 * column["filled"] <= then["rows"]) if kind == "json" else (lambda column: False)
    if gone := [old["name"] for old in required if id(old) not in matched and not is_optional(old)]:
        subject = f"the column {gone[0]!r} is" if len(gone) == 1 else f"the columns {listed(gone)} are"
        yield f"{subject} gone, and {f'there is now {listed(added)}' if added else 'none is new'}"
    if "DictReader" in use.calls and (again := [old["name"] for old in required if old["name"] in added]):
        yield f"there is now another column named {again[0]!r}, and only the last of that name is read"
    for old, new in (pair for pair in pairs if _bears_on_result(pair[0], required, use)):
        before, after = then["columns"].index(old), now["columns"].index(new)
        if by_place and before != after and old in required:
            yield f"the column {old['name']!r} was number {before + 1}, and now is number {after + 1}"
        clauses = list(value_changes(old, new, (then["rows"], now["rows"]), use))
        if old["type"] == new["type"] and not clauses:
            elsewhere = background.labels.get(old["name"], set())
            looked_up = labels_looked_up(old, then, use, background.others)
            clauses += label_changes(old, new, words_for(old, then), use, elsewhere, looked_up)
        yield from (f"the column {old['name']!r} {clause}" for clause in clauses)
    yield from repeats(then, now, pairs, use, background.others)


def _counterpart(
    name: str, earlier: int, present: dict[tuple[str, int], Json], loosely: bool, use: CodeUse
) -> Json | None:
    any_case = loosely or use.any_case & _HEADER_WORDS
    any_spaces = loosely or use.any_layout or use.stripped & _HEADER_WORDS

    def as_the_code_sees(title: str) -> str:
        title = title.strip() if any_spaces else title
        return title.casefold() if any_case else title

    wanted = as_the_code_sees(name), earlier
    alike = (column for (title, count), column in present.items() if (as_the_code_sees(title), count) == wanted)
    return present.get((name, earlier)) or next(alike, None)


def _rows_that_are_no_data(then: Json, now: Json, background: Background) -> Iterator[str]:
    use = background.use

    def totals(table: Json) -> str:
        count = "a total row" if table["totals"] == 1 else f"{table['totals']} total rows"
        return f"{count} ({listed(table['total_labels']) or 'its numbers are the sums of the other rows'})"

    def is_filtered(table: Json) -> bool:
        """Whether the code tests for these rows by their label."""
        compared = {text.casefold() for text in use.compared} if use.any_case else use.compared
        labels = [label.casefold() if use.any_case else label for label in table["total_labels"]]
        return bool(labels) and compared.issuperset(labels) and not background.totals_tell

    if now["totals"] and not is_filtered(now):
        if not then["totals"]:
            yield f"there was no total row, and now there {'is' if now['totals'] == 1 else 'are'} {totals(now)}"
        elif then["totals"] == 1 and (now["totals"] > 1 or is_filtered(then)):
            yield f"there was {totals(then)}, and now there {'is' if now['totals'] == 1 else 'are'} {totals(now)}"
    elif then["totals"] and not (now["totals"] or is_filtered(then) or (use.any_layout and not background.totals_tell)):
        yield f"there {'was' if then['totals'] == 1 else 'were'} {totals(then)}, and now there is none"
    if use.any_layout:
        return
    if then["rows_above"] != now["rows_above"]:
        yield f"the header was in filled row {then['rows_above'] + 1}, and now is in row {now['rows_above'] + 1}"
    if now["rows_between"] and then.get("rows_between", 0) == 0:
        yield f"{now['rows_between']} of the rows below the header are now no data, such as a note or the header again"
    if then["notes_below"] != now["notes_below"]:
        yield f"the number of notes below the rows was {then['notes_below']}, and now is {now['notes_below']}"
