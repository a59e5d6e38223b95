"""Parses code that a model wrote. Parsing runs none of it."""

import ast
import contextlib
import gc
import re
import threading
import warnings

_MAGIC = re.compile(r"^([ \t]*)[!%].*", re.MULTILINE)
# Deeper trees overflow the stack of `ast.unparse` and other visitors.
MAX_DEPTH = 100
_PARSING = threading.Lock()


def parse(code: str, magics: bool = True) -> ast.Module | None:
    """The tree, in which `!command` and `%magic` lines are `pass`; None if there is none."""
    for source in (code, _MAGIC.sub(r"\1pass", code) if magics else code):
        with contextlib.suppress(SyntaxError):
            return parse_module(source)
    return None


def parse_module(source: str) -> ast.Module:
    """Whatever is wrong with it is raised as a SyntaxError."""
    try:
        tree = thread_safe_parse(source)
    except (ValueError, MemoryError, RecursionError) as error:
        raise SyntaxError(str(error)) from error
    if not _is_shallow(tree):
        raise SyntaxError("the code is nested too deeply")
    return tree


def thread_safe_parse(source: str) -> ast.Module:
    """`ast.parse`, with no warnings.

    Some versions of Python count the depth of all trees in one place, and raise SystemError if another parse comes
    between. Only a garbage collection can let one in.
    """
    with _PARSING, warnings.catch_warnings(action="ignore"):
        collects = gc.isenabled()
        gc.disable()
        try:
            return ast.parse(source)
        finally:
            if collects:
                gc.enable()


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
