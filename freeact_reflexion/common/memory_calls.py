"""Takes calls of the kernel's memory functions out of code, since they are no part of the work."""

import ast
from collections.abc import Collection
from dataclasses import replace

from ..events import Step
from .syntax import parse

NAMES = ("remember", "search_sessions")


def without_memory_calls(step: Step, names: Collection[str] = NAMES) -> Step:
    """Lines keep their numbers. The id that a closing `remember` showed leaves the output too."""
    tree = parse(step.code) if any(f"{name}(" in step.code for name in names) else None
    calls = [node for node in tree.body if _is_call(node, names)] if tree else []
    if not (tree and calls):
        return step
    lines = [line.encode(errors="replace") for line in step.code.split("\n")]
    for node in reversed(calls):
        first, last = node.lineno - 1, (node.end_lineno or 0) - 1
        before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :].lstrip(b" ;")
        lines[first : last + 1] = [before + after, *[b""] * (last - first)]
    result, (earlier, _, shown) = step.result, step.result.text.rpartition("\n")
    if calls[-1] is tree.body[-1] and shown.isdecimal():
        result = replace(result, text=earlier)
    return replace(step, code=b"\n".join(lines).decode(), result=result)


def _is_call(node: ast.stmt, names: Collection[str]) -> bool:
    match node:
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=[ast.Call(func=ast.Name(id=name))])):
            return name in names
        case ast.Expr(value=ast.Call(func=ast.Name(id=name))):
            return name in names
    return False
