"""Lifts a function that the actions defined and used, with what it needs. No model is called."""

import ast
import re
from collections.abc import Sequence

from ...common.names import Function, called, calls_in, root
from ...events import ExecutionResult
from .candidate import Candidate
from .statements import Statement, joined, needed_for, of_code, without_repeated_imports

_PURE = {
    *("compile", "Path", "Decimal", "Fraction", "timedelta", "date", "namedtuple", "getLogger", "maketrans"),
    *("set", "frozenset", "dict", "list", "tuple", "range", "float", "int", "split", "Timestamp", "datetime"),
}
_PRESENTS = re.compile(
    r"print|display|pprint|str|repr|round|format|dumps|to_(string|markdown|dict)|tolist|items|join|Path|date"
    r"|set_option|exists|getsize|listdir|read_text|read|open|skill_source|search_skills"
)


def lift(
    statements: Sequence[Statement],
    result: Sequence[Statement],
    expected: Sequence[ExecutionResult],
    name: str = "",
    since: int = 0,
) -> Candidate | None:
    """`result` are the statements that printed `expected`. The function was defined in step `since` or later."""
    work = [statement for statement in result if statement.is_work]
    used = needed_for(work, statements)
    read = {name for statement in used if statement.is_work for name in statement.reads}
    latest = {s.node.name: s for s in used if isinstance(s.node, Function)}
    functions = [s for key, s in latest.items() if key in read and s.step >= since and name in ("", key)]
    modules = [(function, module) for function in functions if (module := module_of(function, used))]
    if not modules:
        return None
    main, module = max(modules, key=lambda pair: len(joined(pair[1])))
    (name,) = main.binds
    (use,) = of_code(f"from {name} import {name}")
    others = [s for s in statements if not (name in s.binds and (s.is_definition or s.is_import))]
    call = needed_for([use, *work], [use, *others])
    return Candidate(name, source_of(module), joined(without_repeated_imports(call)), tuple(expected), function=name)


def source_of(module: Sequence[Statement]) -> str:
    imports, rest = ([s for s in module if s.is_import == wanted] for wanted in (True, False))
    return "\n\n\n".join(filter(None, [joined(without_repeated_imports(imports)), joined(rest)])) + "\n"


def module_of(function: Statement, statements: Sequence[Statement]) -> list[Statement] | None:
    """None if the function reads something that only the live kernel has, such as a frame."""
    chosen, waiting = {function}, list(function.reads)
    while waiting:
        name = waiting.pop()
        makers = [s for s in statements if name in s.binds]
        imported = bool(makers) and makers[-1].is_import
        if makers and not imported and any(name in s.alters and not isinstance(s.node, ast.Assert) for s in statements):
            return None
        for maker in [s for s in makers if s.is_import] if imported else makers[-1:]:
            if not is_definition(maker):
                return None
            if maker not in chosen:
                chosen.add(maker)
                waiting += maker.reads
    return [statement for statement in statements if statement in chosen]


def is_definition(statement: Statement) -> bool:
    node = statement.node
    if isinstance(node, ast.Assign | ast.AnnAssign):
        is_pure = all(called(call) in _PURE for call in calls_in(node))
        return is_pure and bool(statement.binds) and not statement.reads & statement.binds
    return not statement.is_work


def only_calls(statements: Sequence[Statement], names: Sequence[str]) -> bool:
    """Whether their work is to call what has one of these names, on plain values, and to show what that gives."""
    work = [statement for statement in statements if statement.is_work]
    nodes = [node for statement in work for node in _outside_of_formatting(statement.node)]
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    own = [call for call in calls if root(call.func) in names and not calls_in(call.func)]
    computes = any(isinstance(node, ast.BinOp | ast.Compare | ast.AugAssign) for node in nodes)
    stores = any(isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) for node in nodes)
    presents = all(call in own or _PRESENTS.fullmatch(called(call)) for call in calls)
    return bool(own) and presents and not (computes or stores or any(s.writes_files for s in work))


def _outside_of_formatting(node: ast.AST) -> list[ast.AST]:
    """Its nodes, less a rule such as `"-" * 40` and the asserts that try the result."""
    is_text = isinstance(node, ast.BinOp) and isinstance(getattr(node.left, "value", None), str)
    if isinstance(node, ast.Assert):
        return []
    inner = [found for child in ast.iter_child_nodes(node) for found in _outside_of_formatting(child)]
    return inner if is_text else [node, *inner]
