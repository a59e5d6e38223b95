"""Withdraws a small model's reply that is plainly made up, and has it asked again.

Told of its mistake, such a model repeats it. So the reply stays out of the conversation.
"""

import asyncio
import re
from collections.abc import Sequence

from .briefing import Briefer
from .events import Notice, Step
from .models.calling import Reply
from .text import numbers_in

_SKILL_IMPORT = re.compile(r"^from (\w+_\w+) import \1\b", re.MULTILINE)
_FLOAT_NOISE = re.compile(r"\d+\.\d*(0{6}|9{6})\d+")


class Coach:
    def __init__(self, briefer: Briefer) -> None:
        self._briefer = briefer
        self._doubted: set[int] = set()

    async def withdraws(self, reply: Reply, steps: Sequence[Step]) -> bool:
        """`steps` are those of this attempt so far."""
        briefer, conversation = self._briefer, self._briefer.conversation
        if not briefer.info.small:
            return False
        if not steps and briefer.shows_a_skill and (imported := _SKILL_IMPORT.search(reply.code)):
            if imported[1] in await asyncio.to_thread(briefer.crew.library.skills):
                return False
            briefer.emit(Notice(f"There is no skill {imported[1]}, so the model is asked to write the code."))
            await briefer.withdraw_skill()
            return True
        if reply.message.actions or conversation.attempt in self._doubted:
            return False
        if advice := _about_numbers(reply.message.text, briefer.task.text, steps):
            self._doubted.add(conversation.attempt)
            briefer.emit(Notice("No output bears out that answer, so the model is asked again."))
            conversation.append(advice)
        return bool(advice)


def _about_numbers(answer: str, task: str, steps: Sequence[Step]) -> str:
    """What to tell the model, if the answer has new numbers and none of them was printed."""
    claimed = set(numbers_in(answer)) - set(numbers_in(task))
    printed = {float(n) for step in steps if not step.result.failure for n in numbers_in(step.result.text)}
    if not (steps and claimed) or any(_rounds_to(value, number) for number in claimed for value in printed):
        return ""
    last = steps[-1].result
    if last.failure or not last.text:
        return "Do not answer yet. Write code that prints the result."
    output = _FLOAT_NOISE.sub(lambda number: f"{float(number[0]):.12g}", last.text)
    if last.images or len(output) > 200 or len(numbers_in(output)) > 2:
        return "Use only numbers that the code printed. If the result is not among them, write code that prints it."
    return f"Answer with exactly this output: {output}"


def _rounds_to(value: float, written: str) -> bool:
    """A share may be given as a percentage."""
    half_step = 0.51 * 10.0 ** -len(written.partition(".")[2][:12])
    return any(abs(form - float(written)) <= half_step for form in (value, value * 100))
