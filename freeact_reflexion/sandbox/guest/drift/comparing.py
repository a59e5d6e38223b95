"""Compares an input's profile with those of a skill's stored cases. It reads no file.

An input is a dict: its `name`, its `profile`, the `function` that read it, the `parameter` that led to it, if any,
and whether that was the input itself, which is `direct`, or a folder or a pattern. A case is a list of inputs.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..profiling.columns import MAX_LABELS, Json
from ..profiling.decoding import is_guess
from .code_use import CodeUse
from .labels import listed, worth_keeping
from .matching import columns_of, in_its_place, matched_tables, overlap
from .table_changes import Background, table_changes, used_columns, words_for

_KINDS = {"text": "a table", "json": "JSON", "workbook": "a workbook", "database": "a database", "other": "no table"}
_PARTS = {"workbook": "sheet", "database": "table", "json": "list"}


@dataclass
class Comparison:
    """Sentences on what has changed, and on what could not be checked."""

    drift: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


def compare(now: Json, cases: list[list[Json]], use: CodeUse) -> Comparison:
    """An input passes if it is like any that the skill has read in its place. Otherwise the nearest one is named."""
    name, profile = now["name"], now["profile"]
    if profile["kind"] == "unreadable":
        return Comparison(unchecked=[f"{name} was not checked, since it could not be read: {profile['problem']}."])
    candidates = in_its_place(now, cases, use)
    if not candidates:
        return Comparison(unchecked=[f"{name} was not checked, since the skill's profile has no such input."])
    if any(profile.get("digest", "") == then["profile"].get("digest") for then, _ in candidates):
        return Comparison()
    candidates = [(then, case) for then, case in candidates if then["profile"]["tables"]]
    if not candidates:
        return Comparison(unchecked=[f"{name} was not checked, since the skill's profile has no table for it."])
    labels: dict[str, set[str]] = {}
    for then in (then for case in cases for then in case if then["parameter"] == candidates[0][0]["parameter"]):
        for column in columns_of(then["profile"]):
            labels.setdefault(column["name"], set()).update(column.get("labels", ()))
    background = Background(use, [], labels)
    background = replace(background, totals_tell=_do_totals_tell([then for then, _ in candidates], background))
    outcomes = []
    for then, case in candidates:
        tables = [table for other in case for table in other["profile"]["tables"]]
        sentences = list(_file_changes(name, then["profile"], profile, replace(background, others=tables)))
        outcomes.append((overlap(then["profile"], profile), sentences))
        if outcomes[-1] == (1, []):
            break
    shared, sentences = max(outcomes, key=lambda pair: (pair[0] > 0, not pair[1], pair[0], -len(pair[1])))
    if not (sentences or shared):
        return Comparison(unchecked=[f"{name} was not checked, since it has none of the columns that the skill met."])
    if profile["partial"] or any(table["partial"] for table in profile["tables"]):
        return Comparison(sentences, [f"{name} has too many rows, columns or tables, and was checked only in part."])
    if missing := _tested_without_labels(profile, [then["profile"] for then, _ in candidates], use):
        advice = "The profile has none. After an edit, `skills confirm` adds them."
        return Comparison(sentences, [f"In {name}, the labels of {listed(missing)} were not checked. {advice}"])
    return Comparison(sentences)


def _tested_without_labels(now: Json, stored: list[Json], use: CodeUse) -> list[str]:
    """The columns with few values that the code has come to test since it was profiled."""
    old = [column for then in stored for column in columns_of(then)]
    lacking = {column["name"] for column in old if column["type"] == "text" and column["distinct"] <= MAX_LABELS}
    lacking -= {column["name"] for column in old if "labels" in column}
    return [
        column["name"]
        for table in now["tables"]
        for column in table["columns"]
        if column["name"] in lacking and column["type"] == "text"
        if (words := words_for(column, table)) & use.tested and worth_keeping(column, words, use)
    ]


def for_keeping(profile: Json, use: CodeUse) -> Json:
    """The profile without the values that no comparison needs."""

    def trimmed(column: Json, table: Json) -> Json:
        keeps = "labels" in column and worth_keeping(column, words_for(column, table), use)
        return {key: value for key, value in column.items() if key != "others" and (keeps or key != "labels")}

    tables = [{**table, "columns": [trimmed(c, table) for c in table["columns"]]} for table in profile["tables"]]
    return {**profile, "tables": tables}


def _do_totals_tell(stored: list[Json], background: Background) -> bool:
    """Whether the inputs with a total row have the same columns as those without, and differ in some other way."""
    kinds = {any(table["totals"] for table in then["profile"]["tables"]): then["profile"] for then in stored}
    if len(kinds) < 2 or overlap(kinds[False], kinds[True]) < 1:
        return False
    return any(_file_changes("", kinds[False], kinds[True], background))


def _file_changes(name: str, then: Json, now: Json, background: Background) -> Iterator[str]:
    use, kinds = background.use, {then["kind"], now["kind"]}
    if now["kind"] == "other" or (len(kinds) > 1 and kinds != {"text", "workbook"} and "database" in kinds):
        yield f"{name} was {_KINDS.get(then['kind'], 'a table')}, and now is {_KINDS.get(now['kind'], 'a table')}."
        return
    if kinds == {"text"}:
        yield from (f"In {name}, {clause}." for clause in _text_changes(then, now, use))
    part = _PARTS.get(now["kind"], "table")
    for olds, new in matched_tables(then, now, use):
        if new is None:
            there = listed(table["name"] for table in now["tables"] if table["name"]) or "none"
            yield f"In {name}, the {part} {olds[0]['name']!r} is gone, and now there is {there}."
            continue
        where = f"the {part} {new['name']!r} of {name}" if new["name"] else name
        changes = []
        for old in olds:
            others = [table for table in background.others if table is not old]
            changes.append(list(table_changes(old, new, now["kind"], replace(background, others=others))))
        yield from (f"In {where}, {clause}." for clause in min(changes, key=len))


def _text_changes(then: Json, now: Json, use: CodeUse) -> Iterator[str]:
    old, new = then["separator"], now["separator"]
    if old and new and old != new and not (use.any_separator or new in use.separators):
        yield f"the separator was {old!r}, and now is {new!r}"
    old, new = then["encoding"], now["encoding"]
    if is_guess(old) and is_guess(new):
        return  # Two guesses at a code page may differ where the files do not.
    if new in (old, "ascii") or use.any_layout or new in {text.lower() for text in use.literals}:
        return
    if new == "utf-8-sig" and old in ("ascii", "utf-8"):
        table = then["tables"][0]
        if "DictReader" in use.calls and any(
            column in used_columns(table, "text", use) for column in table["columns"][:1]
        ):
            yield "there was no byte order mark, and now there is one, which becomes part of the first column's name"
    elif (old, new) not in (("ascii", "utf-8"), ("utf-8-sig", "utf-8")):
        may_cope = old == "ascii" and not new.startswith("utf-") and use.calls & {"encoding", "errors"}
        if not may_cope:
            yield f"the encoding was {old}, and now is {new}"
