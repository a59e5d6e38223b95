"""A model as the judge of an attempt."""

import contextlib
import re
from dataclasses import dataclass

from ..common.decisions import Opinion
from ..common.text import one_line, paragraphs, shorten
from ..core.describing import describe_step
from ..errors import ModelError
from ..events import Verdict
from ..prompts import prompt
from .attempt import Attempt

JUDGED_STEPS = 6
JUDGED_CHARACTERS = 9_000

_WORD = r"(pass|fail|yes|no|correct|incorrect|success)(?:ed|ure)?\b"
_NOT_A_CHOICE = r"(?![ *]*(?:or\b|/|\|))"
# "No" is a verdict where it stands alone, and not in "No idea".
_ALONE = r"(?=[ *_]*(?:$|[.,;:!(\u2013\u2014-]|score\b))"
_VERDICTS = (
    re.compile(rf"(?:verdict|status)\W+(?=pass|fail){_WORD}{_NOT_A_CHOICE}", re.IGNORECASE),
    re.compile(rf"(?:verdict|status)\W+{_WORD}{_ALONE}", re.IGNORECASE | re.MULTILINE),
    re.compile(rf"\A\W*{_WORD}{_ALONE}", re.IGNORECASE | re.MULTILINE),
)


@dataclass(frozen=True)
class Judge(Opinion):
    """Has the reflector model read the attempt. Its approval leaves the outcome `unverified`."""

    criteria: str = ""

    async def __call__(self, attempt: Attempt) -> Verdict:
        steps = attempt.steps[-JUDGED_STEPS:]
        question = paragraphs(
            f"Task: {shorten(attempt.task, 2000)}",
            self.criteria and f"Criteria: {self.criteria}",
            *(describe_step(step, JUDGED_CHARACTERS // len(steps)) for step in steps),
            "" if steps else "No code was run.",
            f"The answer given: {shorten(attempt.answer, 2000)}",
            "Was the task done correctly?",
        )
        verdict = read_judgement(await attempt.ask(prompt("judge"), question))
        if not verdict.by:  # That is the judge's fault, so it gets one more try, and the attempt stands.
            with contextlib.suppress(ModelError):
                return read_judgement(await attempt.ask(prompt("judge"), paragraphs(question, prompt("judge_again"))))
        return verdict


def read_judgement(reply: str) -> Verdict:
    """A reply with no verdict gives one that is `by` nobody."""
    said = one_line(reply, 600)
    found = next(filter(None, (pattern.findall(reply) for pattern in _VERDICTS)), None)
    if not found and len(capitals := set(re.findall(r"\b(PASS|FAIL)\b", reply))) == 1:
        found = list(capitals)
    if not found:
        return Verdict("unverified", f"The judge gave no verdict. {said}".strip())
    approved = found[-1].lower() in ("pass", "yes", "correct", "success")
    scores = re.findall(r"score\W+(\d+(?:\.\d+)?)", reply, re.IGNORECASE)
    score = min(1.0, float(scores[-1]) / 10) if scores else float(approved)
    return Verdict("unverified" if approved else "failed", f"The judge said: {said}", score, "judge")
