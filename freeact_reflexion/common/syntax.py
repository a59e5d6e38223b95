"""Parses code that a model wrote. Parsing runs none of it."""

import ast
import contextlib
import re
import warnings

_MAGIC = re.compile(r"^([ \t]*)[!%].*", re.MULTILINE)
# Deeper trees overflow the stack of `ast.unparse` and other visitors.
MAX_DEPTH = 100


def parse(code: str, magics: bool = True) -> ast.Module | None:
    """The tree, in which `!command` and `%magic` lines are `pass`; None if there is none."""
    for source in (code, _MAGIC.sub(r"\1pass", code) if magics else code):
        with contextlib.suppress(SyntaxError):
            return parse_module(source)
    return None


def parse_module(source: str) -> ast.Module:
    """Whatever is wrong with it is raised as a SyntaxError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (ValueError, MemoryError, RecursionError) as error:
        raise SyntaxError(str(error)) from error
    if not _is_shallow(tree):
        raise SyntaxError("the code is nested too deeply")
    return tree


def without_layout(code: str) -> str:
    """A text that is the same for two actions that differ only in comments and layout."""
    tree = None if re.search(r"(?m)^[ \t]*[!%]", code) else parse(code)
    return ast.dump(tree) if tree else " ".join(code.split())


def _is_shallow(tree: ast.AST) -> bool:
    level = [tree]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return True
    return False
