"""Works out which skills a turn used, and whether each worked."""

import ast
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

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
    bindings, names = _bindings_and_names(step.code)
    imported = []
    for name, module in bindings:
        if module is None:
            bound.pop(name, None)
        elif module in skills:
            imported.append(module)
            bound[name] = module
    called = [bound[name] for name in names if name in bound]
    return list(dict.fromkeys([*called, *(imported if step.result.failure else [])]))


@lru_cache(maxsize=10_000)  # Each turn goes over all of the session's earlier steps again.
def _bindings_and_names(code: str) -> tuple[list[tuple[str, str | None]], list[str]]:
    """The names that the code imports, each with its package, or defines, with None. Then all that it mentions."""
    bindings: list[tuple[str, str | None]] = []
    names = []
    for node in ast.walk(parse(code) or ast.Pass()):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                module = (getattr(node, "module", None) or alias.name).partition(".")[0]
                bindings.append((alias.asname or alias.name.partition(".")[0], module))
        elif isinstance(node, ast.FunctionDef):
            bindings.append((node.name, None))
        elif isinstance(node, ast.Name):
            names.append(node.id)
    return bindings, list(dict.fromkeys(names))
