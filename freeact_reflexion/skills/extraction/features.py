"""What a piece of code is about, in a form that can be compared between two ways of writing it."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...common.names import Function, called, calls_in, defaults_of, literals_in
from ...memory.words import FILE_NAME
from .periods import without_periods

_NOT_COLUMNS = {"dt", "str", "loc", "iloc", "at", "index", "columns", "values", "shape", "plot", "path", "active"}
_NOT_COLUMNS |= {"month", "year", "day", "figure", "name", "stem", "empty", "dtypes", "pyplot"}
_NOT_DATA = {"print", "display", "title", "set_title", "open", "strptime", "strftime", "_from_file_name", "close"}
_MEASURES = {
    **dict.fromkeys(["sum", "fsum", "cumsum"], "sum"),
    **dict.fromkeys(["mean", "fmean", "average", "avg"], "mean"),
    **dict.fromkeys(["count", "size", "len", "value_counts", "nunique", "counter"], "count"),
    **dict.fromkeys(["max", "idxmax", "nlargest", "most_common"], "max"),
    **dict.fromkeys(["min", "idxmin", "nsmallest"], "min"),
    **{name: name for name in ("median", "std", "quantile", "corr")},
}


@dataclass(frozen=True)
class Features:
    """`words` are the columns and labels that it names. `tested` are the words and numbers that it compares with.

    `measures` are such as "sum", and `groups` what it sums by, with "*" for a key that the code does not name.
    `definitions` maps its functions and its named numbers to their code.
    """

    words: frozenset[str]
    numbers: frozenset[str]
    tested: frozenset[str]
    operations: frozenset[str]
    measures: frozenset[str]
    groups: frozenset[str]
    definitions: dict[str, str]
    guards: int


def features_of(nodes: Sequence[ast.AST]) -> Features:
    own = [node for node in nodes if getattr(node, "name", "") != "_from_file_name"]
    everything = [inner for node in own for inner in ast.walk(node)]
    calls = calls_in(*own)
    ignored = {part for call in calls if called(call) in _NOT_DATA for part in _text_of(call)}
    ignored |= {
        part
        for node in everything
        if isinstance(node, ast.FormattedValue) and node.format_spec
        for part in literals_in(node.format_spec)
    }
    literals = [literal for literal in literals_in(*own) if literal not in ignored]
    methods = {call.func for call in calls}
    columns = {n.attr.lower() for n in everything if isinstance(n, ast.Attribute) and n not in methods} - _NOT_COLUMNS
    words = _words(literals) | columns
    tests = [
        node
        for node in everything
        if isinstance(node, ast.Compare) or (isinstance(node, ast.Call) and called(node) == "isin")
    ]
    tested = list(literals_in(*tests))
    functions = {node.name for node in everything if isinstance(node, Function)}
    operations = {called(call).lower() for call in calls if called(call) not in _NOT_DATA | functions}
    operations |= {type(node).__name__ for node in everything if isinstance(node, ast.operator | ast.cmpop)}
    return Features(
        frozenset(words - _MEASURES.keys()),
        frozenset(_numbers(literals)),
        frozenset((_words(tested) - _MEASURES.keys()) | (_numbers(tested) - {"0", "1"})),
        frozenset(operations),
        frozenset({_MEASURES[name] for name in (operations | words) & _MEASURES.keys()} | set(_added_up(everything))),
        frozenset(_groups(everything)),
        dict(_definitions(everything)),
        sum(isinstance(node, ast.Assert | ast.Raise) for node in everything),
    )


def _text_of(call: ast.Call) -> list[ast.expr]:
    """The literal text among its arguments, less what the arguments' own code holds."""
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    return [part for value in arguments for part in (value.values if isinstance(value, ast.JoinedStr) else [value])]


def _words(literals: Iterable[ast.Constant]) -> set[str]:
    texts = (literal.value for literal in literals if isinstance(literal.value, str))
    return {
        word for text in texts for word in re.findall(r"[^\W\d]\w+", without_periods(FILE_NAME.sub(" ", text)).lower())
    }


def _numbers(literals: Iterable[ast.Constant]) -> set[str]:
    values = (literal.value for literal in literals if type(literal.value) in (int, float))
    return {without_periods(str(value)) for value in values} - {""}


def _added_up(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.AugAssign(op=ast.Add(), value=value) | ast.BinOp(
                ast.Call(ast.Attribute(attr="get")), ast.Add(), value
            ):
                yield "count" if isinstance(value, ast.Constant) else "sum"


def _groups(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Call() if called(node) in ("groupby", "pivot_table", "pivot", "resample"):
                keys = [*node.args[:1], *(k.value for k in node.keywords if k.arg in ("by", "index", "columns"))]
                yield from _words(literals_in(*keys)) or {"*"}
            case ast.Call() if called(node) in ("value_counts", "crosstab", "Counter"):
                yield "*"
            case ast.AugAssign(target=ast.Subscript(slice=key)) if not isinstance(key, ast.Constant):
                yield from _words(literals_in(key)) or {"*"}
            case ast.BinOp(left=ast.Call(func=ast.Attribute(attr="get"), args=[key, _])):
                yield from _words(literals_in(key)) or {"*"}
            case ast.Constant(value=str() as text):
                yield from re.findall(r"group by (\w+)", text.lower())


def _definitions(nodes: list[ast.AST]) -> Iterator[tuple[str, str]]:
    for node in nodes:
        match node:
            case ast.FunctionDef():
                body = [
                    ast.dump(line) for line in node.body if not isinstance(getattr(line, "value", None), ast.Constant)
                ]
                yield node.name.lstrip("_"), " ".join(body)
                numbers = {k: v.value for k, v in defaults_of(node).items() if isinstance(v, ast.Constant)}
                yield from ((key.lower(), str(value)) for key, value in numbers.items() if isinstance(value, float))
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=float() as value)):
                yield name.lower(), str(value)
