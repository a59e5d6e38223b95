"""The profile of one column: its kinds of value, its labels, the scale of its numbers and the format of its dates."""

from __future__ import annotations

import bisect
import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from .cells import Form, form_of, is_empty, is_missing, number_in

MAX_LABELS = 50
MAX_LABEL_LENGTH = 60
MAX_CODES = 12
MAX_FORMS = 6
_DAY_FIRST, _MONTH_FIRST = ("DD", "MM"), ("MM", "DD")
_PLACEHOLDERS = {-999, -9999, -99999, -999.9, -99.99, 9999, 99999, 999999}
# Digits that would not survive as a number: a leading zero, too many of them, a phone number, or 12E3.
CODE = re.compile(r"\s*(0\d[\d ]*|\d{16,}|\+\d[\d ]{8,}|\d+[eE]\d+)\s*")
DATE_AS_DIGITS = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
_ID = re.compile(
    r"(?i:(?:^|[\W_])(?<!\b(?:of|to)[ _])(?<!_(?:of|to)_)"
    r"((user|order|customer|client|product|item|account|invoice|employee|row|uu|gu)?id"
    r"|no|nr|(zip|post|bar)?code|zip|plz|fips|phone|sku|ean|isbn|iban|version|date|datum))\W*$|[a-z]I[dD]$"
)

Json = dict[str, Any]
_Cells = list[tuple[Any, Form, int]]


def profile_column(name: str, cells: Sequence[Any], typed: bool, separator: str = "") -> Json:
    """`typed` says that the source tells numbers from text, as a workbook does and CSV does not."""
    by_kind: dict[str, _Cells] = {"number": [], "date": [], "text": []}
    counts = {cell: count for cell, count in Counter(cells).items() if not is_empty(cell)}
    for cell, count in counts.items():
        form = form_of(cell)
        by_kind[form.kind].append((cell, form, count))
    kinds = {kind: sum(count for *_, count in found) for kind, found in by_kind.items() if found}
    dashes = sum(count for cell, _, count in by_kind["text"] if is_missing(cell)) if len(kinds) > 1 else 0
    kind = max(kinds, key=lambda kind: kinds[kind] - dashes * (kind == "text"), default="empty")
    column: Json = {"name": name, "type": kind, "kinds": kinds, "filled": sum(kinds.values()), "distinct": len(counts)}
    if kind == "number":
        column.update(_numbers(by_kind["number"], typed, _decimal_mark(by_kind["number"], separator)))
    elif kind == "date":
        column["formats"] = _date_formats(by_kind["date"])
    if kind in ("number", "date"):
        others = (cell for other, found in by_kind.items() if other != kind for cell, *_ in found)
        column["others"] = [_label(cell) for cell in itertools.islice(others, 3)]
    if kind == "text" or (column.get("whole") and len(counts) <= MAX_CODES):
        column["labels"] = {_label(cell): count for cell, count in Counter(counts).most_common(MAX_LABELS)}
    return column


def _label(cell: Any) -> str:
    return str(int(cell) if type(cell) is float and cell.is_integer() else cell)[:MAX_LABEL_LENGTH]


def is_id(name: str, names: Sequence[str] = ()) -> bool:
    """Whether a column's name says that its digits are no amounts. `names` are those of the whole table."""
    is_a_vote = name.lower().endswith("no") and any(re.search(r"\byes\b", n.replace("_", " "), re.I) for n in names)
    return bool(_ID.search(name)) and not is_a_vote


def _decimal_mark(cells: _Cells, separator: str) -> str:
    """The mark that fits every number. Or "none" is needed, "either" fits, they are "mixed", or may be "lists"."""
    written = [(cell.strip()[slice(*form.digits)], form) for cell, form, _ in cells if form.style]
    written = [(digits, form) for digits, form in written if "." in digits or "," in digits]
    # A number with groups of digits does not start with a zero.
    fitting = {digits[-4] if form.marks == ".," and digits[0] == "0" else form.marks for digits, form in written}
    if fitting - {".,"} != {","}:
        return "mixed" if "," in fitting else "." if "." in fitting else "either" if fitting else "none"
    # A program writes decimals to a fixed length, or else drops their last zeros. 358,18 beside 1,340 is neither.
    ends = [digits.partition(",")[2] for digits, _ in written if "," in digits]
    longest = max(map(len, ends), default=0)
    is_uneven = longest > 2 and any(len(end) < longest and (separator == "," or end[-1] == "0") for end in ends)
    is_bare = all(re.fullmatch(r"[1-9]\d*(,\d+)?", str(cell).strip()) for cell, *_ in cells)
    return "lists" if is_uneven and is_bare else ","


def _numbers(cells: _Cells, typed: bool, decimal: str) -> Json:
    """The scale is that of the numbers other than zero, without their signs."""
    forms = {form for _, form, _ in cells}
    styles = {form.style for form in forms if form.style}
    if "a decimal comma" in styles:  # Beside 1,5 the point in 1.234 groups digits, and the comma in 1,234 does not.
        points = (cell for cell, form, _ in cells if form.style == "a decimal point")
        styles -= {"a thousands separator"}
        styles -= {"a decimal point"} if all(re.search(r"\.\d{3}\b", cell) for cell in points) else set()
    if any(form.accountants_minus for form in forms):
        styles.add("a minus in brackets or at the end")
    parsed = ((number_in(cell, form, decimal == ","), count) for cell, form, count in cells)
    numbers = [(number, count) for number, count in parsed if math.isfinite(number)]
    sizes = sorted((abs(number), count) for number, count in numbers if number)
    ranks = list(itertools.accumulate(count for _, count in sizes))
    shares = (0.1, 0.5, 0.9) if sizes else ()
    scale = [float(f"{sizes[bisect.bisect_left(ranks, share * ranks[-1])][0]:.3g}") for share in shares]
    return {
        "scale": scale,
        "decimal": decimal,
        "codes": any(isinstance(cell, str) and CODE.fullmatch(cell) is not None for cell, *_ in cells),
        "nonzero": ranks[-1] if ranks else 0,
        "negative": sum(count for number, count in numbers if number < 0),
        "whole": all(number.is_integer() for number, _ in numbers),
        "styles": sorted(styles),
        "units": sorted({form.unit for form in forms if form.unit})[:MAX_FORMS],
        "placeholders": sorted({number for number, _ in numbers if number in _PLACEHOLDERS}),
        "as_text": sum(count for cell, _, count in cells if isinstance(cell, str)) if typed else None,
    }


def _date_formats(cells: _Cells) -> list[str]:
    """In a format, `??` stands for day and month where the dates leave their order open."""
    formats = []
    for style in sorted({form.style for _, form, _ in cells})[:MAX_FORMS]:
        if "??" not in style:
            formats.append(style)
            continue
        fields = [re.split(r"\D", cell.strip())[:3] for cell, form, _ in cells if form.style == style]
        first, second, years = ({int(field[place]) for field in fields} for place in range(3))
        orders = [order for order, days in ((_DAY_FIRST, first), (_MONTH_FIRST, second)) if max(days) > 12]
        if not orders and (len(first) == 1) != (len(second) == 1):
            # What stays the same over years is the day. Within one year it is the month, though a 1 may be either.
            if len(years) > 1:
                orders = [_DAY_FIRST if len(first) == 1 else _MONTH_FIRST]
            elif {1} not in (first, second):
                orders = [_MONTH_FIRST if len(first) == 1 else _DAY_FIRST]
        formats += [style.replace("??", a, 1).replace("??", b, 1) for a, b in orders] or [style]
    return formats
