"""A session's code as top-level statements, and the slice of them that a result depends on."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...common.names import Definition, binds, reads, surely_bound
from ...common.syntax import parse
from ...events import Step
from .mutations import Mutations

_WRITES_FILES = re.compile(
    r"\.(to_(csv|excel|json|parquet|sql)|savefig|save|write\w*|dump|commit|mkdir|makedirs|rename|unlink|touch)\("
    r"|\bshutil\.|\bos\.(remove|replace)\(|\bfile="
)


@dataclass(frozen=True, eq=False)
class Statement:
    """`step` numbers the action that it stood in. `alters` are names whose objects it may change."""

    node: ast.stmt
    text: str
    step: int
    reads: frozenset[str]
    binds: frozenset[str]
    alters: frozenset[str]

    @property
    def writes_files(self) -> bool:
        return not self.is_definition and bool(_WRITES_FILES.search(self.text))

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, Definition)

    @property
    def is_work(self) -> bool:
        return not (self.is_import or self.is_definition)


def of_code(code: str, step: int = 0) -> list[Statement]:
    return _statements(code, step, Mutations(), None)


def of_steps(steps: Sequence[Step]) -> list[Statement]:
    """Those that ran: of a failed action, the ones above the line that failed."""
    statements, mutations = [], Mutations()
    for number, step in enumerate(steps):
        failure = step.result.failure
        end = None if step.result.status == "ok" else failure.line if failure else 0
        statements += _statements(step.code, number, mutations, end)
    return statements


def _statements(code: str, step: int, mutations: Mutations, end: int | None) -> list[Statement]:
    tree, lines = parse(code), code.split("\n")
    statements = []
    for node in tree.body if tree else []:
        if isinstance(node, ast.Pass) or (end is not None and (node.end_lineno or 0) >= end):
            continue
        first = min(n.lineno for n in (node, *getattr(node, "decorator_list", [])))
        text = "\n".join(lines[first - 1 : node.end_lineno]).rstrip()
        alone = parse(text, magics=False)
        if not (alone and list(map(ast.dump, alone.body)) == [ast.dump(node)]):
            text = ast.unparse(node)
        altered = mutations.follow(node)
        statements.append(Statement(node, text, step, frozenset(reads(node)), frozenset(binds(node)), altered))
    return statements


def needed_for(wanted: Iterable[Statement], statements: Sequence[Statement]) -> list[Statement]:
    """`wanted`, and the statements that made the names they read what they were, in order."""
    needs, before = _needs(statements), {statement: number for number, statement in enumerate(statements)}
    chosen = set(wanted)
    names: set[str] = set()
    for statement in reversed(statements):
        if statement in chosen or names & (statement.binds | statement.alters):
            chosen.add(statement)
            names = (names - _replaced_by(statement)) | needs[statement]
    return sorted(chosen & before.keys(), key=before.__getitem__)


def _needs(statements: Sequence[Statement]) -> dict[Statement, set[str]]:
    """A function looks its globals up when it is called, so a statement also reads what its functions read."""
    carried: dict[str, set[str]] = {}
    needs = {}
    for statement in statements:
        names = set(statement.reads)
        waiting = [] if statement.is_definition else list(names)
        while waiting:
            further = carried.get(waiting.pop(), set()) - names
            names |= further
            waiting += further
        needs[statement] = _read_at_definition(statement) if statement.is_definition else names
        holds_code = statement.is_definition or any(isinstance(n, ast.Lambda) for n in ast.walk(statement.node))
        functions = {name for name in statement.reads if carried.get(name)} if _keeps_functions(statement) else set()
        carried.update((name, set(statement.reads) if holds_code else functions) for name in statement.binds)
    return needs


def _read_at_definition(statement: Statement) -> set[str]:
    node = statement.node
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return set(statement.reads)
    return set[str]().union(*map(reads, filter(None, [node.args, node.returns, *node.decorator_list])))


def _keeps_functions(statement: Statement) -> bool:
    """`rules = [drop_refunds]` and `report = Report()` keep code to be run later. `df = load(path)` does not."""
    match statement.node:
        case ast.Assign(value=ast.Call(func=ast.Name(id=called))):
            return called[0].isupper() or called == "partial"
        case ast.Assign(value=ast.Name() | ast.List() | ast.Tuple() | ast.Dict()):
            return True
    return False


def _replaced_by(statement: Statement) -> set[str]:
    """The names whose earlier values no longer matter. A module that is imported again keeps its settings."""
    node = statement.node
    if isinstance(node, ast.Import):
        return set()
    if isinstance(node, ast.For | ast.While | ast.If | ast.Try | ast.With | ast.Match):
        return surely_bound(node) | {name for name in statement.binds if not name.isidentifier()}
    return set(statement.binds)


def joined(statements: Iterable[Statement]) -> str:
    text, spaced = "", False
    for statement in statements:
        text += ("\n\n\n" if statement.is_definition or spaced else "\n") + statement.text
        spaced = statement.is_definition
    return text.lstrip("\n")


def without_repeated_imports(statements: Sequence[Statement]) -> list[Statement]:
    return [s for n, s in enumerate(statements) if not (s.is_import and any(s.text == e.text for e in statements[:n]))]
