"""Withdraws a small model's reply that is plainly made up, and has it asked again.

Told of its mistake, such a model repeats it. So the reply stays out of the conversation.
"""

import ast
import asyncio
import re
from collections.abc import Sequence

from ..common.syntax import parse
from ..common.text import numbers_in
from ..events import Notice, Step
from ..models.calling import Reply
from ..skills.skill import Skill
from .briefing import Briefer

_SKILL_IMPORT = re.compile(r"^from (\w+_\w+) import \1\b", re.MULTILINE)
# The markers of a list, and digits in a word such as UTF-8.
_NO_CLAIM = re.compile(r"^[ \t]*\d+[.)] |[A-Za-z_]-?\d+", re.MULTILINE)
_EXPONENTIAL = re.compile(r"(?<![\d.])\d{1,20}(?:\.\d{1,20})?e[-+]\d\d")
_FLOAT_NOISE = re.compile(r"(?<!\d)\d{1,20}\.\d{0,12}(0{6}|9{6})\d{1,12}")


class Coach:
    def __init__(self, briefer: Briefer) -> None:
        self._briefer = briefer
        self._doubted: set[int] = set()

    async def withdraws(self, reply: Reply, steps: Sequence[Step]) -> bool:
        """`steps` are those of this attempt so far."""
        briefer, conversation = self._briefer, self._briefer.conversation
        if not briefer.info.small:
            return False
        if not steps and briefer.called_skill and (imported := _SKILL_IMPORT.search(reply.code)):
            skill = (await asyncio.to_thread(briefer.library.skills)).get(imported[1])
            if skill and _calls_rightly(reply.code, skill):
                return False
            fault = f"That is not how {skill.name} is called" if skill else f"There is no skill {imported[1]}"
            briefer.emit(Notice(f"{fault}, so the model is asked to write the code."))
            await briefer.withdraw_skill()
            return True
        is_prose = not (reply.message.actions or reply.cut or reply.broken or briefer.brief.answer_format)
        may_not_act = not steps and briefer.info.actions != "fenced"  # A `ProseModel` is meant to run no code.
        if not is_prose or may_not_act or conversation.attempt in self._doubted:
            return False
        # Before any action, an answer may rest on what earlier turns found.
        given = briefer.brief.task if steps else "\n".join(message.text for message in conversation.history.messages)
        if advice := _about_numbers(reply.message.text, given, steps):
            self._doubted.add(conversation.attempt)
            briefer.emit(Notice("No output bears out that answer, so the model is asked again."))
            conversation.append(advice)
        return bool(advice)


def _calls_rightly(code: str, skill: Skill) -> bool:
    """The code leaves the skill's function as it is, and passes it a number of arguments that it takes."""
    match parse(f"def {next(iter(skill.signatures), '')}: pass"):
        case ast.Module(body=[ast.FunctionDef(name=skill.name, args=ast.arguments(vararg=None, kwarg=None) as takes)]):
            most = len(takes.posonlyargs + takes.args + takes.kwonlyargs)
            least = most - len(takes.defaults) - len(takes.kwonlyargs)
        case _:
            return True
    nodes = ast.walk(parse(code) or ast.Pass())
    calls = (node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == skill.name)
    return f"def {skill.name}(" not in code and all(least <= len(c.args) + len(c.keywords) <= most for c in calls)


def _about_numbers(answer: str, given: str, steps: Sequence[Step]) -> str:
    """What to tell the model, if the answer has new numbers and none of them was printed."""
    claimed = set(numbers_in(_NO_CLAIM.sub("", answer))) - set(numbers_in(given))
    outputs = "\n".join(step.result.text for step in steps if not step.result.failure)
    printed = [float(number) for number in (*numbers_in(outputs), *_EXPONENTIAL.findall(outputs))]
    if not claimed or any(_rounds_to(value, number) for number in list(claimed)[:50] for value in printed):
        return ""
    last = steps[-1].result if steps else None
    if not last or last.failure or not last.text:
        return "Do not answer yet. Write code that prints the result."
    output = _FLOAT_NOISE.sub(lambda number: f"{float(number[0]):.12g}", last.text)
    if len(output) < 200 and len(numbers_in(output)) == 1 and not (last.images or "[" in output):
        return f"Answer with exactly this output: {output}"
    if not printed:  # The answer's number may well be a count of what the output lists.
        return ""
    return "Use only numbers that the code printed. If the result is not among them, write code that prints it."


def _rounds_to(value: float, written: str) -> bool:
    """A share may be given as a percentage."""
    half_step = 0.51 * 10.0 ** -len(written.partition(".")[2][:12])
    return any(abs(form - float(written)) <= half_step for form in (value, value * 100))
