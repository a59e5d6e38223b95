"""Keeps the source that each of the user's own modules was loaded from, and loads such modules anew."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import importlib.util
import linecache
import os
import sys
import time
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from . import skill_finder

# A file system's clock is coarse, so a file this young can change again and keep its stamp.
RACY_NANOSECONDS = 2 * 10**9

_NOT_OWN = (os.path.dirname(os.__file__) + os.sep, os.path.dirname(os.path.dirname(__file__)) + os.sep)


class Source:
    """A module's file. `loaded` is what it held when the module ran."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._stamp: tuple[int, ...] | None = None
        self._content: bytes | None = None
        self.loaded = self.read()

    def read(self) -> bytes | None:
        """What the file holds now, or None if it is gone. That takes one `stat` while it is unchanged."""
        try:
            status = os.stat(self.path)
            stamp = status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino
            if stamp != self._stamp:
                self._stamp = stamp if time.time_ns() - status.st_ctime_ns > RACY_NANOSECONDS else None
                with open(self.path, "rb") as file:
                    self._content = file.read()
        except OSError:
            self._stamp = self._content = None
        return self._content

    @functools.cached_property
    def imports(self) -> list[str]:
        """The names that it imports while it loads. A relative one starts with dots."""
        return list(_imports(ast.parse(self.loaded or b"")))


sources: dict[str, Source] = {}
_reloading: dict[str, ModuleType] = {}


class _Loader(SourceFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return _reloading.get(spec.name)

    def get_code(self, fullname: str) -> CodeType | None:
        is_known = fullname in sources
        source = sources[fullname] = Source(self.path)
        if is_known and source.loaded is not None:  # Cached bytecode would hide an edit within the same second.
            return compile(source.loaded, self.path, "exec", dont_inherit=True)
        return super().get_code(fullname)


class _ReloadFinder:
    """Finds a module where it was, since the path or the current folder may have changed."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _reloading:
            return None
        file = sources[name].path
        return importlib.util.spec_from_file_location(name, file, loader=_Loader(name, file))


def observe(spec: ModuleSpec) -> None:
    path = spec.origin or ""
    if type(spec.loader) is SourceFileLoader and _is_own(path):
        spec.loader = _Loader(spec.name, path)


def forget_tests_after_each_run(pytest: Any) -> None:
    """pytest imports tests with a loader of its own, and a second `pytest.main` would run them as they were."""
    run = pytest.main

    @functools.wraps(run)
    def main(*args: Any, **kwargs: Any) -> Any:
        before = set(sys.modules)
        try:
            return run(*args, **kwargs)
        finally:
            for name in set(sys.modules) - before - set(sources):
                path = getattr(sys.modules[name], "__file__", None) or ""
                if path.endswith(".py") and _is_own(path):
                    _detach(name)

    pytest.main = main


def edited() -> dict[str, bytes | None]:
    """The imported modules whose files have changed, and what those hold now."""
    now = {name: source.read() for name, source in list(sources.items()) if _is_imported(name)}
    return {name: content for name, content in now.items() if content != sources[name].loaded}


def forget(name: str) -> None:
    """Make the next import of a module look for its file."""
    _detach(name)
    del sources[name]


def with_importers(names: Iterable[str]) -> list[str]:
    """These modules and all that import them, which may hold their values. They come in their order of loading."""
    imported = {name: _resolved_imports(name) for name in sources if _is_imported(name)}
    found = set(names)
    while more := {name for name in imported if name not in found and imported[name] & found}:
        found |= more
    return [name for name in sources if name in found]


def reload(names: list[str]) -> None:
    """Run the modules again, each in its own emptied module object. If one fails, all are left as they were.

    Unlike `importlib.reload`, this drops removed names, and the import system finds the order, also in a cycle.
    """
    modules = {name: sys.modules[name] for name in names}
    parents = filter(None, (sys.modules.get(name.rpartition(".")[0]) for name in names))
    saved = [(vars(module), dict(vars(module))) for module in {*modules.values(), *parents}]
    earlier_sources = {name: sources[name] for name in names}
    for name in names:
        _detach(name)
        linecache.cache.pop(sources[name].path, None)
    for name, module in modules.items():
        submodules = {
            key: value for key, value in vars(module).items() if sys.modules.get(f"{name}.{key}", name) is value
        }
        vars(module).clear()
        vars(module).update(submodules, __name__=name, __doc__=None)
    _reloading.update(modules)
    sys.meta_path.insert(0, _ReloadFinder)
    try:
        for name in names:
            importlib.import_module(name)
    except BaseException:
        for namespace, contents in saved:
            namespace.clear()
            namespace.update(contents)
        sys.modules.update(modules)
        sources.update(earlier_sources)
        raise
    finally:
        sys.meta_path.remove(_ReloadFinder)
        _reloading.clear()


def _is_own(path: str) -> bool:
    return not ("-packages/" in path or path.startswith(_NOT_OWN) or skill_finder.holds(path))


def _is_imported(name: str) -> bool:
    module = sys.modules.get(name)
    return isinstance(module, ModuleType) and vars(module).get("__file__") == sources[name].path


def _detach(name: str) -> None:
    """`from package import module` would take the package's attribute, and import nothing."""
    module = sys.modules.pop(name)
    package, _, attribute = name.rpartition(".")
    if package in sys.modules and vars(sys.modules[package]).get(attribute) is module:
        delattr(sys.modules[package], attribute)


def _resolved_imports(name: str) -> set[str]:
    found = set()
    for imported in sources[name].imports:
        with contextlib.suppress(ImportError):  # A relative import outside a package.
            found.add(importlib.util.resolve_name(imported, sys.modules[name].__package__))
    return found


def _imports(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        yield module
        yield from (f"{module}.{alias.name}" if node.module else module + alias.name for alias in node.names)
    elif not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.expr)):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child)
