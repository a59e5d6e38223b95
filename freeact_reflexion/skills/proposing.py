"""Finds what in a turn's code is worth keeping, and proposes candidates for it, best first."""

import ast
import re
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, replace

from ..checkpoints.files import FileHistory
from ..errors import ModelError
from ..events import Step
from ..models.calling import BudgetExceededError, Caller
from ..models.parsing import ReplyParser
from ..prompts import prompt
from ..text import fenced, shorten
from .candidate import Candidate
from .lifting import lift
from .statements import Statement, joined, needed_for, of_code, of_steps
from .wrapping import wrap

EARLIER_STEPS = 100
LOOKED_BACK = 3
MAX_REWRITTEN = 6_000
# Less than this, counted in calls and loops, is as quickly written again as found.
MIN_SUBSTANCE = 2


@dataclass(frozen=True)
class Work:
    """A turn's code and its effects. `failing` names the skills that it saw fail."""

    task: str
    session: str
    earlier: tuple[Step, ...]
    steps: tuple[Step, ...]
    verified: bool
    files: FileHistory
    position: int
    failing: frozenset[str] = frozenset()


async def propose(work: Work, skills: Collection[str], writer: Caller, asked: bool) -> AsyncIterator[Candidate]:
    steps = (*work.earlier[-EARLIER_STEPS:], *work.steps)
    since = len(steps) - len(work.steps)
    working = [number for number in range(since, len(steps)) if steps[number].result.status == "ok"]
    if not working or not (work.verified or asked or any("def " in step.code for step in work.steps)):
        return
    statements = of_steps(steps)
    for number in reversed(working[-LOOKED_BACK:]):
        until = [s for s in statements if s.step <= number]
        if lifted := lift(until, [s for s in until if s.step == number], since, steps[number].result.text):
            yield lifted
            break
    if not (work.verified or asked):
        return
    wanted = [s for s in statements if s.step == working[-1] or (s.step in working and s.writes_files)]
    code, expected = needed_for(wanted, statements), steps[working[-1]].result.text
    if not (asked or _is_substantial(code, skills)):
        return
    if rewritten := await _rewrite(work.task, joined(code), expected, writer):
        yield rewritten
    if wrapped := wrap(code, work.task, set(work.files.paths()), expected):
        yield wrapped


def _is_substantial(code: list[Statement], skills: Collection[str]) -> bool:
    nodes = [node for statement in code for node in ast.walk(statement.node)]
    calls = [node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") != "print"]
    loops = [node for node in nodes if isinstance(node, ast.For | ast.While | ast.comprehension)]
    leans_on_a_skill = any(set(re.findall(r"\w+", s.text)) & set(skills) for s in code if s.is_import)
    return len(calls) + len(loops) >= MIN_SUBSTANCE * (3 if leans_on_a_skill else 1)


async def _rewrite(task: str, code: str, expected: str, writer: Caller) -> Candidate | None:
    if len(code) > MAX_REWRITTEN:
        return None
    question = f"Task: {shorten(task, 1000)}\n\n{fenced(code)}\n\nIt printed:\n{shorten(expected, 400) or '(nothing)'}"
    try:
        reply = await writer.ask("skill", prompt("skill"), question)
    except (ModelError, BudgetExceededError):
        return None
    parser = ReplyParser()
    parser.feed(reply)
    statements = of_code(parser.close()[1].code or "")
    candidate = lift(statements, statements, 0, expected)
    if candidate is None:
        return None
    # A function that has the answer written into it would pass its replay too.
    values = set(re.findall(r"\w[\w.]*\w", expected)) - set(re.findall(r"\w[\w.]*\w", f"{code} {task}"))
    cheats = values & set(re.findall(r"\w[\w.]*\w", _without_docstrings(candidate.source) + candidate.call))
    return None if cheats or f"def {candidate.name}()" in candidate.source else replace(candidate, whole=True)


def _without_docstrings(source: str) -> str:
    return re.sub(r'(?s)(?<=:\n)\s*""".*?"""', "", source)
