"""Works out which skills a turn used, and whether each worked."""

import ast
import asyncio
from collections.abc import Collection, Sequence

from ..common.syntax import parse
from ..errors import InputError
from ..events import Emit, Notice, SkillUsed, Step, Verdict
from .library import Library


async def count_uses(
    library: Library, earlier: Sequence[Step], steps: Sequence[Step], verdict: Verdict, emit: Emit
) -> frozenset[str]:
    """Return the skills that raised and never worked in this turn."""
    if not steps:
        return frozenset()
    skills = await asyncio.to_thread(library.skills)
    bound = {name: name for name, skill in skills.items() if skill.kind == "tool"}
    results: dict[str, bool | None] = {}
    for step in (*earlier, *steps):
        used = _used(step, skills, bound)
        for name in used if any(step is own for own in steps) else ():
            raised = step.result.failure and any(frame.file == f"{name}.py" for frame in step.result.failure.frames)
            results[name] = True if step.result.status == "ok" else results.get(name) or (False if raised else None)
    for name, ran in results.items():
        emit(SkillUsed(name))
        if library.saved and ran is not None:
            try:
                await asyncio.to_thread(library.count, skills[name], ran and verdict.outcome != "failed")
            except (InputError, OSError) as error:
                emit(Notice(f"The use of {name} was not counted: {error}"))
    return frozenset(name for name, ran in results.items() if ran is False)


def _used(step: Step, skills: Collection[str], bound: dict[str, str]) -> list[str]:
    """`bound` maps the kernel's names to the skills that they came from, and is kept up to date."""
    nodes = list(ast.walk(parse(step.code) or ast.Pass()))
    imported = []
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                module = (getattr(node, "module", None) or alias.name).partition(".")[0]
                if module in skills:
                    imported.append(module)
                    bound[alias.asname or alias.name.partition(".")[0]] = module
        elif isinstance(node, ast.FunctionDef):
            bound.pop(node.name, None)
    called = [bound[node.id] for node in nodes if isinstance(node, ast.Name) and node.id in bound]
    return list(dict.fromkeys([*called, *(imported if step.result.failure else [])]))
