"""Tells what one cell holds: a number, a date or text, and how it is written."""

from __future__ import annotations

import datetime
import decimal
import functools
import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

MAX_PARSED_LENGTH = 40
CELL_TYPES = {str, int, float, bool, type(None)}
READ_AS_MISSING = {"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A"}
CURRENCY = r"[$€£¥₹]|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN"

_NO_VALUE = {
    *map(str.lower, READ_AS_MISSING),
    "-",
    "--",
    "\u2013",
    "\u2014",
    "?",
    ".",
    "..",
    "n.a.",
    "unknown",
    "missing",
}
_DIGITS_AS_NINES = str.maketrans(
    {"\u2019": "'", "\u2212": "-", **dict.fromkeys([*range(0x30, 0x3A), *range(0xFF10, 0xFF1A)], "9")}
)
_NUMBER = re.compile(
    rf"[-+(]?\s?(?P<before>{CURRENCY})?\s*[-+(]?(?P<digits>[.,]?9(?:[9.,'\s]*9)?\.?(?:[eE][-+]?9+)?)\)?"
    rf"\s?(?P<after>{CURRENCY}|%|[mk]?g|t|lbs?|oz|[mck]?m|mi|ft|m?[ls]|min|h|[mkM]?Wh?|[kKM]|ct)?[-)]?"
)
_STYLES = {
    "": re.compile(r"9+([eE][-+]?9+)?"),
    "a decimal point": re.compile(r"9*\.9*([eE][-+]?9+)?"),
    "a thousands separator": re.compile(r"9{1,3}((,99)*,999|['\s]999)+(\.9+)?|9{1,3}(\.999){2,}"),
    "a decimal comma": re.compile(r"(9*|9{1,3}([.'\s]999)+),9+([eE][-+]?9+)?"),
}
_MARKS = {
    ".": re.compile(r"(9*|9{1,3}((,99)*,999|['\s]999)+)(\.9*)?([eE][-+]?9+)?"),
    ",": re.compile(r"(9*|9{1,3}([.'\s]999)+)(,9+)?([eE][-+]?9+)?"),
}
_TIME = r"(?:[ T,]+9?9:99.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATES = {
    rf"9999([-/.])99?\W99?{_TIME}": "YYYY{0}MM{0}DD",
    rf"99?([-/.])99?\W9999{_TIME}": "??{0}??{0}YYYY",
    rf"99?([-/])99?\W99{_TIME}": "??{0}??{0}YY",
    rf"99(\.)99\.99{_TIME}": "??{0}??{0}YY",
    r"9999([-/])99": "YYYY{0}MM",
    r"99?([-/])9999": "MM{0}YYYY",
    rf"99?\.?([- ]){_MONTH}[- ]99(?:99)?{_TIME}": "DD{0}Month{0}YYYY",
    rf"{_MONTH}( )99?,? 9999{_TIME}": "Month DD YYYY",
    rf"{_MONTH}([- ])9999": "Month{0}YYYY",
}


class Form(NamedTuple):
    """`style` is a date's format, or how a number's digits are written. `digits` is where those stand.

    `marks` are the decimal marks under which the digits make a number: both for 1,234.
    """

    kind: str
    style: str = ""
    unit: str = ""
    digits: tuple[int, int] = (0, 0)
    accountants_minus: bool = False
    marks: str = ".,"


_TEXT, _PLAIN, _DATE = Form("text"), Form("number"), Form("date")


def is_empty(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip() in READ_AS_MISSING
    return cell is None or cell != cell


def is_missing(cell: Any) -> bool:
    """Whether it is empty, or a word or a dash that says so. In a column of text, such a word may be a value."""
    return cell.strip().lower() in _NO_VALUE if isinstance(cell, str) else is_empty(cell)


def is_number(cell: Any) -> bool:
    return type(cell) in (int, float) and abs(cell) < 1e300


def as_cell(value: Any) -> Any:
    """A value of a workbook, a database or a frame, as text, a number, a truth value or None."""
    if type(value) in CELL_TYPES:
        return value
    if isinstance(value, decimal.Decimal):
        return float(value)
    return value.isoformat() if isinstance(value, datetime.date) else str(value)[:100]


def form_of(cell: Any) -> Form:
    if not isinstance(cell, str):
        return _PLAIN if is_number(cell) else _DATE if isinstance(cell, datetime.date) else _TEXT
    return _form_of_shape(cell.strip().translate(_DIGITS_AS_NINES)) if len(cell) <= MAX_PARSED_LENGTH else _TEXT


def usual_kind(cells: Iterable[Any]) -> str:
    """Text is the usual kind only if it outnumbers each other one."""
    kinds = [form_of(cell).kind for cell in cells if not is_missing(cell)]
    return max(sorted(set(kinds)), key=kinds.count, default="empty")


def number_in(cell: Any, form: Form, decimal_comma: bool = False) -> float:
    if not isinstance(cell, str):
        return float(cell)
    text, (start, end) = cell.strip(), form.digits
    digits = text[start:end]
    if form.style:
        comma = form.marks == "," or (decimal_comma and "," in form.marks)
        digits = digits.replace(".", "").replace(",", ".") if comma else digits.replace(",", "")
        digits = "".join(digits.replace("'", "").replace("\u2019", "").split())
    try:
        size = min(float(digits), 1e300)
    except ValueError:
        return math.nan
    around = text[:start] + text[end:]
    return -size if "-" in around or "(" in around or "\u2212" in around else size


@functools.lru_cache(maxsize=4096)
def _form_of_shape(shape: str) -> Form:
    """A column has few shapes, so the patterns run seldom."""
    if "9" not in shape:
        return _TEXT
    for pattern, style in _DATES.items():
        if date := re.fullmatch(pattern, shape, re.IGNORECASE):
            return Form("date", style.format(date[1]))
    signs = re.sub(r"[eE][-+]|[^-+()]", "", shape)
    if (number := _NUMBER.fullmatch(shape)) and signs in ("", "-", "+", "()"):
        unit, odd_minus = number["before"] or number["after"] or "", signs == "()" or shape.endswith("-")
        marks = "".join(mark for mark, digits in _MARKS.items() if digits.fullmatch(number["digits"]))
        for style, digits in _STYLES.items():
            if marks and digits.fullmatch(number["digits"]):
                return Form("number", style, unit, number.span("digits"), odd_minus, marks)
    return _TEXT
