"""States what in a column can make an answer wrong. Where there are two readings it gives both, and no code."""

from __future__ import annotations

import contextlib
import functools
import math
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..profiling.cells import CURRENCY, as_cell, form_of, is_empty, is_missing, number_in
from ..profiling.columns import DATE_AS_DIGITS, Json, is_id
from . import values
from .findings import Finding, use
from .read_calls import Table, tried

_SCALES: tuple[dict[str, float], ...] = (
    {"mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3},
    {"ms": 1e-3, "s": 1, "min": 60, "h": 3600},
    {"ml": 1e-3, "l": 1},
)
_PLAIN = re.compile(r"\s*[-+]?[0-9]*\.?[0-9]*([eE][-+]?[0-9]+)?\s*")
# Marks that may group thousands are left out, since they have two readings.
_NUMBER_WITH_NOTE = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]{1,2})?(\s*(\([^()]*\)|\[[^\[\]]*\]))?")
_TIME_NAME = re.compile("(?<![a-z])(time|date)|creat|updat|modif|_at$|^ts$", re.IGNORECASE)
_TIMES = {
    r"1\d{9}": ("seconds since 1970", "unit='s'"),
    r"1\d{12}": ("milliseconds since 1970", "unit='ms'"),
    DATE_AS_DIGITS.pattern: ("year, month and day", "format='%Y%m%d'"),
}


def about(table: Table, place: int) -> Iterator[Finding]:
    column = table.columns[place]
    cells = [as_cell(cell) for row, cell in enumerate(table.cells[place]) if row not in table.totals]
    distinct = [cell for cell in dict.fromkeys(cells) if not is_empty(cell)]
    subject, series = f"The column {column['name']!r}", f"df[{table.key(place)!r}]"
    if column["type"] == "text":
        spellings = Counter(cell.strip().casefold() for cell in distinct if isinstance(cell, str))
        if 2 * len(distinct) <= len(cells) + 3 and (same := next((s for s, n in spellings.items() if n > 1), "")):
            found = values.listing((cell for cell in distinct if str(cell).strip().casefold() == same), 3)
            yield f"{subject} has {found}, which differ only in case or spaces. They may mean the same, or not."
        yield from _numbers_with_notes(table, distinct, subject, series)
    elif column["type"] == "date":
        yield from _dates(table, column, distinct, subject, series)
    elif column["type"] == "number" and not column["codes"]:
        yield from _times(table, column, distinct, subject, series)
        if not is_id(column["name"], table.grid.header):
            yield from _written_numbers(table, place, distinct, subject, series)
            yield from _placeholders(column, distinct, subject)


def _numbers_with_notes(table: Table, cells: list[Any], subject: str, series: str) -> Iterator[Finding]:
    """Comparing such cells raises no error, and puts '97 (38)' above '123 (48)'."""
    texts = [str(cell) for cell in cells if not is_missing(cell)]
    if len(texts) > 2 and all(map(_NUMBER_WITH_NOTE.fullmatch, texts)):
        example = next((text for text in texts if text.endswith((")", "]"))), texts[0])
        fact = f"{subject} has numbers with a note, such as {values.short(example)}, which compare as text"
        code = f"pd.to_numeric({series}.str.extract('^([-0-9.]+)')[0])"
        yield use(f"{fact}. For the numbers alone, use", code) if table.tried(code) is not None else f"{fact}."


def _written_numbers(table: Table, place: int, cells: list[Any], subject: str, series: str) -> Iterator[Finding]:
    mark = table.columns[place]["decimal"]
    words = [cell for cell in cells if form_of(cell).kind != "number"]
    texts = [cell for cell in cells if isinstance(cell, str) and form_of(cell).kind == "number"]
    dressed = [text for text in texts if not _PLAIN.fullmatch(text)]
    examples = values.listing(words or {form_of(text)[:3]: text for text in reversed(dressed or texts)}.values(), 3)
    if mark in ("mixed", "lists") or (mark == "either" and (dressed or table.facts.get("separator") == ";")):
        marked = values.listing({form_of(text).marks: text for text in texts if "," in text or "." in text}.values(), 3)
        other = "separate the items of a list" if mark == "lists" else "group thousands"
        yield f"{subject} has values such as {marked}, whose marks may start the decimals, or {other}."
    elif table.kind in ("json", "database") and texts and not (words or dressed):
        fact = f"{subject} holds numbers as text, such as {texts[0]!r}, which sort as text"
        yield use(f"{fact}: use", code) if (code := _cast(table, place, cells)) else f"{fact}."
    elif words or ((dressed or (texts and table.grid.typed)) and not table.has_numbers(place, table.tried(series))):
        fact = f"{subject} holds numbers, but {'also' if words else 'writes some as'} {examples}"
        if words and table.grid.numbers:
            fact += f" (first in row {table.grid.numbers[list(map(as_cell, table.cells[place])).index(words[0])]:,})"
        is_plain = len(dressed) < len(cells) - len(words)
        code, scales, unit = _conversion(series, mark, words, dressed, is_plain)
        is_right = code and table.has_numbers(place, table.tried(code), scales)
        yield use(f"{fact}. For numbers{unit and f' in {unit}'}, use", code) if is_right else f"{fact}."


