"""Tells when a small model has made up a call of a skill, or the numbers in its answer."""

import ast
import re
from collections.abc import Sequence

from ..common.syntax import parse
from ..common.text import numbers_in
from ..events import Step

_SKILL_IMPORT = re.compile(r"^from (\w+_\w+) import \1\b", re.MULTILINE)
# The markers of a list, and digits in a word such as UTF-8.
_NO_CLAIM = re.compile(r"^[ \t]*\d+[.)] |[A-Za-z_]-?\d+", re.MULTILINE)
_EXPONENTIAL = re.compile(r"(?<![\d.])\d{1,20}(?:\.\d{1,20})?e[-+]\d\d")
_FLOAT_NOISE = re.compile(r"(?<!\d)\d{1,20}\.\d{0,12}(0{6}|9{6})\d{1,12}")


def imported_skill(code: str) -> str | None:
    """The name that the code imports in the way that an example imports a skill."""
    match = _SKILL_IMPORT.search(code)
    return match[1] if match else None


def calls_rightly(code: str, name: str, signatures: Sequence[str]) -> bool:
    """Whether the code leaves the skill's function as it is, and passes it a number of arguments that it takes."""
    match parse(f"def {next(iter(signatures), '')}: pass"):
        case ast.Module(body=[ast.FunctionDef(name=first, args=ast.arguments(vararg=None, kwarg=None) as takes)]) if (
            first == name
        ):
            most = len(takes.posonlyargs + takes.args + takes.kwonlyargs)
            least = most - len(takes.defaults) - len(takes.kwonlyargs)
        case _:
            return True
    nodes = ast.walk(parse(code) or ast.Pass())
    calls = (node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == name)
    return f"def {name}(" not in code and all(least <= len(c.args) + len(c.keywords) <= most for c in calls)


def advice_on_numbers(answer: str, given: str, steps: Sequence[Step]) -> str:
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
