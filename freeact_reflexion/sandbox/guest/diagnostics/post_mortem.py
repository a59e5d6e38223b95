"""The post-mortem: plain findings about a failure, from the frame in which it happened.

A weak model cannot diagnose from a traceback, but it can follow a finding. Nothing here runs the
user's code or changes a value.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import difflib
import inspect
import json
import linecache
import os
import re
import sys
import types
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from . import recorder, values
from .findings import Advice, Finding, Focus, use

MAX_NAMES = 5
MAX_PARSED_LENGTH = 5 * 2**20
_MISSING = object()


def failing_statement(frame: types.FrameType, line: int) -> list[ast.AST]:
    """The statement on that line or, of a compound one, the expressions of its header."""
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except (SyntaxError, ValueError):
        return []
    covering = [
        node for node in ast.walk(tree) if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0)
    ]
    simple: list[ast.AST] = [node for node in covering if not hasattr(node, "body")]
    if simple or not covering:
        return simple
    children = ast.iter_child_nodes(covering[-1])
    return [child for child in children if isinstance(child, (ast.expr, ast.withitem))]


def findings(error: BaseException, summary: str, frame: types.FrameType, statement: list[ast.AST]) -> Iterator[Finding]:
    """Most telling first, since the caller stops at its limits of size and time."""
    scope = {**vars(builtins), **frame.f_globals, **frame.f_locals}
    nodes = [node for root in statement for node in ast.walk(root)]
    known: dict[str, Any] = {}
    for node in nodes:
        if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Load):
            with contextlib.suppress(Exception):
                if (value := _look_up(node, scope)) is not _MISSING:
                    known[ast.unparse(node)] = value
    if isinstance(error, AssertionError):
        for text, value in recorder.compared(statement):
            if text not in known:
                yield f"In the assertion, `{text[:80]}` was {values.short(value, items=8)}."
    source = "; ".join(map(ast.unparse, statement))
    frames = [value for value in known.values() if values.is_from(value, "pandas", "DataFrame")]
    code = "".join(linecache.getlines(frame.f_code.co_filename))
    nearby = re.findall(r"""\[['"](.+?)['"]\]""", code)
    words = {str(node.value if isinstance(node, ast.Constant) else getattr(node, "attr", "")) for node in nodes}
    words |= {value for value in known.values() if type(value) is str}
    focus = Focus(type(error), summary, words - {""}, set(nearby), frames)
    for found in (_about_error(error, source, code, known, scope), _about_data(focus), _about_names(known)):
        with contextlib.suppress(Exception):
            yield from found


def _look_up(node: ast.AST, scope: dict[str, Any]) -> Any:
    """Evaluate names, attributes and constant subscripts, where that runs nobody's code."""
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return scope.get(node.id, _MISSING)
    if not isinstance(node, (ast.Attribute, ast.Subscript)):
        return _MISSING
    owner = _look_up(node.value, scope)
    if owner is _MISSING:
        return _MISSING
    if isinstance(node, ast.Attribute):
        value = inspect.getattr_static(owner, node.attr, _MISSING)
        computed = inspect.getattr_static(type(value), "__get__", None) and not callable(value)
        return _MISSING if computed else value
    key = _look_up(node.slice, scope)
    if not values.is_exactly(key, str, int):
        return _MISSING
    if values.is_exactly(owner, *values.DICTS):
        return dict.get(owner, key, _MISSING)  # A defaultdict would grow.
    if values.is_exactly(owner, list, tuple) or values.is_from(owner, "pandas", "DataFrame"):
        return owner[key]
    return _MISSING


def _about_names(known: dict[str, Any]) -> Iterator[Finding]:
    for name, value in known.items():
        if type(value) is str and value[:1] in ("[", "{") and len(value) < MAX_PARSED_LENGTH:
            with contextlib.suppress(ValueError):
                json.loads(value)
                yield use(f"`{name}` is JSON text, not yet parsed: use", f"json.loads({name})")
    described = ((name, values.describe(value)) for name, value in known.items() if not callable(value))
    yield from islice((f"`{name}` is {text}." for name, text in described if text), MAX_NAMES)


def _about_error(
    error: BaseException, source: str, code: str, known: dict[str, Any], scope: dict[str, Any]
) -> Iterator[Finding]:
    """`source` is the failing statement, and `code` is all of the action or file that holds it."""
    first = error.args[0] if error.args and type(error.args[0]) is str else ""
    if isinstance(error, KeyError):
        keys = [key for value in known.values() for key in values.keys_of(value)]
        for wanted in re.findall(r"'([^']+)'", first) or [first.removeprefix("Column not found: ")]:
            # Then the table was misread, which the findings about its file say.
            if not any(type(key) is str and wanted in re.split(r"[;|\t,]", key) != [key] for key in keys):
                yield from list(_near(wanted, keys, "key")) or _no_column(wanted, known)
            for name, value in known.items():
                if path := _path_to(wanted, value, depth=4):
                    yield Advice(f"The key {wanted!r} is further in, at `{name}{path}`.")
    elif isinstance(error, AttributeError) and (match := re.search(r"attribute '(\w+)'", first)):
        owner = getattr(error, "obj", None)
        if owner is None:
            owner = next((v for v in known.values() if f"'{values.type_name(v)}'" in first), None)
        yield from _near(match[1], [*_attributes(owner), *values.keys_of(owner)], "attribute")
    elif isinstance(error, NameError) and (match := re.search(r"'(\w+)'", first)):
        if re.search(rf"(?m)^\s*{match[1]} *[-+*/]?=[^=]", code):
            yield Advice(f"`{match[1]}` is used before it has a value: start with a line that sets it.")
        if line := _usual_import(match[1]):
            yield Advice(f"`{match[1]}` was never imported: start with `{line}`.")
        else:
            yield from _near(match[1], [name for name in scope if name[0] != "_"], "name")
    elif isinstance(error, ImportError) and (match := re.search(r"import name '(\w+)'", first)):
        yield from _near(match[1], _attributes(sys.modules.get(error.name or "")), "name")
    elif isinstance(error, ModuleNotFoundError) and source == f"from {error.name} import {error.name}":
        yield f"There is no skill or package {error.name!r}. Write the code without it, or install it."
    elif isinstance(error, FileNotFoundError) and isinstance(error.filename, (str, os.PathLike)):
        yield from _near_files(os.fspath(error.filename))
    elif isinstance(error, TypeError):
        yield from _signatures(first, known)


def _near(wanted: str, candidates: Iterable[Any], noun: str) -> Iterator[Finding]:
    plain = {name.strip(" \ufeff").lower(): name for name in candidates if type(name) is str and name != wanted}
    close = _closest(wanted.lower(), plain, 0.7)
    if close:
        options = " or ".join(values.short(plain[name]) for name in close)
        yield Advice(f"There is no {noun} {wanted!r}. The nearest is {options}.")


def _no_column(wanted: str, known: dict[str, Any]) -> Iterator[Finding]:
    for name, value in known.items():
        titles = values.keys_of(value) if values.is_from(value, "pandas", "DataFrame") else []
        if wanted and titles and wanted not in titles and "Unnamed: 1" not in titles:
            yield f"`{name}` has no column {wanted!r}. Its columns are {values.listing(titles, values.MAX_COLUMNS)}."
            return


def _closest(wanted: str, names: Iterable[str], cutoff: float) -> list[str]:
    """A second one only if it is about as close. A weak model takes whichever it read last."""
    close = difflib.get_close_matches(wanted, names, n=2, cutoff=cutoff)
    ratios = [difflib.SequenceMatcher(None, name, wanted).ratio() for name in close]
    return [name for name, ratio in zip(close, ratios, strict=True) if ratio > ratios[0] - 0.05]


def _path_to(key: str, value: Any, depth: int, path: str = "") -> str | None:
    children: Iterable[tuple[Any, Any]] = ()
    if values.is_exactly(value, *values.DICTS):
        if key in value:
            return f"{path}[{key!r}]" if path else None
        children = islice(value.items(), 20)
    elif values.is_exactly(value, list):
        children = enumerate(value[:1])
    paths = (_path_to(key, child, depth - 1, f"{path}[{values.short(k)}]") for k, child in children if depth)
    return next(filter(None, paths), None)


def _attributes(owner: Any) -> list[str]:
    names = [name for kind in type.mro(type(owner)) for name in vars(kind)] if type(type(owner)) is type else []
    with contextlib.suppress(AttributeError):
        names += object.__getattribute__(owner, "__dict__")
    return [name for name in names if not name.startswith("_")]


def _usual_import(name: str) -> str | None:
    aliases = {"pd": "pandas", "np": "numpy", "plt": "matplotlib.pyplot"}
    if name in aliases:
        return f"import {aliases[name]} as {name}"
    return f"import {name}" if name in getattr(sys, "stdlib_module_names", ()) else None


def _near_files(path: str) -> Iterator[Finding]:
    if not os.path.realpath(path).startswith(os.getcwd() + os.sep):
        yield f"{path!r} is outside the working folder, and the sandbox sees such files only with --mount."
        return
    found: list[str] = []
    for folder, folders, names in islice(os.walk("."), 200):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += (os.path.normpath(os.path.join(folder, name)) for name in sorted(names)[:500])
    by_name = {os.path.basename(file).lower(): file for file in reversed(found[:3000])}
    close = _closest(os.path.basename(path).lower(), by_name, 0.6)
    if close:
        yield Advice(f"There is no file {path!r}. The nearest is {' or '.join(repr(by_name[n]) for n in close)}.")
    else:
        yield f"The working folder holds {values.listing(found) if found else 'no files'}."
    yield from about_files([by_name[name] for name in close or by_name if name.endswith(".py") and len(found) < 4])
    if (parent := os.path.dirname(path)) and not os.path.isdir(parent):
        yield f"The folder {parent!r} does not exist."


def _signatures(message: str, known: dict[str, Any]) -> Iterator[Finding]:
    for text, function in known.items():
        name = text.rpartition(".")[2]
        if type(function) is type:
            function = inspect.getattr_static(function, "__init__")
        if not values.is_exactly(function, types.FunctionType, types.BuiltinFunctionType, type(str.split)):
            continue
        if not re.search(rf"\b({name}|{function.__name__})\(\)", message):
            continue
        parameters = inspect.signature(function).parameters
        if unexpected := re.search(r"keyword argument '(\w+)'", message):
            yield from _near(unexpected[1], parameters, "argument")
        shown = [_parameter(p) for p in parameters.values() if p.name != "self"]
        yield f"The signature is `{name}({', '.join(shown[:14] + ['...'] * (len(shown) > 14))})`."


def _parameter(parameter: inspect.Parameter) -> str:
    stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}.get(parameter.kind.name, "")
    default = "" if parameter.default is parameter.empty else f"={values.short(parameter.default, 1)}"
    return f"{stars}{parameter.name}{default}"


def _about_data(focus: Focus) -> Iterator[Finding]:
    if not issubclass(focus.error, (NameError, ImportError, FileNotFoundError, KeyboardInterrupt)):
        # Data that was read wrongly often fails only in a later action.
        or_earlier = issubclass(focus.error, (LookupError, ValueError, TypeError, AttributeError))
        yield from about_files(recorder.opened_files(or_earlier), focus)


def about_files(paths: list[str], focus: Focus | None = None, task: str = "") -> Iterator[Finding]:
    for path in paths[: recorder.MAX_FILES]:
        from . import file_findings  # Only now, so that the kernel starts sooner.

        with contextlib.suppress(Exception):
            yield from file_findings.describe(path, focus, task)
