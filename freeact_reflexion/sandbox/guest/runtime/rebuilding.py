"""What pickled variables call when they are loaded. Stored pickles hold these names, so they stay as they are."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import linecache
import os
import sys
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from . import namespace


def module(name: str, submodules: list[str]) -> ModuleType:
    """After `import xml.dom`, the variable is `xml`, and importing just that would not give `xml.dom`."""
    imported = importlib.import_module(name)
    for submodule in submodules:
        with contextlib.suppress(Exception):
            importlib.import_module(submodule)
    return imported


def function(code: CodeType, closure: tuple[CellType, ...] | None, source: list[str]) -> FunctionType:
    """A function that sees the kernel's variables as they change. Its `source` is for tracebacks."""
    if source:
        lines = list(linecache.getlines(code.co_filename))
        first = code.co_firstlineno - 1
        lines += ["\n"] * (first - len(lines))
        lines[first : first + len(source)] = source
        linecache.cache[code.co_filename] = (sum(map(len, lines)), None, lines, code.co_filename)
    return FunctionType(code, namespace.current(), closure=closure)


def cell() -> CellType:
    return CellType()


def set_attributes(target: object, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def cached(wrapped: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(wrapped)


def closed_file(name: object, is_text: bool) -> Any:
    """What `with open(...) as file` leaves behind. The file itself is not touched."""
    with open(os.devnull, "r" if is_text else "rb") as file:
        stream: Any = file
        (stream.buffer if is_text else stream).raw.name = name
    return file


def import_path(first: list[str], last: list[str]) -> None:
    sys.path[:] = dict.fromkeys([*first, *sys.path, *last])


def environment_variable(name: str, replaced: str | None, value: str) -> None:
    """Unless this sandbox starts with another value than the one that was `replaced`, as it may for PATH."""
    if os.environ.get(name) == replaced:
        os.environ[name] = value


def module_state(module_name: str, setter: str, state: object) -> None:
    getattr(importlib.import_module(module_name), setter)(state)


def constant(module_name: str, original: str, name: str) -> Any:
    """`from module import original as name`. The reloader is told, so that an edit of the module reaches it."""
    statement = ast.ImportFrom(module_name, [ast.alias(original, name)], 0)
    namespace.shell().reloader.imports.visit(statement)
    return getattr(importlib.import_module(module_name), original)
