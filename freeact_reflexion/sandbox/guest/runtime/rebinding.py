"""After a reload, points what still refers to a module's old code at its new code."""

from __future__ import annotations

import ast
import contextlib
import gc
import sys
import weakref
from collections.abc import Iterator
from enum import Enum, EnumMeta
from types import FunctionType
from typing import Any

_MISSING = object()


class FromImports(ast.NodeTransformer):
    """Notes which names actions have imported from where. A number does not say which module it came from."""

    def __init__(self) -> None:
        self._names: dict[str, tuple[str, str]] = {}
        self._starred: dict[str, None] = {}

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.ImportFrom:
        for alias in node.names:
            if alias.name == "*":
                self._starred[node.module or ""] = None
            else:
                self._names[alias.asname or alias.name] = node.module or "", alias.name
        return node

    def origins(self, name: str) -> list[tuple[str, str]]:
        """The modules that a name may come from, each with the name that it has there."""
        starred = [(module, name) for module in self._starred if not name.startswith("_")]
        return [self._names[name], *starred] if name in self._names else starred


class OldCode:
    """The contents of some modules, taken before they are reloaded."""

    def __init__(self, modules: list[str]) -> None:
        self._contents = {name: dict(vars(sys.modules[name])) for name in modules}
        self._globals = {id(vars(sys.modules[name])) for name in modules}
        self._functions = self._find_functions()

    def replace(self, namespace: dict[str, Any], imports: FromImports) -> list[str]:
        """Update the actions' names, and objects anywhere. Return the names whose definitions are gone."""
        successors = {
            id(old): vars(sys.modules[module])[name]
            for module, contents in self._contents.items()
            for name, old in contents.items()
            if issubclass(type(old), (type, FunctionType))
            and old.__module__ in self._contents
            and name in vars(sys.modules[module])
        }
        self._update_functions()
        self._update_classes({old: new for old, new in successors.items() if isinstance(new, type)})
        gone = []
        for name, value in list(namespace.items()):
            namespace[name] = successors.get(id(value), value)
            for module, original in imports.origins(name):
                if self._contents.get(module, {}).get(original, _MISSING) is not value:
                    continue
                if original in vars(sys.modules[module]):
                    namespace[name] = vars(sys.modules[module])[original]
                else:
                    gone.append(name)
        return gone

    def enum_members(self) -> list[weakref.ref[Enum]]:
        """The old members that equal only themselves, and so not their successors."""
        values = (value for contents in self._contents.values() for value in contents.values())
        enums: list[Any] = [v for v in values if type(v) is EnumMeta and v.__module__ in self._contents]
        members: Iterator[Enum] = (member for enum in enums for member in enum)
        return [weakref.ref(member) for member in members if type(member).__eq__ is object.__eq__]

    def _find_functions(self) -> list[FunctionType]:
        return [
            item for item in gc.get_objects() if type(item) is FunctionType and id(item.__globals__) in self._globals
        ]

    def _update_functions(self) -> None:
        """Give old functions the new code, wherever they are held: in a dict, a partial or a bound method."""
        old_functions = set(self._functions)
        new_functions: dict[tuple[int, str, str], list[FunctionType]] = {}
        for function in self._find_functions():
            if function not in old_functions:
                new_functions.setdefault(_identity(function), []).append(function)
        for old in self._functions:
            candidates = new_functions.get(_identity(old), [])
            if len(candidates) != 1 or "<" in old.__qualname__:  # A lambda or a closure has no name to be known by.
                continue
            (new,) = candidates
            if new.__code__.co_freevars != old.__code__.co_freevars:
                continue
            old.__code__, old.__defaults__, old.__kwdefaults__ = new.__code__, new.__defaults__, new.__kwdefaults__

    def _update_classes(self, successors: dict[int, type]) -> None:
        """Point instances, subclasses and the `super()` of old methods at the new classes."""
        for item in gc.get_objects() if successors else ():
            with contextlib.suppress(TypeError):  # Its slots have changed.
                if id(type(item)) in successors:
                    object.__setattr__(item, "__class__", successors[id(type(item))])
                elif issubclass(type(item), type) and any(id(base) in successors for base in item.__bases__):
                    item.__bases__ = tuple(successors.get(id(base), base) for base in item.__bases__)
        for function in self._functions:
            cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
            if cell := cells.get("__class__"):
                cell.cell_contents = successors.get(id(cell.cell_contents), cell.cell_contents)


def _identity(function: FunctionType) -> tuple[int, str, str]:
    """A decorator's wrapper takes the qualified name of the function that it wraps, but not its code's name."""
    return id(function.__globals__), function.__qualname__, function.__code__.co_name
