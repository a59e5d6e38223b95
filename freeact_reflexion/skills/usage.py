"""Works out which skills a turn used, and whether each worked."""

import ast
from collections.abc import Collection, Mapping, Sequence

from ..common.syntax import parse
from ..events import Step
from .skill import Skill


def uses_in(earlier: Sequence[Step], steps: Sequence[Step], skills: Mapping[str, Skill]) -> dict[str, bool | None]:
    """For each skill that `steps` used: True if it ever ran, False if it only raised, None if other code failed."""
    bound = {name: name for name, skill in skills.items() if skill.kind == "tool"}
    results: dict[str, bool | None] = {}
    for step in earlier:
        _used(step, skills, bound)
    for step in steps:
        for name in _used(step, skills, bound):
            raised = step.result.failure and any(frame.file == f"{name}.py" for frame in step.result.failure.frames)
            results[name] = True if step.result.status == "ok" else results.get(name) or (False if raised else None)
    return results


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
