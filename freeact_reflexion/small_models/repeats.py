"""Tells when an action has failed before, and nothing has happened since that could make it work."""

import ast
import builtins
from collections.abc import Sequence

from ..common.names import binds, reads_in_order
from ..common.syntax import parse, without_layout
from ..events import Step

_LACKS = ("ImportError", "ModuleNotFoundError", "FileNotFoundError")


def would_fail_again(code: str, steps: Sequence[Step]) -> bool:
    mark = without_layout(code)
    runs = [number for number, step in enumerate(steps) if without_layout(step.code) == mark]
    if not (code and runs and (failure := steps[runs[-1]].result.failure)):
        return False
    since = steps[runs[-1] + 1 :]
    if failure.summary.startswith(_LACKS) and any(not step.result.failure for step in since):
        return False
    inherited = reads_in_order(_statements(code)) - set(vars(builtins))
    return not any(inherited & _names_worked_on(step.code) for step in since)


def _names_worked_on(code: str) -> set[str]:
    """Those that the code binds, or uses other than to print them."""
    names: set[str] = set()
    for statement in _statements(code):
        if not ast.unparse(statement).startswith("print("):
            names |= binds(statement) | {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    return names


def _statements(code: str) -> list[ast.stmt]:
    tree = parse(code)
    return tree.body if tree else []
