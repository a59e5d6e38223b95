"""Has a model turn a failure and its evidence into a few sentences."""

import re
from collections.abc import Sequence

from ..common.text import fenced, paragraphs, shorten
from ..errors import ModelError
from ..events import Notice, Step
from ..models import prices
from ..models.base import Message, Request
from ..models.calling import BudgetExceededError, Caller
from ..prompts import prompt
from .showing import findings_text

MAX_QUESTION = 12_000
MAX_CRITIQUE = 600

_LAYOUT = re.compile(r"```\w*|^\W*what (went wrong|to do instead|should be done instead)[:*]+|^\s*[-*] ", re.I | re.M)


class Reflector:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self.small = caller.model.info.small

    async def critique(self, task: str, steps: Sequence[Step], ending: str = "") -> str | None:
        """`ending` says what was wrong beyond the steps. If the call fails there is no critique."""
        window = prices.context_window(self._caller.model.info)
        budget = min(MAX_QUESTION, window or MAX_QUESTION)
        parts = [
            f"Task: {shorten(task, budget // 5)}",
            *(describe_step(step, budget // (2 * len(steps))) for step in steps),
            shorten(ending, budget // 4 if steps else budget * 3 // 4),
            "In two short sentences: what went wrong, and what should be done instead?",
        ]
        try:
            reply = await self._caller.call(
                Request(prompt("critique"), (Message("user", paragraphs(*parts)),), "critique")
            )
        except (ModelError, BudgetExceededError) as error:
            self._caller.emit(Notice(f"Going on without a critique. {error}"))
            return None
        # Spaces inside a line may be part of the advice.
        text = " ".join(filter(None, map(str.strip, _LAYOUT.sub(" ", reply.message.text).splitlines())))
        is_whole = len(text) <= MAX_CRITIQUE and not reply.cut and not text.endswith(":")
        return (text if is_whole else _whole_sentences(text[:MAX_CRITIQUE])) or None


def describe_step(step: Step, budget: int) -> str:
    result = step.result
    findings = findings_text(result.failure.findings if result.failure else ())
    parts = (
        fenced(shorten(step.code, budget // 2)),
        f"Output:\n{shorten(result.text or '(none)', budget // 3)}",
        shorten(findings, budget // 2),
    )
    return "\n".join(filter(None, parts))


def _whole_sentences(text: str) -> str:
    """Drop a last sentence that a limit cut short."""
    ends = [match.end() for match in re.finditer(r"(?<!\b\w)[.!?](?= |$)|。", text)]
    return text[: ends[-1]] if ends else text
