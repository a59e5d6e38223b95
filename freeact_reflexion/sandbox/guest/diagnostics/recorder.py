"""Notes, while an action runs, two things that cannot be found out after it has failed."""

from __future__ import annotations

import ast
import builtins
import os
import sys
from typing import Any

MAX_FILES = 2

_NOT_DATA = (sys.prefix + "/lib", sys.base_prefix + "/lib", "/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/")
_CODE = (".py", ".pyc", ".so", ".pth", ".ttf", "matplotlibrc")

_opened: list[str] = []
_earlier: list[str] = []
_compared: dict[str, Any] = {}
_watching = False


def install(shell: Any) -> None:
    sys.addaudithook(_on_audit)
    vars(builtins)["__compared__"] = _keep
    shell.ast_transformers.append(RecordComparisons())


def begin() -> None:
    global _watching
    _earlier[:] = _opened or _earlier
    _opened.clear()
    _compared.clear()
    _watching = True


def opened_files(or_earlier: bool) -> list[str]:
    """The data files last read, newest first."""
    global _watching
    _watching = False  # The post-mortem is about to open them itself.
    paths = _opened or (_earlier if or_earlier else [])
    return [path for path in reversed(paths) if os.path.isfile(path)]


def compared(statement: list[ast.AST]) -> list[tuple[str, Any]]:
    """The values last seen on each side of this assertion."""
    texts = [ast.unparse(side) for node in statement if isinstance(node, ast.Assert) for side in _sides(node)]
    return [(text, _compared[text]) for text in texts if text in _compared]


def is_data(path: str) -> bool:
    """Whether a file is the user's, and no part of Python, a library or the system."""
    is_library = "/site-packages/" in path or "/dist-packages/" in path or "/matplotlib/" in path
    return not (is_library or path.startswith(_NOT_DATA) or path.endswith(_CODE))


def _sides(node: ast.Assert) -> list[ast.expr]:
    test = node.test
    return [test.left, *test.comparators] if isinstance(test, ast.Compare) else [test]


def _on_audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "sqlite3.connect") or not _watching:
        return
    path = arguments[0]
    if type(path).__module__.startswith("pathlib"):
        path = str(path)
    if type(path) is not str or (event == "open" and arguments[2] & os.O_WRONLY):
        return
    if is_data(path):
        _opened[:] = [*(other for other in _opened[-8:] if other != path), path]


def _keep(text: str, value: Any) -> Any:
    _compared[text] = value
    return value


class RecordComparisons(ast.NodeTransformer):
    """Turns `assert f(x) == y` into one that keeps both values, so `f` need not run again."""

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        test = node.test
        if isinstance(test, ast.Compare):
            test.left = self._kept(test.left)
            test.comparators = [self._kept(side) for side in test.comparators]
        else:
            node.test = self._kept(test)
        return node

    def _kept(self, side: ast.expr) -> ast.expr:
        if isinstance(side, ast.Constant):
            return side
        arguments = [ast.Constant(ast.unparse(side)), side]
        call = ast.Call(ast.Name("__compared__", ast.Load()), arguments, [])
        return ast.fix_missing_locations(ast.copy_location(call, side))
