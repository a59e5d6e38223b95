"""Compares the labels of a column. They matter as far as the code tests them or groups by them."""

from __future__ import annotations

import calendar
import re
from collections.abc import Iterable, Iterator

from ..profiling.columns import MAX_LABELS, Json
from .code_use import CodeUse, folded

MIN_ROWS_FOR_CODES = 20
FEW_LABELS = 5
RARE = 0.02

_NAMES = (*calendar.month_name, *calendar.month_abbr, *calendar.day_name, *calendar.day_abbr)
_PERIOD = re.compile(rf"({'|'.join(filter(None, _NAMES))}|(fy)?\d*[qhw]\d+)\d*", re.IGNORECASE)
_TIME_NAME = re.compile(r"year|month|day|week|quarter|hour|period|date|time", re.IGNORECASE)
_STATE_NAME = re.compile(r"status|state|stage|type|kind|categor|class|currency|unit|flag", re.IGNORECASE)
_ENTITY_NAME = re.compile(r"customer|client|name|product|supplier|vendor|user|employee|company", re.IGNORECASE)
_PERSONAL = re.compile(r"@|\d{5}|\d[ -]\d{3}")
_SECRET_NAME = re.compile(r"passw|secret|token|api.?key|iban|card|ssn", re.IGNORECASE)


def listed(labels: Iterable[object], limit: int = 4) -> str:
    shown = list(map(repr, labels))
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit} more" if len(shown) > limit else "")


def is_tested(column: Json, words: set[str], use: CodeUse) -> bool:
    """`words` are those by which the code may refer to the column."""
    labels = set(map(folded, column.get("labels", ())))
    if column["type"] == "number":
        return bool(words & use.tested_codes) and not _TIME_NAME.search(column["name"])
    if words & use.tested or labels & set(map(folded, use.literals)) - {""}:
        return True
    # An argument may as well pick one customer of many, so the column must look like a fixed set.
    singles = sum(count == 1 for count in column.get("labels", {}).values())
    return bool(labels & set(map(folded, use.arguments))) and 2 * singles <= len(labels)


def _is_open_ended(column: Json, new_share: float) -> bool:
    """Whether more rows are bound to bring more labels: as they bring customers, or add to a tail of rare ones."""
    if _STATE_NAME.search(column["name"]):
        return False
    counts = list(column.get("labels", {}).values())
    has_tail = len(counts) > FEW_LABELS and min(counts) <= RARE * column["filled"]
    is_varied = 2 * counts.count(1) > column["filled"]
    return bool(_ENTITY_NAME.search(column["name"])) or is_varied or (has_tail and new_share <= RARE)


def worth_keeping(column: Json, words: set[str], use: CodeUse) -> bool:
    """Whether a stored profile should hold these labels. It is no place for a list of people."""
    if column["distinct"] > MAX_LABELS or _SECRET_NAME.search(column["name"]):
        return False
    if any(map(_PERSONAL.search, column["labels"])):
        return False
    is_joined = bool(words & use.keys) and not _ENTITY_NAME.search(column["name"])
    repeats = column["filled"] >= 2 * column["distinct"]
    return is_tested(column, words, use) or (column["type"] == "text" and (repeats or is_joined))


def label_changes(
    then: Json, now: Json, words: set[str], use: CodeUse, elsewhere: set[str], looked_up: set[str]
) -> Iterator[str]:
    """`elsewhere` has this column's labels in the skill's other cases, and `looked_up` those that a join finds."""
    tested = is_tested(then, words, use) or bool(looked_up)
    old = list(then.get("labels", ()))
    known = {*old, *elsewhere, *looked_up}
    # What the code spells out, it knows, even if no stored case had it.
    expected = [*old, *sorted(elsewhere), *(sorted(use.literals | use.arguments) if tested else ())]

    def as_the_code_sees(label: str) -> str:
        label = label.strip() if words & use.stripped or use.any_layout else label
        return label.casefold() if words & use.any_case else label

    seen = set(map(as_the_code_sees, [*known, *(use.literals if tested else ())]))
    new = [label for label in now.get("labels", ()) if as_the_code_sees(label) not in seen]
    if then["type"] == "number":
        if tested and old and new and then["filled"] >= MIN_ROWS_FOR_CODES:
            yield f"had the codes {listed(old)}, and now also has {listed(new)}"
        return
    spellings = {folded(label): label for label in reversed(expected)}
    respelt = {label: spellings[folded(label)] for label in new if spellings.get(folded(label), label) != label}
    for label, earlier in list(respelt.items())[:2]:
        was = f"had {earlier!r}" if earlier in known else f"is tested for {earlier!r}"
        yield f"{was}, and now has the spelling {label!r}"
    new = [label for label in new if label not in respelt and not _PERIOD.fullmatch(folded(label))]
    new_share = sum(now["labels"][label] for label in new) / (now["filled"] or 1)
    if _is_open_ended(then, new_share):  # A new name is no news, unless it builds on one that the code tests for.
        new = [
            label for label in new if any(f" {text} ".casefold() in f" {label} ".casefold() for text in use.compared)
        ]
    if tested and old and (unknown := [label for label in new if label not in use.arguments]):
        yield f"had the labels {listed(old)}, and now has {listed(unknown)}, which the skill has not met"
