"""Wraps straight-line code in a function, without a model.

File names, and values that the task itself names, become its parameters.
"""

import ast
import builtins
import copy
import re
from collections import Counter
from collections.abc import Collection, Sequence

from ...common.text import one_line
from ...events import ExecutionResult
from ...memory.words import keywords
from .candidate import Candidate, valid_name
from .statements import Statement, of_code

MAX_PARAMETERS = 6


def wrap(
    statements: Sequence[Statement], task: str, files: Collection[str], expected: ExecutionResult
) -> Candidate | None:
    imports = dict.fromkeys(s.text for s in statements if s.is_import)
    body = [copy.deepcopy(s.node) for s in statements if not s.is_import]
    if not body or any(isinstance(n, ast.Await | ast.Global) for node in body for n in ast.walk(node)):
        return None
    taken = {name for s in statements for name in (*s.binds, *s.reads)} | set(vars(builtins))
    parameters = _Parameters(task, files, taken, _in_several_roles(body))
    body = [parameters.visit(node) for node in body if not parameters.adopt(node, statements)]
    if not body:
        return None
    shows = _return_result(body)
    name = valid_name("_".join(keywords(task, without=map(str, parameters.names))[:4]) or "task")
    name += "_task" * (name in taken)
    signature = ", ".join(f"{key}: {type(value).__name__}" for value, key in parameters.names.items())
    (definition,) = of_code(f"def {name}({signature}):\n    {'Written for: ' + one_line(task, 200)!r}")
    assert isinstance(definition.node, ast.FunctionDef)
    definition.node.body += body
    source = "\n\n\n".join(filter(None, ["\n".join(imports), ast.unparse(ast.fix_missing_locations(definition.node))]))
    call = f"{name}({', '.join(map(repr, parameters.names))})"
    return Candidate(name, source + "\n", f"from {name} import {name}\n{shows.format(call)}", expected, whole=True)


def _in_several_roles(body: list[ast.stmt]) -> set[object]:
    """In "the top 3, rounded to 3 places", one parameter would change both."""
    values = Counter(n.value for node in body for n in ast.walk(node) if isinstance(n, ast.Constant))
    return {value for value, count in values.items() if count > 1 and isinstance(value, int | float) and value < 1000}


def _return_result(body: list[ast.stmt]) -> str:
    """Have the function return what the code showed last, and give the form of a call that shows it."""
    match body[-1]:
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=[value], keywords=[])):
            body[-1] = ast.Return(value)
            return "print({})"
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"))):
            return "{}"
        case ast.Expr(value=value):
            body[-1] = ast.Return(value)
    return "{}"


class _Parameters(ast.NodeTransformer):
    def __init__(self, task: str, files: Collection[str], taken: set[str], fixed: set[object]) -> None:
        self._fixed = fixed
        self.names: dict[str | int | float, str] = {}
        self._task = task
        self._files = files
        self._taken = set(taken)

    def adopt(self, node: ast.stmt, statements: Sequence[Statement]) -> bool:
        """`year = 2024` is a parameter that already has its name."""
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str() | int() | float() as value)):
                once = sum(name in s.binds for s in statements) == 1
                if once and value not in self.names and self._varies(value):
                    self.names[value] = name
                    return True
        return False

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        value = node.value
        if not (isinstance(value, str | int | float) and self._varies(value)):
            return node
        if value not in self.names:
            stem = "path" if self._is_file(value) else "value" if isinstance(value, str) else "number"
            self.names[value] = next(n for n in (stem, *(f"{stem}{i}" for i in range(2, 99))) if n not in self._taken)
            self._taken.add(self.names[value])
        return ast.Name(self.names[value], ast.Load())

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        """A column or a key belongs to the data's shape, however often the task names it."""
        node.value = self.visit(node.value)
        if not isinstance(node.slice, ast.Constant):
            node.slice = self.visit(node.slice)
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        return node

    def _is_file(self, value: object) -> bool:
        return isinstance(value, str) and value.removeprefix("./") in self._files

    def _varies(self, value: str | int | float) -> bool:
        if (
            isinstance(value, bool)
            or value in self._fixed
            or (len(self.names) >= MAX_PARAMETERS and value not in self.names)
        ):
            return False
        text = str(value)
        telling = sum(map(str.isalnum, text)) > 1 or (text.isdecimal() and int(text) > 2)
        return self._is_file(value) or (
            telling and bool(re.search(rf"(?<![\w.]){re.escape(text)}(?!\.?\w)", self._task))
        )
