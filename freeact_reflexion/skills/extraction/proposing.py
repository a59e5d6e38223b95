"""Finds what in a turn's code is worth keeping, and proposes candidates for it, best first."""

import ast
import re
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass, replace

from ...checkpoints.history import FileHistory
from ...common.text import fenced, numbers_in, shorten
from ...core.context import RunContext
from ...errors import ModelError
from ...events import ExecutionResult, Step
from ...models.model_client import BudgetExceededError
from ...models.parsing import ReplyParser
from ...prompts import prompt
from ...small_models.profile import profile_of
from .candidate import Candidate
from .lifting import lift
from .statements import Statement, joined, needed_for, of_code, of_steps
from .wrapping import wrap

EARLIER_STEPS = 100
LOOKED_BACK = 3
MAX_REWRITTEN = 6_000
# Less than this, counted in calls and loops, is as quickly written again as found.
MIN_SUBSTANCE = 2

_ONLY_OUTPUT = re.compile(r"print|(?s:.*)\.(write|write_text|close)")
_SOURCE_FILES = (".py", ".js", ".ts", ".rs", ".go", ".c", ".java", ".sh", ".md", ".toml", ".yaml", ".yml", ".html")


@dataclass(frozen=True)
class Trajectory:
    """A turn's code and its effects. It saw the user's lessons in `taught`, and the skills in `failing` fail."""

    task: str
    answer: str
    session: str
    earlier: tuple[Step, ...]
    steps: tuple[Step, ...]
    verified: bool
    files: FileHistory
    position: int
    taught: tuple[str, ...]
    failing: frozenset[str] = frozenset()


async def propose(ctx: RunContext, work: Trajectory, skills: Collection[str], asked: bool) -> AsyncIterator[Candidate]:
    steps = (*work.earlier[-EARLIER_STEPS:], *work.steps)
    since = len(steps) - len(work.steps)
    working = [number for number in range(since, len(steps)) if steps[number].result.status == "ok"]
    if not working or not (work.verified or asked or any("def " in step.code for step in work.steps)):
        return
    statements = of_steps(steps)
    result = _quoted(work, steps, working)
    for number in reversed(working[-LOOKED_BACK:]) if result is None else [result]:
        until = [s for s in statements if s.step <= number]
        if lifted := lift(until, [s for s in until if s.step == number], since, steps[number].result):
            yield replace(lifted, gave_result=number in (result, working[-1]))
            break
    if not (asked or (work.verified and not _edits_files(work))):
        return
    last = working[-1] if result is None else result
    wanted = [s for s in statements if s.step == last or (s.step in working and s.writes_files)]
    code, expected = needed_for(wanted, statements), steps[last].result
    if not (asked or _is_substantial(code, skills)):
        return
    wrapped = wrap(code, work.task, set(work.files.paths()), expected)
    rewrites_well = profile_of(ctx.reflector).rewrites_well
    if wrapped and not rewrites_well:
        yield wrapped
    if rewritten := await _rewrite(ctx, joined(code), expected):
        yield rewritten
    if wrapped and rewrites_well:
        yield wrapped


def _quoted(work: Trajectory, steps: Sequence[Step], working: list[int]) -> int | None:
    """The last step whose output has most of the answer's numbers. Later ones only looked things over."""
    said = _numbers(work.answer) - _numbers(work.task)
    counts = {number: len(said & _numbers(steps[number].result.text)) for number in reversed(working)}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def _numbers(text: str) -> set[float]:
    return {round(float(number), 2) for number in numbers_in(text)}


def _edits_files(work: Trajectory) -> bool:
    """Mending a source file is seldom work that recurs."""
    changes = work.files.changes(work.position).items()
    return any(old and new and path.endswith(_SOURCE_FILES) for path, (old, new) in changes)


def _is_substantial(code: list[Statement], skills: Collection[str]) -> bool:
    nodes = [node for statement in code for node in ast.walk(statement.node)]
    calls = [
        node for node in nodes if isinstance(node, ast.Call) and not _ONLY_OUTPUT.fullmatch(ast.unparse(node.func))
    ]
    loops = [node for node in nodes if isinstance(node, ast.For | ast.While | ast.comprehension)]
    leans_on_a_skill = any(set(re.findall(r"\w+", s.text)) & set(skills) for s in code if s.is_import)
    return len(calls) + len(loops) >= MIN_SUBSTANCE * (3 if leans_on_a_skill else 1)


async def _rewrite(ctx: RunContext, code: str, result: ExecutionResult) -> Candidate | None:
    """Have the reflector rewrite straight-line code as a function."""
    task, expected = ctx.task, result.text
    if len(code) > MAX_REWRITTEN:
        return None
    question = f"Task: {shorten(task, 1000)}\n\n{fenced(code)}\n\nIt printed:\n{shorten(expected, 400) or '(nothing)'}"
    try:
        reply = await ctx.ask(prompt("skill"), question, "skill")
    except (ModelError, BudgetExceededError):
        return None
    parser = ReplyParser()
    parser.feed(reply)
    statements = of_code(parser.close()[1].code or "")
    candidate = lift(statements, statements, 0, result)
    if candidate is None:
        return None
    # A function that has the answer written into it would pass its replay too.
    values = set(re.findall(r"\w[\w.]*\w", expected)) - set(re.findall(r"\w[\w.]*\w", f"{code} {task}"))
    cheats = values & set(re.findall(r"\w[\w.]*\w", _without_docstrings(candidate.source) + candidate.call))
    return None if cheats or f"def {candidate.name}()" in candidate.source else replace(candidate, whole=True)


def _without_docstrings(source: str) -> str:
    return re.sub(r'(?s)(?<=:\n)\s*""".*?"""', "", source)