def _cast(table: Table, place: int, cells: list[Any]) -> str:
    """SQL, or code about a JSON `record`, if it gives the number in each cell."""
    name = table.grid.header[place]
    if table.kind == "json":
        keys = name.split(".")
        code = f"float(record{''.join(f'[{key!r}]' for key in keys)})"
        records = (functools.reduce(lambda inner, key: {key: inner}, reversed(keys), cell) for cell in cells[:300])
        is_right = [tried(code, record=record) for record in records] == list(map(float, cells[:300]))
        code = f"[{code} for record in {table.facts['records']}]" if "records" in table.facts else code
        return code if is_right and table.columns[place]["filled"] == len(table.grid.rows) else ""
    quoted = name if re.fullmatch(r"[A-Za-z_]\w*", name) else '"{}"'.format(name.replace('"', '""'))
    code = f"CAST({quoted} AS REAL)"
    with contextlib.closing(sqlite3.connect(":memory:")) as database, contextlib.suppress(sqlite3.Error):
        for cell in set(table.cells[place]) - {None}:  # A gap that is text would become 0.
            (number,) = database.execute(f"SELECT {code} FROM (SELECT ? AS {quoted})", [cell]).fetchone()
            if is_empty(cell) or not math.isclose(number, float(cell)):
                return ""
        return code
    return ""


def _conversion(
    series: str, mark: str, words: list[Any], dressed: list[str], has_plain: bool
) -> tuple[str, dict[str, float], str]:
    """Code, the factor of each unit, and the result's unit. Unlike `.str`, `replace` leaves real numbers alone."""
    units, mark = (
        {form_of(text).unit for text in dressed} | ({""} if has_plain else set()),
        mark if mark == "," else ".",
    )
    named = sorted(units - {""})
    lacks_a_unit = "" in units and not all(re.fullmatch(CURRENCY, unit) for unit in named)
    if lacks_a_unit or units & {"k", "K", "M"} or not all(map(is_missing, words)):
        return "", {}, ""
    steps = {"\u2212": "-"} if any("\u2212" in text for text in dressed) else {}
    steps |= {r"^.*\((.*)$": r"-\1"} if any("(" in text for text in dressed) else {}
    steps |= {r"^(.+)-\s*$": r"-\1"} if any(text.strip().endswith("-") for text in dressed) else {}
    steps |= {f"[^0-9{mark}-]": ""} if dressed else {}
    steps |= {",": "."} if mark == "," else {}
    replaced = "".join(f".replace({old!r}, {new!r}, regex=True)" for old, new in steps.items())
    code = f"pd.to_numeric({series}{replaced}, errors='coerce')" if words else f"pd.to_numeric({series}{replaced})"
    if len(named) < 2:
        return code, {}, "".join(named)
    if not (scale := next((scale for scale in _SCALES if units <= scale.keys()), None)):
        return "", {}, ""
    largest = max(units, key=scale.__getitem__)
    factors = {unit: size / scale[largest] for unit, size in scale.items() if unit in units}
    return f"{code} * {series}.str.strip('-0123456789{mark} ').map({factors})", factors, largest


def _placeholders(column: Json, cells: list[Any], subject: str) -> Iterator[Finding]:
    for mark in column["placeholders"][:1]:
        forms = ((cell, form) for cell in cells if (form := form_of(cell)).kind == "number")
        rest = {number_in(cell, form, column["decimal"] == ",") for cell, form in forms} - {mark}
        if rest and (abs(mark) > 5 * max(map(abs, rest)) or mark < 0 <= min(rest)):
            fact = f"{subject} holds {mark:g}, and its other values lie from {min(rest):g} to {max(rest):g}."
            yield f"{fact} It may stand for a missing value, or be real."


def _dates(table: Table, column: Json, cells: list[Any], subject: str, series: str) -> Iterator[Finding]:
    dates = [date for cell in cells if (date := re.match(r"\s*(\d\d?)([-/.])(\d\d?)\2(\d{4})\b", str(cell)))]
    day_first = next((date.string for date in dates if int(date[1]) > 12), "")
    month_first = next((date.string for date in dates if int(date[3]) > 12), "")
    if day_first and month_first:
        yield f"{subject} has {day_first!r}, which is day first, and {month_first!r}, which is month first."
    elif day_first:
        fact, code = (
            f"{subject} has dates such as {day_first!r}, which are day first",
            f"pd.to_datetime({series}, dayfirst=True)",
        )
        parsed = table.tried(f"{code}.dt.strftime('%d %m').dropna()")
        is_right = parsed is not None and set(parsed) >= {f"{int(date[1]):02} {int(date[3]):02}" for date in dates}
        yield use(f"{fact}: use", code) if is_right and len(dates) == len(cells) else f"{fact}."
    elif not month_first and (example := next((date.string for date in dates if int(date[1]) != int(date[3])), "")):
        fact = f"{subject} has dates such as {example!r}, which could be read either way."
        yield f"{fact} pd.to_datetime({series}) takes the month first, unless it is given dayfirst=True."


def _times(table: Table, column: Json, cells: list[Any], subject: str, series: str) -> Iterator[Finding]:
    for pattern, (what, arguments) in _TIMES.items() if _TIME_NAME.search(column["name"]) else ():
        if all(re.fullmatch(pattern, str(cell).strip()) for cell in cells):
            code = f"pd.to_datetime({series}, {arguments})"
            if (span := table.tried(f"{code}.agg(['min', 'max']).dt.date")) is not None:
                yield use(f"{subject}, read as {what}, runs from {' to '.join(map(str, span))}. For that, use", code)
