"""Skills that a session saved on its way to a whole job, and the other skills that the job is built on."""

import ast
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ...common.names import Function, called, calls_in, imported_modules
from ...common.syntax import parse_module
from ..library import Library
from ..skill import Skill, fingerprint_of
from .job import Job, job_of
from .lifting import module_of, source_of
from .matching import has_name, tree_of
from .statements import Statement, needed_for, of_code

_LOOKS = re.compile(r"print|display|len|head|tail|info|describe|list|tolist|to_string|isna|unique|value_counts")


def is_ours(skill: Skill, library: Library) -> bool:
    """Whether it is in the workspace, in the form in which skills are saved."""
    return Path(skill.path).parent == library.saved and "freeact-format" in skill.metadata


def dependents_of(name: str, skills: Iterable[Skill]) -> list[Skill]:
    """The skills that import it, directly or through others, each after those that it was found through."""
    imports = [(skill, set(imported_modules(tree_of(skill)))) for skill in skills]
    found, names = [], {name}
    while more := [skill for skill, modules in imports if skill.name not in names and modules & names]:
        found += more
        names |= {skill.name for skill in more}
    return found


def is_relied_on(skill: Skill, skills: dict[str, Skill], parts: Iterable[Skill] = ()) -> bool:
    """Whether it has been used, edited or given tests, or a skill other than `parts` imports it."""
    is_edited = skill.metadata.get("digest") != skill.digest or any(Path(skill.path).glob("tests/*.py"))
    importers = {other.name for other in dependents_of(skill.name, skills.values())} - {part.name for part in parts}
    return bool(skill.worked or skill.failed or is_edited or importers)


def fragments_of(job: Job, skills: dict[str, Skill], library: Library) -> list[Skill]:
    """What this session saved of the job's parts, less what another skill or the user relies on."""
    imported = imported_modules(*(statement.node for statement in job.statements))
    own = [s for s in skills.values() if is_ours(s, library) and s.metadata.get("session") == job.work.session]
    records = library.record.read() if own else {}
    confirmed = {name for name, stats in records.items() if stats.verdict == "verified"}
    unclaimed = [s for s in own if s.name not in {*imported, *confirmed} and "kept" not in s.metadata]
    return [skill for skill in unclaimed if _is_part_of(job, skill) and not is_relied_on(skill, skills)]


def _is_part_of(job: Job, skill: Skill) -> bool:
    defined = [s.node.name for s in job.statements if isinstance(s.node, Function)]
    function = skill.metadata.get("function", skill.name)
    if function in defined or any(has_name(skill, name) for name in defined):
        return True
    work = job.work
    for count in range(1, len(work.turns)):
        then = replace(work, turns=work.turns[:count])
        if then.id == skill.metadata.get("turn") and then.steps[:1] == work.steps[:1]:
            earlier = job_of(then, [s for s in job.session if work.turn_of(s.step) < count])
            return earlier is not None and all(_is_covered(statement, job) for statement in earlier.statements)
    return False


def _is_covered(statement: Statement, job: Job) -> bool:
    """Whether the job has this statement too, or has done it again, or it only showed that a step had worked."""
    if not statement.is_work or any(ast.dump(statement.node) == ast.dump(s.node) for s in job.statements):
        return True
    if isinstance(statement.node, ast.Expr) and not statement.writes_files:
        return all(_LOOKS.fullmatch(called(call)) for call in calls_in(statement.node))
    return bool(statement.binds) and statement.binds <= {name for s in job.statements for name in s.binds}


def calling_skills(job: Job, skills: Iterable[Skill]) -> Job:
    """The job with an import in place of each function that is, word for word, one of these skills."""
    by_name = {skill.name: skill for skill in skills}
    swapped = {}
    for statement in job.statements:
        skill = by_name.get(statement.node.name) if isinstance(statement.node, Function) else None
        module = module_of(statement, job.statements) if skill and skill.status != "flagged" else None
        is_same = skill and module and fingerprint_of(parse_module(source_of(module))) == skill.fingerprint
        if skill and is_same and _parameters(statement.node) in map(_parameters, tree_of(skill).body):
            (swapped[statement],) = of_code(f"from {skill.name} import {skill.name}", statement.step)
    if not swapped:
        return job
    statements = [swapped.get(statement, statement) for statement in job.statements]
    wanted = [s for s in statements if s.is_work and (s.reads or s.alters or not all(map(str.isupper, s.binds)))]
    return replace(job, statements=needed_for(wanted, statements))


def _parameters(node: ast.stmt) -> list[str] | None:
    return [parameter.arg for parameter in node.args.args] if isinstance(node, Function) else None
