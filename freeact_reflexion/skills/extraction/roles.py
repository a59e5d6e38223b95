"""What each literal in some code is used for, as far as the code around it says."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ...common.names import Function, arguments_of, called, defaults_of, literals_in

Use = Literal["fixed", "assigned", "passed", "equal", "bound", "excluded", "key", "operand", "other"]

_DATES = {"date", "datetime", "Timestamp", "monthrange"}


@dataclass(frozen=True)
class Role:
    """`name` is the variable or parameter that gets the literal, or the code that it is compared with."""

    use: Use = "other"
    name: str = ""


def roles_in(nodes: Sequence[ast.stmt]) -> dict[ast.AST, Role]:
    everything = [inner for node in nodes for inner in ast.walk(node)]
    functions = {node.name: node for node in everything if isinstance(node, Function)}
    roles: dict[ast.AST, Role] = {}
    for node in everything:
        for literal, role in _roles(node, functions):
            roles.setdefault(literal, role)
    return roles


def _roles(node: ast.AST, functions: dict[str, Function]) -> Iterator[tuple[ast.AST, Role]]:
    match node:
        case ast.Expr(value=ast.Constant() as docstring):
            yield docstring, Role("fixed")
        case ast.FormattedValue(format_spec=ast.AST() as part) | ast.match_case(pattern=part):
            yield from ((literal, Role("fixed")) for literal in literals_in(part))
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Dict(values=items) if len(items) in (12, 13):
            yield from ((literal, Role("fixed")) for literal in literals_in(node) if _is_calendar(node))
        case ast.Assign(targets=[ast.Name(id=name)], value=value) | ast.AnnAssign(
            ast.Name(id=name), _, ast.AST() as value
        ):
            yield value, Role("assigned", name)
        case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
            yield from ((value, Role("passed", ast.unparse(name))) for name, value in zip(names, values, strict=False))
        case ast.Assign(targets=[ast.Subscript(slice=ast.Constant(value=str() as column))], value=value):
            yield value, Role("other", column)
        case ast.FunctionDef():
            yield from ((value, Role("other", name)) for name, value in defaults_of(node).items())
        case ast.Compare(left=left, ops=[operator, *_], comparators=others):
            is_equal, is_unequal = isinstance(operator, ast.Eq | ast.In), isinstance(operator, ast.NotEq | ast.NotIn)
            use: Use = "equal" if is_equal else "excluded" if is_unequal else "bound"
            yield from ((other, Role(use, ast.unparse(left))) for other in others)
            yield left, Role(use, ast.unparse(others[0]))
        case ast.Subscript(slice=key):
            yield key, Role("key")
        case ast.BinOp(left=left, right=right):
            yield from ((side, Role("operand")) for side in (left, right))
        case ast.Call():
            yield from _roles_of_arguments(node, functions)


def _roles_of_arguments(call: ast.Call, functions: dict[str, Function]) -> Iterator[tuple[ast.AST, Role]]:
    name = called(call)
    if isinstance(call.func, ast.Name) and name in functions:
        yield from ((value, Role("passed", key)) for key, value in arguments_of(call, functions[name]).items())
    elif name in _DATES and len(call.args) > 1:
        yield from zip(call.args, (Role("equal", part) for part in ("year", "month", "day")), strict=False)
    elif isinstance(call.func, ast.Attribute) and name in ("isin", "eq", "between", "startswith", "contains", "count"):
        yield from ((value, Role("equal", ast.unparse(call.func.value))) for value in call.args)
    yield from ((keyword.value, Role("other", keyword.arg or "")) for keyword in call.keywords)
    yield from ((value, Role("other", f"{name}()")) for value in call.args)


def _is_calendar(node: ast.AST) -> bool:
    """A table of all twelve months is the same in each of them."""
    return not any(
        isinstance(literal.value, str) and any(map(str.isdigit, literal.value[2:])) for literal in literals_in(node)
    )
