"""Which files each statement writes and reads, as far as its code and the file history tell.

A file then counts as a name, so a slice follows it from the turn that wrote it to the turn that read it.
"""

import ast
import fnmatch
import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from ...common.names import Definition, Function, arguments_of, called, defaults_of
from .statements import Statement
from .trajectory import Trajectory

PREFIX = "file:"
UNKNOWN = "*"

_OVERWRITES = re.compile(
    r"to_(csv|excel|json|parquet|pickle|feather|html|markdown)|savefig|save|savetxt|write_(csv|parquet|html|image)"
    r"|ExcelWriter|PdfPages|Workbook"
)
_ONLY_READS = re.compile(r"read\w*|load\w*|open|i?glob|rglob|ExcelFile|exists|getsize|stat")
_BUILDS_PATH = {"Path", "str", "join", "abspath", "resolve"}
_OPENS = {"open", "connect", "ExcelWriter", "PdfPages", "Workbook"}


@dataclass
class _Use:
    """Patterns of paths. Those in `touched` are given to code that may read or change them."""

    overwritten: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)
    touched: set[str] = field(default_factory=set)


def files_in(names: Iterable[str]) -> set[str]:
    return {name.removeprefix(PREFIX) for name in names if name.startswith(PREFIX)}


def written_by(statement: Statement) -> set[str]:
    return files_in(statement.binds | statement.alters)


def last_writers_in(statements: Iterable[Statement]) -> dict[str, Statement]:
    return {path: statement for statement in statements for path in written_by(statement)}


def with_files(statements: Sequence[Statement], work: Trajectory, skills: Collection[str]) -> list[Statement]:
    """The statements, with the files that they use among their names. `skills` are the names bound to skills."""
    reader = _Reader()
    uses = {statement: reader.follow(statement) for statement in statements}
    known = {*work.files.paths(), *work.files.changes(work.turns[0].position)}
    linked = []
    for turn in dict.fromkeys(work.turn_of(statement.step) for statement in statements):
        own = [statement for statement in statements if work.turn_of(statement.step) == turn]
        changed = work.changed_in(turn)
        named = {pattern for s in own for pattern in uses[s].overwritten if UNKNOWN not in pattern}
        unclaimed = changed - _matching({p for s in own for p in uses[s].overwritten}, changed)
        unnamed = unclaimed - _matching({p for s in own for p in uses[s].touched} - {UNKNOWN}, changed)
        for statement in own:
            use = uses[statement]
            guessed = _matching(use.overwritten - named, changed - named)
            is_sure = len(guessed) == 1 and UNKNOWN not in use.overwritten
            replaced = (use.overwritten & named & known) | (guessed if is_sure else set())
            altered = (guessed | _matching(use.touched - {UNKNOWN}, changed)) - replaced
            if statement.is_work and statement.reads & set(skills):
                altered |= unnamed
            read = _matching((use.read | use.touched) - {UNKNOWN}, known) - (replaced - use.read) | altered
            folders = {folder for path in replaced | altered for folder in _folders_above(path)}
            linked.append(
                replace(
                    statement,
                    reads=statement.reads | _as_names(read | folders),
                    binds=statement.binds | _as_names(replaced),
                    alters=statement.alters | _as_names(altered),
                )
            )
    return linked


def _as_names(paths: Iterable[str]) -> set[str]:
    return {PREFIX + path for path in paths}


def _matching(patterns: Iterable[str], paths: set[str]) -> set[str]:
    return {path for p in patterns for path in (fnmatch.filter(paths, p) if UNKNOWN in p else paths & {p})}


def _folders_above(path: str) -> list[str]:
    return [path[: slash.start()] for slash in re.finditer("/", path)]


