"""Finds the rows of a table that sum up other rows."""

from __future__ import annotations

import re
from itertools import accumulate
from typing import Any, NamedTuple

from .cells import form_of, is_empty, number_in, usual_kind
from .grids import Row

MAX_UNLABELLED = 200
MAX_LEVELS = 60
MIN_UNLABELLED_PARTS = 5

_WORDS = r"totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*|insgesamt|overall|合計|合计|总计|小計|小计|итого"
_HINT = re.compile(f"{_WORDS}|all")
_SURE = re.compile(r"\W*(grand|sub)[- ]?totals?\b.*|zwischensumme.*", re.IGNORECASE)
_WHOLE = re.compile(rf"\W*({_WORDS})\W*", re.IGNORECASE)
_PART = re.compile(rf"\W*(?:{_WORDS}|all)\b(.{{0,40}})|(.{{0,40}})\b(?:sub-?)?(?:{_WORDS})\W*", re.IGNORECASE)


class Total(NamedTuple):
    """In the columns at `places`, the row holds the sum of other rows. It is `certain` if it cannot well be data."""

    label: str
    places: list[int]
    certain: bool


def total_rows(columns: list[Row], ids: set[int], sums: dict[int, float] | None) -> dict[int, Total]:
    """A word alone does not make one, since Total is also a company. Its numbers or its gaps have to agree.

    Nobody sums the columns at `ids`. If the columns are a sample, `sums` has the whole table's, where known.
    """
    count = len(columns[0]) if columns else 0
    if count < 2:
        return {}
    kinds = [usual_kind(column[:200]) for column in columns]
    numeric = {n: _Numbers(columns[n], sums, n) for n, kind in enumerate(kinds) if kind == "number" and n not in ids}
    labelled = _labelled(columns)
    gaps = _rare_gaps(columns, len(labelled))
    found: dict[int, Total] = {}
    for row in sorted({0, count - 1, *labelled, *sorted(gaps)[-MAX_UNLABELLED:]}):
        label, has_gap = labelled.get(row, ""), row in gaps
        is_sure = bool(_SURE.fullmatch(label))
        is_plain = is_sure or bool(_WHOLE.fullmatch(label))
        sizes = ((n, numbers.parts_of(row, bool(label), has_gap, is_plain)) for n, numbers in numeric.items())
        parts = {place: size for place, size in sizes if size}
        most, certain = max(parts.values(), default=0), False
        if label:
            at_an_end = row in (0, count - 1) and any(numbers.is_largest(row) for numbers in numeric.values())
            # "Total North" below North says as much as "Subtotal", and "Total Recall" does not.
            rest = "".join(filter(None, match.groups())).strip(" :-") if (match := _PART.fullmatch(label)) else ""
            names_a_group = bool(rest) and any(rest in column[max(0, row - 30) : row] for column in columns)
            signs = is_plain + has_gap + (most > 1) + (most >= MIN_UNLABELLED_PARTS) + (len(parts) > 1)
            certain = is_sure or names_a_group or (signs > 1 and (is_plain or most > 1))
            is_total = bool(parts) or is_sure or is_plain + has_gap + at_an_end > 1
        elif has_gap:
            texts = [column[row] for column, kind in zip(columns, kinds, strict=True) if kind == "text"]
            is_bare = is_empty(columns[0][row]) or (bool(texts) and all(map(is_empty, texts)))
            agree = row == count - 1 or 2 * len(parts) >= sum(not is_empty(columns[n][row]) for n in numeric)
            is_total = is_bare and agree and most >= 2
        else:
            # Among small numbers of both signs, a sum is easily met by chance.
            large = [size for place, size in parts.items() if numeric[place].is_largest(row)]
            is_total = max(large, default=0) >= MIN_UNLABELLED_PARTS or sum(size > 2 for size in large) > 1
        if is_total:
            places = [place for place in parts if numeric[place].is_measured]
            found[row] = Total(label, places, certain and bool(places))
            for numbers in numeric.values():
                numbers.take_out(row)
    return found


def _rare_gaps(columns: list[Row], labelled: int) -> set[int]:
    """The rows that are empty in a column which is nearly always filled."""
    rows: set[int] = set()
    for column in columns:
        if blanks := set(filter(is_empty, set(column))):
            gaps = [row for row, cell in enumerate(column) if cell in blanks]
            rows.update(gaps if len(gaps) <= max(labelled + 1, len(column) / 3) else ())
    return rows


def _labelled(columns: list[Row]) -> dict[int, str]:
    rows: dict[int, str] = {}
    for column in columns:
        short = (
            cell for cell in set(column) if isinstance(cell, str) and len(cell) <= 50 and _HINT.search(cell.lower())
        )
        if words := {cell for cell in short if _PART.fullmatch(cell) or _SURE.fullmatch(cell)}:
            # What stands in three rows on end is a category.
            words -= {
                cell for row, cell in enumerate(column) if cell in words and column[row : row + 3].count(cell) == 3
            }
            rows.update((row, cell.strip()) for row, cell in enumerate(column) if cell in words and row not in rows)
    return rows


class _Numbers:
    """A column's running sums, less the totals found so far."""

    def __init__(self, column: Row, sums: dict[int, float] | None, place: int) -> None:
        forms = {cell: form for cell in set(column) if (form := form_of(cell)).kind == "number"}
        comma = any(form.marks == "," for form in forms.values())
        known: dict[Any, float] = {cell: number_in(cell, form, comma) for cell, form in forms.items()}
        self._values = [known.get(cell, 0.0) for cell in column]
        self._sums, self._counts = [0.0, *accumulate(self._values)], [0, *accumulate(map(bool, self._values))]
        self._largest, self._weight = max(self._values), sum(map(abs, self._values))
        self._whole = (sums or {}).get(place, self._sums[-1])
        self._taken, self._starts = (0.0, 0), [(0.0, 0)]
        self.is_measured = sums is None or place in sums

    def is_largest(self, row: int) -> bool:
        return self._values[row] == self._largest

    def take_out(self, row: int) -> None:
        self._starts.append(self._above(row))
        self._taken = self._taken[0] + self._values[row], self._taken[1] + bool(self._values[row])

    def parts_of(self, row: int, is_labelled: bool, has_gap: bool, may_be_rounded: bool) -> int:
        """How many numbers this row's is the sum of: all the others, or those since an earlier total."""
        value, (above, count) = self._values[row], self._above(row)
        starts = [self._starts[0], *self._starts[-MAX_LEVELS:]] if is_labelled else self._starts[-1:] * has_gap
        options = [(self._whole - self._taken[0] - value, self._counts[-1] - self._taken[1] - 1)]
        options += [(above - before, count - earlier) for before, earlier in starts]
        if not self.is_measured and 2 * abs(value) > self._weight:  # It outweighs the sample.
            return options[0][1]
        digit = next((step for step in (1, 0.1) if round(value, int(step < 1)) == value), 0.01) * may_be_rounded
        errors = ((n, abs(value - parts), min(digit * n / 2, abs(value) / 1000)) for parts, n in options)
        return max((n for n, error, rounding in errors if value and error <= rounding + abs(value) / 1e7), default=0)

    def _above(self, row: int) -> tuple[float, int]:
        return self._sums[row] - self._taken[0], self._counts[row] - self._taken[1]
