"""Finds what in a table's rows makes an answer wrong without raising an error."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ..diagnostics import values
from ..diagnostics.findings import Finding, use
from . import amounts

_DATE = re.compile(r"(\d{1,2})[/.-](\d{1,2})[/.-]\d{4}(?: .*)?")
_PLACEHOLDER = re.compile(r"-9{2,}(\.[09]+)?|9{4,}(\.[09]+)?")
_TIMES = (
    (r"[12]\d{9}", "count seconds since 1970", "unit='s'"),
    (r"[12]\d{12}", "count milliseconds since 1970", "unit='ms'"),
    (r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d", "hold dates as digits", "format='%Y%m%d'"),
    (r"4\d{4}", "count days as Excel does", "unit='D', origin='1899-12-30'"),
)
_CLOCK = re.compile(r"\d{1,3}(:[0-5]\d){1,2}")
_DURATION = re.compile("duration|elapsed|length|spent|hours|worked|runtime", re.IGNORECASE)
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_LABEL = re.compile(r"(?i:(?:^|[_ -])(?:id|no|zip|code|phone|version))$|[a-z]Id$")
# A column with this share of different values identifies its rows.
KEY_SHARE = 0.6


def findings(name: str, header: list[str], rows: list[list[str]]) -> Iterator[Finding]:
    columns = [[row[n] for row in rows if n < len(row) and row[n].strip()] for n in range(len(header))]
    repeated = len(rows) - len(set(map(tuple, rows)))
    if repeated > 1 and len(header) > 1 and any(_is_key(column) for column in columns):
        yield use(f"Some rows of {name} are exact duplicates. To count each once, use", "df.drop_duplicates()")
    for title, column in zip(header, columns, strict=True):
        for remark in (_dates, _timestamps, _durations, amounts.findings, _spellings, _placeholders):
            yield from remark(title, column)


def are_numbers(title: str, texts: list[str]) -> bool:
    """Digits that name a thing, as a postcode does, are rightly text."""
    return bool(texts) and all(map(_NUMBER.fullmatch, texts)) and not _LABEL.search(title)


def respelled(column: list[str]) -> str:
    """The spellings of a value that has several, if there is one."""
    spellings = dict.fromkeys(column)
    counts = Counter(cell.strip().lower() for cell in spellings)
    if counts and (commonest := counts.most_common(1)[0])[1] > 1 and any(map(str.isalpha, commonest[0])):
        return values.listing((cell for cell in spellings if cell.strip().lower() == commonest[0]), 3)
    return ""


def _is_key(column: list[str]) -> bool:
    return len(set(column)) >= KEY_SHARE * len(column) > 0 and not _DATE.fullmatch(column[0])


def _dates(title: str, column: list[str]) -> Iterator[Finding]:
    dates = [match for cell in column if (match := _DATE.fullmatch(cell.strip()))]
    if 2 * len(dates) <= len(column) or any(int(date[2]) > 12 for date in dates):
        return
    telling = max(dates, key=lambda date: int(date[1]))
    said, call = f"The dates in {title!r}, such as {telling[0]!r},", f"pd.to_datetime(df[{title!r}]"
    if int(telling[1]) > 12:
        yield use(f"{said} are day first: use", f"{call}, dayfirst=True)")
    else:
        yield f"{said} could be read either way. {call}) takes the month first, unless it is given dayfirst=True."


def _timestamps(title: str, column: list[str]) -> Iterator[Finding]:
    if not (column and re.search("time|date|creat|updat|modif|_at$|^ts$", title, re.IGNORECASE)):
        return
    for pattern, what, arguments in _TIMES:
        if all(re.fullmatch(pattern, cell.strip()) for cell in column):
            yield use(f"The column {title!r} seems to {what}: use", f"pd.to_datetime(df[{title!r}], {arguments})")


def _durations(title: str, column: list[str]) -> Iterator[Finding]:
    colons = {cell.count(":") for cell in column}
    if len(colons) == 1 and _DURATION.search(title) and all(_CLOCK.fullmatch(cell.strip()) for cell in column):
        form, padding = ("hours:minutes", " + ':00'") if colons == {1} else ("hours:minutes:seconds", "")
        call = f"pd.to_timedelta(df[{title!r}]{padding}).dt.total_seconds() / 60"
        said = f"The column {title!r} holds durations such as {column[0]!r}."
        yield use(f"{said} If that is {form}, for minutes use", call)


def _spellings(title: str, column: list[str]) -> Iterator[Finding]:
    if same := respelled(column):
        call = f"df[{title!r}].str.strip().str.lower()"
        yield use(f"The column {title!r} spells one value in several ways: {same}. To compare them, use", call)


def _placeholders(title: str, column: list[str]) -> Iterator[Finding]:
    found = [cell.strip() for cell in column if _PLACEHOLDER.fullmatch(cell.strip())]
    if 1 < len(found) <= len(column) / 2 and len(set(found)) == 1:
        call = f"df[df[{title!r}] != {found[0]}]"
        yield use(
            f"In the column {title!r}, {found[0]} seems to stand for a missing value. To leave those out, use", call
        )
