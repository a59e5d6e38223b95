"""The stock scorers. None of them evaluates an answer's text on the host."""

import re
import string
import unicodedata
from fractions import Fraction

from ..common.masking import Masker
from ..models.base import Model
from ..models.model_client import Budget, ModelClient
from ..prompts import prompt
from .parts import Case, Score, Setup
from .solvers import testing_env

_NUMBER = re.compile(r"(?:(?<![\w)])-)?(?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+)")


async def number(case: Case, answer: str, setup: Setup) -> Score:
    """The last number in the answer."""
    found, truth = _NUMBER.findall(answer.replace("$", "")), _as_number(str(case.truth))
    if not found or truth is None:
        return Score(False, "The truth is not a number." if found else "The answer has no number.")
    return Score(_equal(_as_number(found[-1]), truth), f"Read {found[-1]}.")


async def same(case: Case, answer: str, setup: Setup) -> Score:
    """The same number, or the same text but for case, spacing, and the quotes or full stop around it."""
    ours, theirs = (" ".join(_folded(text).split()).strip("*`'\" ").rstrip(".") for text in (answer, str(case.truth)))
    is_id = re.match(r"0\d", theirs)
    return Score(ours == theirs or (not is_id and _equal(_as_number(ours), _as_number(theirs))))


async def exact(case: Case, answer: str, setup: Setup) -> Score:
    """GAIA's rules: a number, a list in order, or text less its case, spaces and punctuation."""
    truth = str(case.truth)
    ours, theirs = re.split("[,;]", answer), re.split("[,;]", truth)
    if len(theirs) == 1 or _as_number(truth) is not None:
        return Score(_same_item(answer, truth))
    return Score(len(ours) == len(theirs) and all(map(_same_item, ours, theirs)))


async def words(case: Case, answer: str, setup: Setup) -> Score:
    """HotpotQA's exact match, which also ignores articles."""
    ours, theirs = (_bare(re.sub(r"(?i)\b(a|an|the)\b", " ", text)) for text in (answer, str(case.truth)))
    return Score(ours == theirs)


async def latex(case: Case, answer: str, setup: Setup) -> Score:
    """Numbers and simple fractions by value, and other formulas as text. Equal forms may be missed."""
    ours, theirs = _tidy(answer), _tidy(str(case.truth))
    if ours == theirs or _value(theirs) is None:
        return Score(ours == theirs, f"Read {ours[:200]}.")
    if _value(ours) is not None or re.search(r"[\\/^]", ours) or _as_number(theirs) is None:
        return Score(_equal(_value(ours), _value(theirs)), f"Read {ours[:200]}.")
    return await number(Case(case.problem, theirs), answer, setup)


async def judge(case: Case, answer: str, setup: Setup) -> Score:
    model: Model = setup.reflector_model or setup.model
    question = f"Question: {case.problem.question}\nTrue answer: {case.truth}\nAnswer given: {answer[:4000]}"
    reply = await ModelClient(model, Masker(), Budget(), lambda event: None).ask("grade", prompt("grade"), question)
    grade = re.search(r"\b(NOT[ _]ATTEMPTED|NOT CORRECT|INCORRECT|CORRECT)\b", reply.upper())
    return Score(bool(grade and grade[1] == "CORRECT"), grade[1].lower() if grade else "The judge gave no grade.")


async def tests(case: Case, answer: str, setup: Setup) -> Score:
    """In a sandbox of its own, which the solver never sees."""
    async with testing_env(case.problem.details["language"], setup) as env:
        rewards, messages = await env.step(answer, case.truth)
    return Score(all(rewards), "" if all(rewards) else messages[rewards.index(False)])


def _as_number(text: str) -> Fraction | None:
    text = re.sub("[$%]", "", text).strip().rstrip(".")
    return Fraction(text.replace(",", "")) if len(text) < 1000 and _NUMBER.fullmatch(text) else None


def _equal(ours: Fraction | None, theirs: Fraction | None) -> bool:
    """Whole numbers exactly, and others but for the noise of floating point."""
    if ours is None or theirs is None:
        return False
    return abs(ours - theirs) <= min(abs(theirs) / 10**12, Fraction(1, 10**6))


def _same_item(ours: str, theirs: str) -> bool:
    if (value := _as_number(theirs)) is not None:
        return _equal(_as_number(ours.strip("*` ")), value)
    return _bare(ours) == _bare(theirs)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _bare(text: str) -> str:
    return "".join(_folded(text).translate(str.maketrans("", "", string.punctuation)).split())


def _tidy(text: str) -> str:
    text = re.sub(r"(?s).*\\boxed\{(.*)\}.*", r"\1", text) if "\\boxed{" in text and "}" in text else text
    text = re.sub(r"\\(?:text|mbox|mathrm)\{([^{}]*)\}", r"\1", text)
    text = re.sub(r"\\left|\\right|\\[!,;()\[\] ]|\^\{?\\circ\}?|\\?[$%]|°|\s", "", text).rstrip(".")
    text = re.sub(r"\\[dt]?frac(\d)(\d)", r"\\frac{\1}{\2}", text)
    return re.sub(r"\\sqrt(\d)", r"\\sqrt{\1}", re.sub(r"^[a-z]=", "", text).replace("dfrac", "frac"))


def _value(text: str) -> Fraction | None:
    fraction = re.fullmatch(r"(-?)(?:\\frac\{(-?\d+)\}\{([1-9]\d*)\}|(\d+)/([1-9]\d*))", text)
    if not fraction or len(text) > 1000:
        return _as_number(text)
    return int(f"{fraction[1]}1") * Fraction(int(fraction[2] or fraction[4]), int(fraction[3] or fraction[5]))
