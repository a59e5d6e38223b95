"""Makes skills importable by name, and keeps the imported ones in step with their files."""

from __future__ import annotations

import ast
import importlib
import linecache
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

# The drift guard sets these. Each public function of a watched skill starts by passing its arguments to `on_call`.
watched: frozenset[str] = frozenset()
on_call: Callable[[dict[str, Any]], None] | None = None

_stamps: dict[str, tuple[str, tuple[int, ...] | None]] = {}
_unsaid: list[str] = []


class ReportingLoader(SourceFileLoader):
    """Adds the line that reports a call. Unlike a wrapper, it leaves signatures and tracebacks as they are."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__called__"] = lambda arguments: on_call and on_call(arguments)
        super().exec_module(module)

    def get_code(self, fullname: str) -> CodeType:
        tree = ast.parse(self.get_data(self.path), self.path)
        for node in tree.body:
            # A decorator may compile the function, as numba's does.
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and not node.decorator_list:
                report = ast.parse("__called__(__builtins__['locals']())").body[0]
                for part in ast.walk(report):
                    ast.copy_location(part, node.body[0])
                if not node.name.startswith("_"):
                    node.body.insert(ast.get_docstring(node) is not None, report)
        return compile(tree, self.path, "exec", dont_inherit=True)


class SkillFinder:
    """Finds `my_skill` as `my-skill/scripts/my_skill.py`, or as a plain module or package.

    It is asked last, so a skill cannot shadow an installed module.
    """

    def __init__(self, libraries: list[str]) -> None:
        self.libraries = libraries

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is not None or not (spec := self.locate(name)) or not spec.origin:
            return None
        source = os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin
        _stamps[name] = source, _stamp(source)
        if name in watched and isinstance(spec.loader, SourceFileLoader):
            spec.loader = ReportingLoader(name, spec.origin)
        return spec

    def locate(self, name: str) -> ModuleSpec | None:
        folder = name.lower().replace("_", "-")
        places = [
            place
            for library in self.libraries
            for place in (os.path.join(library, folder, "scripts"), library)
            if os.path.isdir(place)
        ]
        spec = PathFinder.find_spec(name, places)
        return spec if spec and spec.loader and spec.origin else None


def folder_of(name: str) -> str | None:
    return next(filter(os.path.isdir, (os.path.join(library, name) for library in _finder().libraries)), None)


def holds(path: str) -> bool:
    """Whether a file is part of a skill."""
    return path.startswith(tuple(library + os.sep for library in _finder().libraries))


def source_files(name: str) -> list[str]:
    """The Python files of a skill. There are none if no skill has this name."""
    spec = _finder().locate(name)
    if not (spec and spec.origin):
        return []
    tree = os.walk(os.path.dirname(spec.origin)) if spec.submodule_search_locations else ()
    files = [os.path.join(folder, file) for folder, _, names in tree for file in names] or [spec.origin]
    return [file for file in files if file.endswith(".py")]


def take_problems() -> list[str]:
    """What `refresh` has found since the last action."""
    problems, _unsaid[:] = list(_unsaid), []
    return problems


def refresh(namespace: dict[str, Any]) -> None:
    """Import edited skills anew, and point the names that came from them at the new code."""
    for name, (path, stamp) in list(_stamps.items()):
        if _stamp(path) == stamp:
            continue
        del _stamps[name]
        stale = {key: sys.modules.pop(key) for key in list(sys.modules) if key.partition(".")[0] == name}
        linecache.checkcache()
        try:
            fresh = {key: importlib.import_module(key) for key in stale}
        except Exception as error:
            _unsaid.append(f"[The skill {name} has changed and no longer loads: {type(error).__name__}: {error}]")
            _stamps[name] = path, _stamp(path)
            sys.modules.update(stale if os.path.exists(path) else {})
            continue
        replacements: dict[int, Any] = {id(old): fresh[key] for key, old in stale.items()}
        for key, old in stale.items():
            own = {k: v for k, v in vars(old).items() if callable(v) and getattr(v, "__module__", "") in stale}
            replacements.update({id(v): getattr(fresh[key], k, v) for k, v in own.items()})
        for scope in (namespace, *(vars(sys.modules[other]) for other in _stamps if other in sys.modules)):
            scope.update({k: replacements[id(v)] for k, v in scope.items() if id(v) in replacements})


def _finder() -> SkillFinder:
    (finder,) = (finder for finder in sys.meta_path if isinstance(finder, SkillFinder))
    return finder


def _stamp(path: str) -> tuple[int, ...] | None:
    files = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names] or [path]
    try:
        return tuple(number for s in map(os.stat, sorted(files)) for number in (s.st_ctime_ns, s.st_size, s.st_ino))
    except OSError:
        return None
