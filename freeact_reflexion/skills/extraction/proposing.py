"""Finds what in a session's code is worth keeping, and proposes a candidate for it."""

import ast
import re
from collections.abc import Collection
from dataclasses import replace

from ...common.names import Function, called, calls_in, imported_modules
from .candidate import Candidate
from .job import Job, quoted_steps, working_steps
from .lifting import lift, only_calls
from .statements import needed_for, of_code
from .wrapping import stale_values, wrap

LOOKED_BACK = 3
# Less than this, counted in calls and loops, is as quickly written again as found.
MIN_SUBSTANCE = 2

_ONLY_OUTPUT = re.compile(r"print|(?s:.*)\.(write|write_text|close)")
_HANDS_ON = re.compile(r"print|display|round|str|open|write\w*|to_\w+|dumps?|items|join|format|save\w*|ExcelWriter")
_SOURCE_FILES = (".py", ".js", ".ts", ".rs", ".go", ".c", ".java", ".sh", ".md", ".toml", ".yaml", ".yml", ".html")


def new_function(job: Job) -> Candidate | None:
    """A function that the last turn defined and used."""
    work, working = job.work, working_steps(job.work)
    since, quoted = len(work.steps) - len(work.turn.steps), quoted_steps(work, working)
    for step in reversed(quoted or working[-LOOKED_BACK:]):
        until = [s for s in job.session if s.step <= step]
        result = [s for s in until if s.step == step and s.is_work]
        if lifted := lift(until, result, [work.steps[step].result], since=since):
            part = replace(job, statements=needed_for(result, until), shown=(step,))
            general = _without_stale_values(part, lifted)
            return general and replace(general, whole=False, gave_result=step in (*quoted, working[-1]))
    return None


def whole_job(job: Job) -> Candidate | None:
    """The model's own function if the job is one call of that, and otherwise the job in a new function."""
    lifted = lift(job.statements, job.statements, job.expected)
    if lifted and only_calls(job.statements, [lifted.name]):
        return _without_stale_values(job, replace(lifted, whole=True))
    name = last_function(job)
    wrapped = wrap(job, name)
    return wrapped and replace(wrapped, function=name)


def _without_stale_values(job: Job, lifted: Candidate) -> Candidate | None:
    """A function that has this month's file or date written into it is wrapped in one that takes them."""
    module = of_code(lifted.source)
    if not stale_values(job, module, of_code(lifted.call)):
        return lifted
    main = next(s.node for s in module if isinstance(s.node, Function) and s.node.name == lifted.name)
    wrapped = wrap(job, lifted.name, ast.get_docstring(main) or "")
    return wrapped and replace(wrapped, function=lifted.name)


def last_function(job: Job) -> str:
    """The job's own function whose value is its result, if the code after that only shows it or writes it out."""
    defined = {s.node.name for s in job.statements if isinstance(s.node, Function)}
    callers = [s for s in job.statements if s.is_work and s.reads & defined]
    if not callers:
        return ""
    outermost = [call for call in calls_in(callers[-1].node) if called(call) in defined][:1]
    inner = calls_in(*outermost)
    rest = [s.node for s in job.statements[job.statements.index(callers[-1]) :] if s.is_work]
    hands_on = all(call in inner or _HANDS_ON.fullmatch(called(call)) for call in calls_in(*rest))
    is_only_result = not any("print(" in statement.text for statement in callers[:-1])
    return called(outermost[0]) if outermost and hands_on and is_only_result else ""


def skills_called(job: Job, skills: Collection[str]) -> dict[str, str]:
    """The names that the job imports from skills, each with its skill."""
    imports = [statement for statement in job.statements if statement.is_import]
    return {
        name: module for s in imports for module in imported_modules(s.node) if module in skills for name in s.binds
    }


def is_worth_saving(job: Job, skills: Collection[str]) -> bool:
    """Fixing a source file is seldom work that recurs, and a line or two is no job."""
    changes = job.work.files.changes(job.work.turn.position).items()
    if any(
        old and new and path.endswith(_SOURCE_FILES) and path not in job.written - job.inputs
        for path, (old, new) in changes
    ):
        return False
    nodes = [node for statement in job.statements for node in ast.walk(statement.node)]
    calls = [n for n in nodes if isinstance(n, ast.Call) and not _ONLY_OUTPUT.fullmatch(ast.unparse(n.func))]
    loops = [node for node in nodes if isinstance(node, ast.For | ast.While | ast.comprehension)]
    has_function = any(isinstance(node, Function) for node in nodes)
    return has_function or len(calls) + len(loops) >= MIN_SUBSTANCE * (3 if skills_called(job, skills) else 1)
