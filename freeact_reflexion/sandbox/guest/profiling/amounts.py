"""Gives the code that makes numbers of a column that pandas would read as text.

A small model copies such code, and mostly ignores a finding that only describes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..diagnostics.findings import Advice, use

PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
READ_AS_MISSING = {"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A"}

_DRESSED = re.compile(
    r"(?P<open>\()?[-+]?(?P<before>[$£¥€]|[A-Z]{3}(?= ))? ?-?"
    r"(?P<digits>\d[\d.,'\s]{0,30}?)\s?(?P<after>[$£¥€%]|[A-Za-z]{1,3})?(?(open)\)|(?P<minus>-)?)"
)
# By decimal mark, the likelier first.
_DIGITS = {
    ".": re.compile(r"(\d+|[1-9]\d{0,2}([,'\s]\d{3})+)(\.\d+)?"),
    ",": re.compile(r"(\d+|[1-9]\d{0,2}([.'\s]\d{3})+)(,\d+)?"),
}
_MEASURE = re.compile(r"-?\d+(?:\.\d+)?( ?)([A-Za-z]{0,3})")
_SCALES = (
    {"mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3},
    {"ml": 1e-3, "cl": 1e-2, "l": 1},
    {"ms": 1e-3, "s": 1, "min": 60, "h": 3600},
    {"": 1, "k": 1e3, "K": 1e3, "M": 1e6},
)


def findings(title: str, column: list[str]) -> Iterator[Advice]:
    cells = [cell.strip() for cell in column if cell.strip() not in READ_AS_MISSING]
    for remark in (_mixed_units, _dressed, _gaps):
        if cells and (said := remark(title, cells)):
            yield said
            return


def _mixed_units(title: str, cells: list[str]) -> Advice | None:
    matches = [match for cell in cells if (match := _MEASURE.fullmatch(cell))]
    units = {match[2] for match in matches}
    scale = next((scale for scale in _SCALES if units <= scale.keys()), None)
    if not scale or len(units) < 2 or len(matches) < len(cells):
        return None
    wanted = "" if "" in scale else max(units, key=scale.__getitem__)
    factors = {unit: size / scale[wanted] for unit, size in scale.items() if unit in units}
    number, unit = f"text.rstrip({''.join(sorted(set(''.join(units))))!r})", "text.lstrip('-0123456789. ')"
    if all(match[1] for match in matches):
        number, unit = "text.split()[0]", "text.split()[1]"
    call = f"df[{title!r}].map(lambda text: float({number}) * {factors}[{unit}], na_action='ignore')"
    return use(f"The column {title!r} mixes units. For numbers{f' in {wanted}' * bool(wanted)}, use", call)


def _dressed(title: str, cells: list[str]) -> Advice | None:
    """One currency or unit, grouped digits, or a minus as accountants write it."""
    matches = [match for cell in cells if (match := _DRESSED.fullmatch(cell))]
    marks = {mark for match in matches for mark in (match["before"], match["after"]) if mark}
    decimal = _decimal_mark([match["digits"] for match in matches])
    some_lack_the_unit = any(map(str.isalpha, marks)) and not all(m["before"] or m["after"] for m in matches)
    read_csv_can = all(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in cells)
    if len(matches) < len(cells) or len(marks) > 1 or not decimal or some_lack_the_unit or read_csv_can:
        return None
    steps = [
        ".str.replace('(', '-', regex=False)" * any(match["open"] for match in matches),
        f".str.replace('[^0-9{decimal}-]', '', regex=True)",
        r".str.replace('(.+)-', r'-\1', regex=True)" * any(match["minus"] for match in matches),
        ".str.replace(',', '.')" * (decimal == ","),
    ]
    return use(f"For the values in {title!r} as numbers, use", f"df[{title!r}]{''.join(steps)}.astype(float)")


def _decimal_mark(numbers: list[str]) -> str:
    """Nothing for "1.234", which beside a currency is as likely a thousand."""
    fitting = [mark for mark, form in _DIGITS.items() if all(map(form.fullmatch, numbers))]
    return "" if not fitting or (len(fitting) > 1 and "." in "".join(numbers)) else fitting[0]


def _gaps(title: str, cells: list[str]) -> Advice | None:
    words = [cell for cell in cells if not PLAIN.fullmatch(cell)]
    if not words or 2 * len(words) >= len(cells) or any(map(str.isdigit, "".join(words))):
        return None
    call = f"pd.to_numeric(df[{title!r}], errors='coerce')"
    return use(f"To leave out what is not a number in {title!r}, use", call)
