"""Parses code that a model wrote. Parsing runs none of it."""

import ast
import re
import warnings

_MAGIC = re.compile(r"^(\s*)[!%].*", re.MULTILINE)
# Deeper trees overflow the stack of `ast.unparse` and other visitors.
MAX_DEPTH = 100


def parse(code: str) -> ast.Module | None:
    """The tree, in which `!command` and `%magic` lines are `pass`; None if there is none."""
    for source in (code, _MAGIC.sub(r"\1pass", code)):
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source)
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            continue
        return tree if _is_shallow(tree) else None
    return None


def _is_shallow(tree: ast.AST) -> bool:
    level = [tree]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return True
    return False
