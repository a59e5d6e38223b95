"""Lifts a function that the actions defined and used, with what it needs. No model is called."""

import ast
from collections.abc import Sequence

from ...events import ExecutionResult
from .candidate import Candidate
from .statements import Function, Statement, joined, needed_for, of_code

_PURE = {
    *("compile", "Path", "Decimal", "Fraction", "timedelta", "date", "namedtuple", "getLogger", "maketrans"),
    *("set", "frozenset", "dict", "list", "tuple", "range", "float", "int", "split"),
}


def lift(
    statements: Sequence[Statement], result: Sequence[Statement], since: int, expected: ExecutionResult
) -> Candidate | None:
    """`result` are the statements that printed `expected`. The function was defined in step `since` or later."""
    work = [s for s in result if not (isinstance(s.node, Function | ast.ClassDef) or s.is_import)]
    used = needed_for(work, statements)
    called = {name for s in used if not isinstance(s.node, Function | ast.ClassDef) for name in s.reads}
    functions = [s for s in used if isinstance(s.node, Function) and s.node.name in called and s.step >= since]
    modules = [(function, module) for function in functions if (module := _module(function, used))]
    if not modules:
        return None
    main, module = max(modules, key=lambda pair: len(joined(pair[1])))
    (name,) = main.binds
    (use,) = of_code(f"from {name} import {name}")
    others = [s for s in statements if not (isinstance(s.node, Function) and name in s.binds)]
    call = needed_for([use, *work], [use, *others])
    imports, rest = ([s for s in module if s.is_import == wanted] for wanted in (True, False))
    source = "\n\n\n".join(filter(None, [joined(_once(imports)), joined(rest)]))
    return Candidate(name, source + "\n", joined(_once(call)), expected)


def _module(function: Statement, statements: Sequence[Statement]) -> list[Statement] | None:
    """None if the function reads something that only the live kernel has, such as a frame."""
    chosen, waiting = {function}, list(function.reads)
    while waiting:
        name = waiting.pop()
        makers = [s for s in statements if name in s.binds]
        imported = bool(makers) and makers[-1].is_import
        if not imported and any(name in s.alters & s.reads and not _checks(s) for s in statements):
            return None
        for maker in [s for s in makers if s.is_import] if imported else makers[-1:]:
            if not _is_definition(maker):
                return None
            if maker not in chosen:
                chosen.add(maker)
                waiting += maker.reads
    return [statement for statement in statements if statement in chosen]


def _checks(statement: Statement) -> bool:
    return isinstance(statement.node, ast.Assert)


def _is_definition(statement: Statement) -> bool:
    node = statement.node
    if isinstance(node, ast.Assign | ast.AnnAssign):
        calls = [inner.func for inner in ast.walk(node) if isinstance(inner, ast.Call)]
        pure = all(getattr(call, "id", getattr(call, "attr", "")) in _PURE for call in calls)
        return pure and not statement.reads & statement.binds
    return statement.is_import or isinstance(node, Function | ast.ClassDef)


def _once(statements: Sequence[Statement]) -> list[Statement]:
    return [s for n, s in enumerate(statements) if not (s.is_import and any(s.text == e.text for e in statements[:n]))]
