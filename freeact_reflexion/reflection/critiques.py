"""Has a model turn a failure and its evidence into a few sentences."""

import re
from collections.abc import Sequence

from ..common.text import paragraphs, shorten
from ..core.context import RunContext
from ..core.describing import describe_step
from ..errors import ModelError
from ..events import Notice, Step
from ..models import prices
from ..models.base import Message, Request
from ..models.model_client import BudgetExceededError
from ..prompts import prompt

MAX_QUESTION = 12_000
MAX_CRITIQUE = 600

_LAYOUT = re.compile(r"```\w*|^\W*what (went wrong|to do instead|should be done instead)[:*]+|^\s*[-*] ", re.I | re.M)


async def write_critique(ctx: RunContext, steps: Sequence[Step], ending: str = "") -> str | None:
    """Have the reflector review these steps. `ending` says what else was wrong. If the call fails, there is none."""
    budget = min(MAX_QUESTION, prices.context_window(ctx.reflector.info) or MAX_QUESTION)
    question = paragraphs(
        f"Task: {shorten(ctx.task, budget // 5)}",
        *(describe_step(step, budget // (2 * len(steps))) for step in steps),
        shorten(ending, budget // 4 if steps else budget * 3 // 4),
        "In two short sentences: what went wrong, and what should be done instead?",
    )
    try:
        reply = await ctx.call_model(Request(prompt("critique"), (Message("user", question),), "critique"))
    except (ModelError, BudgetExceededError) as error:
        ctx.emit(Notice(f"Going on without a critique. {error}"))
        return None
    # Spaces inside a line may be part of the advice.
    text = " ".join(filter(None, map(str.strip, _LAYOUT.sub(" ", reply.message.text).splitlines())))
    is_whole = len(text) <= MAX_CRITIQUE and not reply.cut and not text.endswith(":")
    return (text if is_whole else _whole_sentences(text[:MAX_CRITIQUE])) or None


def _whole_sentences(text: str) -> str:
    """Drop a last sentence that a limit cut short."""
    ends = [match.end() for match in re.finditer(r"(?<!\b\w)[.!?](?= |$)|。", text)]
    return text[: ends[-1]] if ends else text
