"""Finds the dates, months, quarters and years in a text, as people spell them in code and in file names."""

import re
from dataclasses import dataclass

MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august"]
MONTHS += ["september", "october", "november", "december"]

_YEAR, _MONTH, _DAY = r"(?:199\d|20\d\d)", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_FOREIGN = (
    "januar|februar|märz|maerz|mai|juni|juli|oktober|dezember|janvier|février|fevrier|mars|avril|juin|juillet|août"
    "|septembre|octobre|novembre|décembre|enero|febrero|marzo|abril|mayo|junio|julio|agosto|septiembre|octubre"
    "|noviembre|diciembre|januari|februari|maart|augustus|gennaio|febbraio|aprile|maggio|giugno|luglio|dicembre"
)
_NAMES = "|".join([*MONTHS, "sept", *(name[:3] for name in MONTHS)])


def _number(pattern: str) -> str:
    return rf"(?<!\d)(?:{pattern})(?!\d)"


def _word(pattern: str) -> str:
    return rf"(?<![^\W\d_])(?:{pattern})(?![^\W\d_])"


# The kind, the pattern, and the format if one reads it back. Of two that overlap, the earlier counts.
_SPELLINGS = [
    *(("date", _number(f"{_YEAR}{s}{_MONTH}{s}{_DAY}"), f"%Y{s}%m{s}%d") for s in ("-", "_", "/", "")),
    ("date", _number(rf"\d\d?[./-]\d\d?[./-]{_YEAR}|{_YEAR}[./-]\d\d?[./-]\d\d?|\d\d/\d\d/\d\d"), ""),
    ("date", _number(rf"\d\d?(?:st|nd|rd|th|\.)? (?:{_NAMES}) {_YEAR}|(?:{_NAMES}) \d\d?, {_YEAR}"), ""),
    *(("month", _number(f"{_YEAR}{re.escape(s)}{_MONTH}"), f"%Y{s}%m") for s in ("-", "_", "/", ".", "")),
    *(("month", _number(f"{_MONTH}{re.escape(s)}{_YEAR}"), f"%m{s}%Y") for s in ("-", "_", "/", ".")),
    ("month", _number(rf"{_YEAR}[-/年]\d\d?月?|\d/{_YEAR}"), ""),
    ("month", _word(f"(?:{_NAMES})[-_']?\\d\\d(?!\\d)"), ""),
    ("month name", _word(_NAMES), "%B"),
    ("month name", _word(_FOREIGN), ""),
    ("quarter", r"(?<![a-z])q[1-4](?![a-z\d])", ""),
    ("week", r"(?<![a-z])(?:w|kw|cw|week[ _-]?)\d\d(?![a-z\d])", ""),
    ("year", r"(?<![a-z])fy\d\d(?!\d)", ""),
    ("year", rf"(?<![\d#])(?<!\d\.){_YEAR}(?!\d)", "%Y"),
]


@dataclass(frozen=True)
class Period:
    """`text` stands at `start`. `pattern` finds others that are spelt like it, and `format` is that of `strptime`."""

    kind: str
    text: str
    start: int = 0
    pattern: str = ""
    format: str = ""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def year(self) -> int | None:
        found = re.search(_YEAR, self.text)
        return int(found[0]) if found else None

    @property
    def month(self) -> int | None:
        if self.format == "%B":
            return [name[:3] for name in MONTHS].index(self.text[:3].lower()) + 1
        if self.kind == "month" and self.format:
            return int(self.text[-2:] if self.format.endswith("%m") else self.text[:2])
        return None

    def spelling(self, moment: str) -> str:
        """Code that writes the datetime `moment` as this period is written."""
        if self.format != "%B":
            return f"{moment}.strftime({self.format!r})"
        code = f"{moment}.strftime({'%B' if self.text.lower() in MONTHS else '%b'!r})"
        return code + (".lower()" if self.text.islower() else ".upper()" if self.text.isupper() else "")


def periods_in(text: str) -> list[Period]:
    found: list[Period] = []
    for kind, pattern, format in _SPELLINGS:
        for match in re.finditer(pattern, text, re.IGNORECASE):
            is_verb = match[0] == "may" and " " in text
            if not is_verb and all(match.end() <= other.start or other.end <= match.start() for other in found):
                found.append(Period(kind, match[0], match.start(), pattern, format))
    return sorted(found, key=lambda period: period.start)


def without_periods(text: str, replacement: str = "") -> str:
    """`replacement` may hold `{}` for the kind of period."""
    for period in reversed(periods_in(text)):
        text = text[: period.start] + replacement.format(period.kind.removesuffix(" name")) + text[period.end :]
    return text
