"""Picks from working actions the statements that really ran, and that the result still rests on."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from ..common.names import Definition
from ..common.syntax import parse
from ..events import Step

_ONLY_SHOW = ("print", "repr", "type", "help", "display")
_EXIT = re.compile(r"((sys\.)?exit|quit)\(|raise SystemExit")


@dataclass(frozen=True)
class Ran:
    """A whole top-level statement, as it was written in `step`."""

    node: ast.stmt
    text: str
    step: Step

    @property
    def reads(self) -> set[str]:
        loaded = (n for n in ast.walk(self.node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
        return {name.id for name in loaded}

    @property
    def calls(self) -> set[str]:
        """The names that it calls, or hands to a call that may. Printing a function does not run it."""
        calls = [node for node in ast.walk(self.node) if isinstance(node, ast.Call)]
        handed = (
            value
            for call in calls
            if ast.unparse(call.func) not in _ONLY_SHOW
            for value in (*call.args, *(keyword.value for keyword in call.keywords))
        )
        used = [*handed, *(getattr(call.func, "value", call.func) for call in calls)]
        return {node.id for node in used if isinstance(node, ast.Name)}

    @property
    def is_definition(self) -> bool:
        is_lambda = isinstance(self.node, ast.Assign) and isinstance(self.node.value, ast.Lambda)
        return is_lambda or isinstance(self.node, Definition)

    @property
    def name(self) -> str:
        """The one name that it binds, if it is that simple."""
        match self.node:
            case ast.Assign(targets=[ast.Name(id=name)]):
                return name
        return self.node.name if isinstance(self.node, Definition) else ""


def statements_of(step: Step) -> list[Ran]:
    body, lines, found = (parse(step.code) or ast.Module([], [])).body, step.code.split("\n"), []
    on_line = Counter(line for node in body for line in {node.lineno, node.end_lineno})
    for node in body:
        first = min(n.lineno for n in (node, *getattr(node, "decorator_list", [])))
        shares_a_line = on_line[node.lineno] > 1 or on_line[node.end_lineno] > 1
        text = ast.unparse(node) if shares_a_line else "\n".join(lines[first - 1 : node.end_lineno]).rstrip()
        found.append(Ran(node, text, step))
    return found


def in_effect(steps: Sequence[Step]) -> list[Ran]:
    """Leaves out uncalled functions, branches that may not have been taken, and values that were replaced."""
    kept, wanted, rebound = list[Ran](), set[str](), set[str]()
    statements = [s for step in steps for s in takewhile(lambda s: not _EXIT.match(s.text), statements_of(step))]
    statements = [statement for statement in statements if _surely_works(statement)]
    used = _used_names(statements)
    for statement in reversed(statements):
        if statement.name in rebound and statement.name not in wanted:
            continue
        if statement.is_definition and statement.name not in used:
            continue
        if _is_print(statement.node) and statement.step is not steps[-1]:
            continue
        kept.append(statement)
        rebound |= {statement.name} - {""}
        wanted = (wanted - {statement.name}) | statement.reads
    return kept[::-1]


def _is_print(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"))):
            return True
    return False


def _used_names(statements: Sequence[Ran]) -> set[str]:
    """A function counts as used only by code that ran after its latest definition."""
    used: set[str] = set()
    bodies: dict[str, set[str]] = {}
    for statement in statements:
        if statement.is_definition:
            bodies[statement.name] = statement.calls
            used.discard(statement.name)
        else:
            waiting, reached = list(statement.calls), set[str]()
            while waiting:
                if (name := waiting.pop()) not in reached:
                    reached.add(name)
                    waiting += bodies.get(name, ())
            used |= reached
    return used


def _surely_works(statement: Ran) -> bool:
    """False if it does nothing, or if its body may have been skipped. A `pass` may stand for a command."""
    match statement.node:
        case ast.If(test=test):
            return "__name__" in ast.unparse(test)
        case ast.While(test=ast.Constant(value=value)):
            return bool(value)
        case ast.For(iter=ast.List(elts=[]) | ast.Tuple(elts=[])) | ast.Expr(value=ast.Constant()):
            return False
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=shown)):
            return not all(isinstance(value, ast.Constant) for value in shown)
    return statement.text != "pass"