class _Reader:
    """Works out the paths in a session's statements, through its variables and into its functions."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._functions: dict[str, Function] = {}
        self._open_files: dict[str, str] = {}

    def follow(self, statement: Statement) -> _Use:
        use, node = _Use(), statement.node
        self._walk(node, self._values, use, ())
        use.touched |= {self._open_files[name] for name in statement.alters & self._open_files.keys()}
        for name in statement.binds:
            self._open_files.pop(name, None)
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call) and called(node.value) in _OPENS:
                self._open_files[name] = self._path(node.value, self._values)
        return use

    def _walk(self, node: ast.AST, values: dict[str, str], use: _Use, inside: tuple[str, ...]) -> None:
        if isinstance(node, Function):
            self._functions[node.name] = node
        if isinstance(node, Definition):
            return
        if isinstance(node, ast.Call):
            self._call(node, values, use, inside)
        if isinstance(node, ast.For) and isinstance(node.iter, ast.List | ast.Tuple):
            use.read |= {self._path(item, values) for item in node.iter.elts}
        assigned = self._text(value, values) if (value := _assigned_value(node)) else None
        for child in ast.iter_child_nodes(node):
            self._walk(child, values, use, inside)
            if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store) and assigned is None:
                values.pop(child.id, None)
        for child in ast.iter_child_nodes(node) if assigned is not None else ():
            if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
                values[child.id] = assigned or UNKNOWN

    def _call(self, call: ast.Call, values: dict[str, str], use: _Use, inside: tuple[str, ...]) -> None:
        name = called(call)
        if isinstance(call.func, ast.Name) and (function := self._functions.get(name)):
            given = defaults_of(function) | arguments_of(call, function)
            own = values | {key: self._text(value, values) for key, value in given.items()}
            for node in function.body if name not in inside and len(inside) < 5 else ():
                self._walk(node, own, use, (*inside, name))
            return
        receiver = self._path(call.func.value, values) if isinstance(call.func, ast.Attribute) else UNKNOWN
        paths = [self._path(value, values) for value in (*call.args, *(keyword.value for keyword in call.keywords))]
        modes = [path for path in paths if re.fullmatch(r"[rwax][bt+]*", path)]
        target = receiver if receiver != UNKNOWN else paths[0] if paths else ""
        if name in ("write_text", "write_bytes"):
            use.overwritten.add(receiver)
        elif name in ("copy", "copy2", "copyfile", "move") and len(call.args) == 2:
            use.read.add(paths[0])
            use.overwritten.add(paths[1])
        elif any(mode[0] == "a" or mode == "r+" for mode in modes) or name in ("mkdir", "makedirs"):
            use.touched |= {target, *_folders_above(target)}
        elif name == "open" and any(mode[0] in "wx" for mode in modes):
            use.overwritten.add(target)
        elif _OVERWRITES.fullmatch(name):
            has_target = call.args or any(re.match("path|fname|file|excel|buf", k.arg or "") for k in call.keywords)
            use.overwritten |= {paths[0]} if has_target else set()
        elif name in ("glob", "rglob") and receiver != UNKNOWN and paths:
            use.read.add(posixpath.normpath(f"{receiver}/{paths[0]}"))
        elif _ONLY_READS.fullmatch(name):
            use.read |= {receiver, *paths}
        elif name not in (*_BUILDS_PATH, "print"):
            use.touched |= {*paths}

    def _path(self, node: ast.AST, values: dict[str, str]) -> str:
        return re.sub(r"\*+", UNKNOWN, posixpath.normpath(self._text(node, values)))

    def _text(self, node: ast.AST, values: dict[str, str]) -> str:
        """What the expression gives, with a `*` for each part that only running it would tell."""
        match node:
            case ast.Constant(value=str() | int() as value):
                return str(value)[:500]
            case ast.Name(id=name):
                return values.get(name, UNKNOWN)
            case ast.FormattedValue(value=value, format_spec=None):
                return self._text(value, values)
            case ast.JoinedStr(values=parts):
                return "".join(self._text(part, values) for part in parts)[:500]
            case ast.BinOp(op=ast.Div() | ast.Add()):
                left, right = self._text(node.left, values), self._text(node.right, values)
                text = f"{left}/{right}" if isinstance(node.op, ast.Div) else left + right
                return text[:500] if text.strip("*/") else UNKNOWN
            case ast.Call(args=[first, *_]) if called(node) in _OPENS:
                return self._text(first, values)
            case ast.Call(args=[_, *_]) if called(node) in _BUILDS_PATH:
                return "/".join(self._text(part, values) for part in node.args)[:500]
        return UNKNOWN


def _assigned_value(node: ast.AST) -> ast.expr | None:
    if isinstance(node, ast.withitem):
        return node.context_expr
    return node.value if isinstance(node, ast.Assign | ast.AnnAssign) else None
