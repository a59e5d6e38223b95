"""Has the reflector rewrite a job as a function, which then reads better than one that is wrapped."""

import re
from dataclasses import dataclass, replace

from ...common.names import Function, imported_modules
from ...common.text import fenced, shorten
from ...core.context import RunContext
from ...errors import ModelError
from ...models.model_client import BudgetExceededError
from ...models.parsing import ReplyParser
from ...prompts import prompt
from .candidate import Candidate, valid_name
from .features import features_of
from .job import Job
from .lifting import lift, only_calls
from .statements import joined, of_code
from .wrapping import stale_values

MAX_REWRITTEN = 6_000


@dataclass(frozen=True)
class Rewrite:
    """Where there is no `candidate` to trust, the `name` that the reflector chose may still serve."""

    candidate: Candidate | None = None
    name: str = ""


async def rewrite(ctx: RunContext, job: Job, skills: set[str]) -> Rewrite:
    """`skills` are those that the job calls."""
    code, task = joined(job.statements), "\n".join(job.tasks)
    expected = "\n".join(result.text for result in job.expected)
    if len(code) > MAX_REWRITTEN:
        return Rewrite()
    question = f"Task: {shorten(task, 1000)}\n\n{fenced(code)}\n\nIt printed:\n{shorten(expected, 400) or '(nothing)'}"
    try:
        reply = await ctx.ask(prompt("skill"), question, "skill")
    except (ModelError, BudgetExceededError):
        return Rewrite()
    parser = ReplyParser()
    parser.feed(reply)
    statements = of_code(parser.close()[1].code or "")
    candidate = lift(statements, statements, job.expected)
    if candidate is None:
        names = [statement.node.name for statement in statements if isinstance(statement.node, Function)]
        return Rewrite(name=_telling(names[-1]) if names else "")
    module, call = of_code(candidate.source), of_code(candidate.call)
    # A function that has the answer written into it would pass its replay too.
    values = set(re.findall(r"\w[\w.]*\w", expected)) - set(re.findall(r"\w[\w.]*\w", f"{code} {task}"))
    cheats = values & set(re.findall(r"\w[\w.]*\w", _without_docstrings(candidate.source) + candidate.call))
    # So would one without a rule or a guard that made no difference this month.
    before, after = (features_of([s.node for s in part]) for part in (job.statements, [*module, *call]))
    is_faithful = before.tested <= after.words | after.numbers and before.guards <= after.guards
    is_whole = only_calls(call, [candidate.name]) and skills <= set(imported_modules(*(s.node for s in module)))
    is_general = f"def {candidate.name}()" not in candidate.source and not stale_values(job, module, call)
    is_trusted = is_faithful and is_whole and is_general and not cheats
    return Rewrite(replace(candidate, whole=True) if is_trusted else None, _telling(candidate.name))


def _telling(name: str) -> str:
    return valid_name(name) if "_" in name.strip("_") else ""


def _without_docstrings(source: str) -> str:
    return re.sub(r'(?s)(?<=:\n)\s*""".*?"""', "", source)
