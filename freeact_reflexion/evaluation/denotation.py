"""WikiTableQuestions' way of matching answers: as sets of numbers, dates and normalised texts."""

import contextlib
import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime

from .parts import Case, Score, Setup

MAX_ANSWER = 2_000
_PLAIN_MARKS = str.maketrans(
    dict.fromkeys("\u2018\u2019\u00b4`", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
)
# A citation, a footnote's mark or a detail in brackets.
_AFTERTHOUGHT = re.compile(r"(?<=.)\[[^\[\]]*\]$|[•♦†‡*#+]$|(?<=.) \([^()]*\)$")
_NUMBER = r"[$£€]?([-+]?(?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+))%?"
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DATES = ("%Y-%m-%d", "%B %d, %Y", "%B %d %Y", "%d %B %Y", "%b %d, %Y", "%d %b %Y")
# An item may itself hold a comma or "and", so each way of reading a list is tried.
_SEPARATORS = (r"\|", r"\n", ";", ", ", ",", r",? and |, ")

Value = float | date | str


async def denotation(case: Case, answer: str, setup: Setup) -> Score:
    """The same items in any order. Case, accents, footnotes and the spelling of numbers and dates do not count."""
    truth = case.truth if isinstance(case.truth, list) else str(case.truth).split("|")
    if len(answer) > MAX_ANSWER:
        return Score(False, "The answer is too long to be a list of items.")
    answer = answer.strip("*` \n")
    readings = [[answer], *(re.split(separator, answer) for separator in _SEPARATORS)]
    return Score(any(_are_same(truth, reading) for reading in readings), f"The truth is {' | '.join(truth)}")


def _are_same(truth: Sequence[str], answer: Sequence[str]) -> bool:
    """As in the data set's own scoring, the truth may be a number with a unit, but the answer may not."""
    wanted = {_value(text, with_unit=True): text for text in map(_normalised, truth)}
    given = {_value(text): text for text in map(_normalised, answer)}
    return len(wanted) == len(given) and all(value in given or text in given.values() for value, text in wanted.items())


def _normalised(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.translate(_PLAIN_MARKS))
    text, before = " ".join("".join(c for c in letters if unicodedata.category(c) != "Mn").split()), ""
    while text != before:
        before = text
        text = re.sub(r'^"([^"]*)"$', r"\1", _AFTERTHOUGHT.sub("", text).strip()).removesuffix(".")
    return text.lower()


def _value(text: str, with_unit: bool = False) -> Value:
    if number := re.fullmatch(_NUMBER + r"(?: ?[a-z]+)?" * with_unit, text):
        return round(float(number[1].replace(",", "")), 6)
    if text in _NUMBER_WORDS:
        return _NUMBER_WORDS.index(text)
    for form in _DATES:
        with contextlib.suppress(ValueError):
            return datetime.strptime(text, form).date()
    return text
