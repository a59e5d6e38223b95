"""Which objects a statement may change. Where the code does not tell, it is taken to change them."""

import ast
import re
from collections.abc import Iterator

from ...common.names import SCOPES, Definition, Function, arguments_of, binds, called, declared_global, reads, root

_CHANGES = {"pop", "popitem", "setdefault", "execute", "executemany", "readline", "seek", "fit", "fit_transform"}
_CHANGES |= {"create_sheet", "add_worksheet", "cell"}
_SHOWS = {"print", "display", "pprint", "len", "type", "repr", "help", "dir"}
# These leave their object as it is, and give a new one.
_GIVES_NEW = re.compile(
    r"head|tail|info|describe|sample|copy|deepcopy|value_counts|n?unique|(is|not)(na|null)|duplicated|any|all|isin"
    r"|sum|mean|median|std|min|max|count|size|idxm..|n(larg|small)est|corr|quantile|round|abs|agg|aggregate|groupby"
    r"|pivot(_table)?|crosstab|melt|merge|join|concat|query|assign|astype|apply|map|rename|drop|dropna|fillna|replace"
    r"|drop_duplicates|sort_(values|index)|(re)?set_index|reindex|(un)?stack|to_\w+|tolist|read_\w+|DataFrame|Series"
    r"|plot|hist|boxplot|savefig|split|splitlines|strip|lower|upper|format|len|int|float|str"
)
_WRITES_INTO_ARGUMENT = re.compile(r"to_(csv|excel|json|sql)|dump|shuffle|heap\w+|insort\w*|copyfileobj|savefig")
_SETTINGS = re.compile(r"set\w*|seed|use|register\w*|update|append|insert|\w*filter\w*|chdir|rc|basicConfig")


class Mutations:
    """Follows a session's statements in order."""

    def __init__(self) -> None:
        self._modules: set[str] = set()
        self._functions: dict[str, Function] = {}
        self._immutable: set[str] = set()
        # After `cur = con.cursor()` or `for t in (a, b)`, a change to the one may be a change to the others.
        self._shares_with: dict[str, set[str]] = {}

    def follow(self, node: ast.stmt) -> frozenset[str]:
        """The names whose objects this statement may change."""
        bound = binds(node)
        is_import = isinstance(node, ast.Import | ast.ImportFrom)
        altered = set(self._altered(node)) - self._immutable - {""}
        shared = self._with_shared(self._held_by(node) & self._shares_with.keys())
        altered = self._with_shared(altered) | (shared if altered & bound else set())
        if _is_guard(node):  # A guard is kept with the data that it guards.
            altered |= (reads(node) & self._shares_with.keys()) - self._immutable
        self._modules -= bound
        self._immutable -= bound
        for name in bound:
            self._functions.pop(name, None)
            self._shares_with.pop(name, None)
            for others in self._shares_with.values():
                others -= set() if name in shared else {name}
        if is_import:
            self._modules |= bound
        elif isinstance(node, Function):
            self._functions[node.name] = node
        elif not isinstance(node, Definition):
            self._shares_with.update((name, shared - self._immutable - {name}) for name in bound)
            self._immutable |= bound if _is_immutable(node) else set()
        return frozenset(altered)

    def _with_shared(self, names: set[str]) -> set[str]:
        return names.union(*(self._shares_with.get(name, ()) for name in names))

    def _held_by(self, node: ast.AST) -> set[str]:
        """The names whose objects may be, or be a part of, what this code gives or binds."""
        match node:
            case ast.Name():
                return reads(node)
            case ast.BinOp() | ast.Compare() | ast.UnaryOp() | ast.JoinedStr():
                return set()
            case ast.Subscript(slice=ast.Compare() | ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.List()):
                return set()
            case ast.Subscript(slice=ast.UnaryOp(op=ast.Invert())):
                return set()
            case ast.Call(func=ast.Name(id=name)) if function := self._functions.get(name):
                returned = [inner.value for inner in ast.walk(function) if isinstance(inner, ast.Return)]
                kept = {value.id for value in returned if isinstance(value, ast.Name)} - _rebound(function)
                return {root(value) for key, value in arguments_of(node, function).items() if key in kept}
            case ast.Call() if _GIVES_NEW.fullmatch(called(node)):
                return set()
        return set[str]().union(*map(self._held_by, ast.iter_child_nodes(node)))

    def _altered(self, node: ast.AST, inside: frozenset[str] = frozenset()) -> Iterator[str]:
        match node:
            case ast.Import(names=aliases):  # `import a.b` adds to what `import a.c` bound.
                yield from (alias.name.partition(".")[0] for alias in aliases)
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store() | ast.Del()):
                yield root(node)
            case ast.Call(func=ast.Name(id=name)) if name in self._functions and name not in inside:
                yield from self._altered_by_function(node, self._functions[name], inside | {name})
            case ast.Call(func=ast.Attribute(attr=method)) if method in _CHANGES:
                yield root(node)
            case ast.Call(func=ast.Name(id="next"), args=[ast.Name(id=iterator), *_]):
                yield iterator
            case ast.Expr(value=ast.Call() as call):
                yield from self._altered_for_effect(call)
        if not isinstance(node, SCOPES):
            for child in ast.iter_child_nodes(node):
                yield from self._altered(child, inside)

    def _altered_for_effect(self, call: ast.Call) -> Iterator[str]:
        """A call whose value is not used is made for its effect, or to look at the data."""
        name, options = called(call), {keyword.arg: keyword.value for keyword in call.keywords}
        if not isinstance(call.func, ast.Attribute):
            if name not in _SHOWS and name not in self._functions:
                yield from map(root, call.args)
            yield root(options["file"]) if "file" in options else ""
        elif _WRITES_INTO_ARGUMENT.fullmatch(name):
            targets = call.args[1:] if name == "dump" else [*call.args, *filter(None, [options.get("con")])]
            yield from (target.id for target in targets if isinstance(target, ast.Name))
        elif root(call) in self._modules:
            yield root(call) if _SETTINGS.fullmatch(name) else ""
        elif "inplace" in options or not (_GIVES_NEW.fullmatch(name) or ".plot." in ast.unparse(call.func)):
            yield root(call)

    def _altered_by_function(self, call: ast.Call, function: Function, inside: frozenset[str]) -> Iterator[str]:
        given, replaced = arguments_of(call, function), set[str]()
        own = set[str]().union(*map(binds, [function.args, *function.body]))
        yield from declared_global(function)
        for node in function.body:
            for name in set(self._altered(node, inside)) - replaced:
                yield root(given[name]) if name in given else "" if name in own else name
            replaced |= binds(node) if isinstance(node, ast.Assign) and not self._held_by(node.value) else set()


def _rebound(function: Function) -> set[str]:
    return set[str]().union(*(binds(node) for node in function.body if isinstance(node, ast.Assign)))


def _is_immutable(node: ast.stmt) -> bool:
    value = getattr(node, "value", None)
    is_path = isinstance(value, ast.Call) and called(value) == "Path"
    return isinstance(node, ast.Assign) and (is_path or isinstance(value, ast.Constant | ast.JoinedStr))


def _is_guard(node: ast.stmt) -> bool:
    stops = any(isinstance(inner, ast.Assert | ast.Raise) for inner in ast.walk(node))
    return stops and not isinstance(node, Definition)
