"""A session's code as top-level statements, and the slice of them that a result depends on."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ...common.syntax import parse
from ...events import Step

Function = ast.FunctionDef | ast.AsyncFunctionDef

_SCOPES = (*Function.__args__, ast.Lambda, ast.ClassDef, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_WRITES_FILES = re.compile(
    r"\.(to_(csv|excel|json|parquet|sql)|savefig|save|write\w*|dump|commit|mkdir|makedirs|rename|unlink|touch)\("
    r"|\bshutil\.|\bos\.(remove|replace)\(|\bfile="
)
_CHANGE = {"pop", "popitem", "setdefault", "execute", "executemany", "readline", "seek", "fit"}
_ONLY_SHOW = {"print", "display", "pprint", "head", "tail", "info", "describe", "len", "type"}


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
        return not isinstance(self.node, Function | ast.ClassDef) and bool(_WRITES_FILES.search(self.text))

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)


def of_code(code: str, step: int = 0) -> list[Statement]:
    tree, lines = parse(code), code.split("\n")
    statements = []
    for node in tree.body if tree else []:
        first = min(n.lineno for n in (node, *getattr(node, "decorator_list", [])))
        text = "\n".join(lines[first - 1 : node.end_lineno]).rstrip()
        alone = parse(text, magics=False)
        if not (alone and list(map(ast.dump, alone.body)) == [ast.dump(node)]):
            text = ast.unparse(node)
        if not isinstance(node, ast.Pass):
            statements.append(Statement(node, text, step, *map(frozenset, (_reads(node), _binds(node), _alters(node)))))
    return statements


def of_steps(steps: Sequence[Step]) -> list[Statement]:
    """Those that ran: of a failed action, the ones above the line that failed."""
    statements = []
    for number, step in enumerate(steps):
        failure = step.result.failure
        end = None if step.result.status == "ok" else failure.line if failure else 0
        statements += [s for s in of_code(step.code, number) if end is None or (s.node.end_lineno or 0) < end]
    return _through_aliases(statements)


def _through_aliases(statements: list[Statement]) -> list[Statement]:
    """After `cur = con.cursor()` or `for t in (a, b)`, a change to the one may be a change to the others."""
    sources: dict[str, frozenset[str]] = {}
    widened = []
    for statement in statements:
        data = statement.reads & sources.keys()
        origin = data.union(*(sources[name] for name in data))
        for name in statement.binds:
            if statement.is_import or isinstance(statement.node, Function | ast.ClassDef):
                sources.pop(name, None)
            else:
                sources[name] = frozenset(origin)
        alters = statement.alters.union(*(sources.get(name, ()) for name in statement.alters))
        # A guard is kept with the data that it guards.
        guards = any(isinstance(node, ast.Assert | ast.Raise) for node in ast.walk(statement.node))
        is_definition = isinstance(statement.node, Function | ast.ClassDef)
        widened.append(replace(statement, alters=alters | data if guards and not is_definition else alters))
    return widened


def needed_for(wanted: Iterable[Statement], statements: Sequence[Statement]) -> list[Statement]:
    """`wanted`, and the statements that made the names they read what they were, in order."""
    chosen = set(wanted)
    late: set[str] = set()  # A function looks its globals up when it is called, not where it stands.
    defined = {s.node.name for s in chosen if isinstance(s.node, Function | ast.ClassDef)}
    while True:
        names: set[str] = set()
        for statement in reversed(statements):
            if statement in chosen or names & (statement.binds | statement.alters):
                chosen.add(statement)
                surely_binds = not hasattr(statement.node, "body") or isinstance(
                    statement.node, Function | ast.ClassDef
                )
                names = (names - statement.binds if surely_binds else names) | statement.reads
                if isinstance(statement.node, Function | ast.ClassDef):
                    defined.add(statement.node.name)
                elif statement.reads & defined and not statement.is_import:
                    names |= late
        reads = {name for s in chosen if isinstance(s.node, Function | ast.ClassDef) for name in s.reads}
        if reads <= late:
            return [statement for statement in statements if statement in chosen]
        late |= reads


def joined(statements: Iterable[Statement]) -> str:
    text, spaced = "", False
    for statement in statements:
        is_block = isinstance(statement.node, Function | ast.ClassDef)
        text += ("\n\n\n" if is_block or spaced else "\n") + statement.text
        spaced = is_block
    return text.lstrip("\n")


def _reads(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    children = list(ast.iter_child_nodes(node))
    names = set[str]().union(*map(_reads, children))
    if isinstance(node, ast.AugAssign):
        return names | _binds(node.target)
    if isinstance(node, ast.For):
        return (names - _binds(node.target)) | _reads(node.iter)
    if isinstance(node, ast.With):
        return names - set[str]().union(*map(_binds, node.items))
    if isinstance(node, _SCOPES):
        shared = {name for inner in ast.walk(node) if isinstance(inner, ast.Global) for name in inner.names}
        defaults = [*node.args.defaults, *node.args.kw_defaults] if isinstance(node, Function | ast.Lambda) else []
        outer = set[str]().union(*(_reads(default) for default in defaults if default))
        return (names - (set[str]().union(*map(_binds, children)) - shared)) | outer
    return names


def _binds(node: ast.AST) -> set[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return {name}
        case ast.alias(name=name, asname=alias):
            return {alias or name.partition(".")[0]}
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
    caught = {node.name} if isinstance(node, ast.ExceptHandler) and node.name else set()
    return set() if isinstance(node, _SCOPES) else caught.union(*map(_binds, ast.iter_child_nodes(node)))


def _alters(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Import(names=aliases):  # `import a.b` adds to what `import a.c` bound.
            yield from (alias.name.partition(".")[0] for alias in aliases)
        case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store() | ast.Del()):
            yield _root(node)
        case ast.Call(func=ast.Attribute(attr=method) as called) if method in _CHANGE:
            yield _root(called)
        case ast.Expr(value=ast.Call(func=called, args=arguments)):
            if getattr(called, "id", getattr(called, "attr", "")) not in _ONLY_SHOW:
                yield from map(_root, [called] if isinstance(called, ast.Attribute) else arguments)
    if not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _alters(child)


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
