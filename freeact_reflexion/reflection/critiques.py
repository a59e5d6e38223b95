"""Has a model turn a failure and its evidence into a few sentences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..common.text import fenced, paragraphs, shorten
from ..core.context import RunContext
from ..core.describing import describe_steps, findings_text
from ..errors import ModelError
from ..events import Notice, Step
from ..models import prices
from ..models.base import Message, Request
from ..models.model_client import BudgetExceededError
from ..prompts import prompt
from ..small_models.profile import profile_of

MAX_QUESTION = 24_000
MAX_CRITIQUE = 600

_LAYOUT = re.compile(r"```\w*|^\W*what (went wrong|to do instead|should be done instead)[:*]+|^\s*[-*] ", re.I | re.M)
_NOTHING = re.compile(r"NOTHING TO LEARN|(?i:^\W*((there is|there's) )?nothing(( \w+){0,2} to learn\b|\W*$))")
_ERROR_LINE = re.compile(r"[\w.]*(Error|Exception)(: .*)?")


@dataclass(frozen=True)
class FailedWork:
    """What the critic is shown. A failed action has only its step. `verdict` says why an attempt was rejected."""

    steps: Sequence[Step]
    answer: str = ""
    verdict: str = ""
    findings: Sequence[str] = ()
    diff: str = ""


async def write_critique(ctx: RunContext, work: FailedWork) -> str | None:
    """There is none if the call fails, or the reflector finds nothing to learn."""
    request = Request(prompt("critique"), (Message("user", _question(ctx, work)),), "critique")
    try:
        reply = await ctx.call_model(request)
    except (ModelError, BudgetExceededError) as error:
        ctx.emit(Notice(f"Going on without a critique. {error}"))
        return None
    # Spaces inside a line may be part of the advice.
    text = " ".join(filter(None, map(str.strip, _LAYOUT.sub(" ", reply.message.text).splitlines())))
    if _NOTHING.search(text) or _only_repeats_the_error(text, work):
        return None
    is_whole = len(text) <= MAX_CRITIQUE and not reply.cut and not text.endswith(":")
    return (text if is_whole else _whole_sentences(text[:MAX_CRITIQUE])) or None


def _question(ctx: RunContext, work: FailedWork) -> str:
    """The steps get whatever room the rest leaves."""
    budget = min(MAX_QUESTION, prices.context_window(ctx.reflector.info) or MAX_QUESTION)
    task = f"Task: {shorten(ctx.task, budget // 8)}"
    # With no steps, the answer is all the work that there is to review.
    answer = shorten(work.answer, budget // (20 if work.steps else 2))
    ending = paragraphs(
        f"Its changes to files:\n{fenced(shorten(work.diff, budget // 5), 'diff')}" if work.diff else "",
        f"The answer given: {answer}" if answer else "",
        shorten(work.verdict, budget // 6),
        shorten(findings_text(work.findings), budget // 8),
        "In two short sentences: what went wrong, and what should be done instead?",
        prompt("nothing_to_learn") if profile_of(ctx.reflector).judges_well else "",
    )
    return paragraphs(task, describe_steps(work.steps, budget - len(task) - len(ending)), ending)


def _only_repeats_the_error(text: str, work: FailedWork) -> bool:
    def bare(line: str) -> str:
        return line.strip(" `.").casefold()

    errors = [bare(step.result.failure.summary) for step in work.steps if step.result.failure]
    is_one_error_line = _ERROR_LINE.fullmatch(text.strip(" `.")) and not re.search(r"[.;,] \w", text)
    return bool(is_one_error_line) or any(bare(text) in error for error in errors)


def _whole_sentences(text: str) -> str:
    """Drop a last sentence that a limit cut short."""
    ends = [match.end() for match in re.finditer(r"(?<!\b\w)[.!?](?= |$)|。", text)]
    return text[: ends[-1]] if ends else text
