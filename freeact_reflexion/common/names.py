"""The names that a piece of code reads and binds, and other plain questions about its tree."""

import ast
import re
from collections.abc import Iterable, Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef

SCOPES = (*Definition.__args__, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def reads(node: ast.AST) -> set[str]:
    """The names whose earlier values it may use."""
    match node:
        case ast.Name():
            return {node.id} if isinstance(node.ctx, ast.Load) else set()
        case ast.For():
            return (reads_in_order(node.body) - binds(node.target)) | reads(node.iter) | reads_in_order(node.orelse)
        case ast.With():
            return reads_in_order([*node.items, *node.body])
        case ast.If() | ast.While():
            return reads(node.test) | reads_in_order(node.body) | reads_in_order(node.orelse)
    children = list(ast.iter_child_nodes(node))
    names = set[str]().union(*map(reads, children))
    if isinstance(node, ast.AugAssign):
        return names | binds(node.target)
    if isinstance(node, ast.Call) and called(node) in ("query", "eval"):
        return names | set(re.findall(r"@(\w+)", ast.unparse(node)))
    if isinstance(node, SCOPES):
        defaults = [*node.args.defaults, *node.args.kw_defaults] if isinstance(node, Function | ast.Lambda) else []
        first = [generator.iter for generator in getattr(node, "generators", [])[:1]]
        outer = set[str]().union(*map(reads, filter(None, [*defaults, *first])))
        return (names - (set[str]().union(*map(binds, children)) - declared_global(node))) | outer
    return names


def reads_in_order(block: Iterable[ast.AST]) -> set[str]:
    names: set[str] = set()
    bound: set[str] = set()
    for node in block:
        names |= reads(node) - bound
        bound |= surely_bound(node)
    return names


def binds(node: ast.AST) -> set[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return {name}
        case ast.alias(name=name, asname=alias):
            return {alias or name.partition(".")[0]}
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
    caught = {node.name} if isinstance(node, ast.ExceptHandler) and node.name else set()
    return set() if isinstance(node, SCOPES) else caught.union(*map(binds, ast.iter_child_nodes(node)))


def surely_bound(node: ast.AST) -> set[str]:
    """The names that it binds whichever way it runs."""
    if isinstance(node, ast.With):
        return set[str]().union(*map(surely_bound, [*node.items, *node.body]))
    if isinstance(node, ast.If):
        one, other = (set[str]().union(*map(surely_bound, block)) for block in (node.body, node.orelse))
        return one & other
    return set() if isinstance(node, ast.For | ast.While | ast.Try | ast.Match) else binds(node)


def declared_global(node: ast.AST) -> set[str]:
    return {name for inner in ast.walk(node) if isinstance(inner, ast.Global) for name in inner.names}


def root(node: ast.AST) -> str:
    """The `df` of `df.loc[0].sum()`."""
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def called(call: ast.Call) -> str:
    """The name of the function or method."""
    return str(getattr(call.func, "id", getattr(call.func, "attr", "")))


def calls_in(*nodes: ast.AST) -> list[ast.Call]:
    return [inner for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Call)]


def arguments_of(call: ast.Call, function: Function) -> dict[str, ast.expr]:
    """What the call passes, by the names of the function's parameters."""
    positional = (parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args))
    return dict(zip(positional, call.args, strict=False)) | {k.arg: k.value for k in call.keywords if k.arg}


def defaults_of(function: Function) -> dict[str, ast.expr]:
    arguments = function.args
    pairs = [
        *zip(reversed([*arguments.posonlyargs, *arguments.args]), reversed(arguments.defaults), strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    return {parameter.arg: default for parameter, default in pairs if default}


def literals_in(*nodes: ast.AST) -> Iterator[ast.Constant]:
    """In the order of the source, less docstrings."""
    for node in nodes:
        if isinstance(node, ast.Constant):
            yield node
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield from literals_in(*ast.iter_child_nodes(node))


def imported_modules(*nodes: ast.AST) -> list[str]:
    imports = [inner for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Import | ast.ImportFrom)]
    return [(getattr(node, "module", None) or alias.name).partition(".")[0] for node in imports for alias in node.names]
