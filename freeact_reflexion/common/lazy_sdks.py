"""Has the SDKs load only the types that are used.

Each has thousands of generated modules, which its packages import only to offer their names. That takes longer than
all the rest of our start. It changes how imports work, so it is for a process that is ours: the command line's.
"""

import importlib
import os
import re
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_PACKAGES = re.compile(r"(openai|anthropic)(\.(types|resources|lib)(\..+)?)?")
# Parsing these files as Python would take much of the time that is saved. A name that is missed here is only slower.
_IMPORT = re.compile(r"^from (\.[\w.]*) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)
_NAME = re.compile(r"(\w+)(?: as (\w+))?(?=\s*(?:,|$))")


def install() -> None:
    if not os.environ.keys() & {"OPENAI_LOG", "ANTHROPIC_LOG"}:  # An SDK reads its own as its package runs.
        sys.meta_path.insert(0, _Finder())


def uninstall() -> None:
    """Make the SDKs whole, before any of the user's code runs here. It may use them in ways that we do not."""
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _Finder)]
    for name in sorted(filter(_PACKAGES.fullmatch, list(sys.modules))):
        if isinstance(loader := sys.modules[name].__loader__, _Loader):
            loader.run_package(sys.modules[name])


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if _PACKAGES.fullmatch(name) else None
        if spec and spec.submodule_search_locations and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str) -> None:
        super().__init__(name, path)
        self._running = threading.RLock()
        self._has_begun = False

    def exec_module(self, module: ModuleType) -> None:
        """Import each name from its own module when it is asked for. For any other, run the package as usual."""
        origins = _origins(self.get_source(self.name) or "")

        def look_up(name: str) -> Any:
            if name in origins:
                source, original = origins[name]
                value = getattr(importlib.import_module(source, self.name), original)
                setattr(module, name, value)
                return value
            if PathFinder.find_spec(name, module.__path__):
                return importlib.import_module(f".{name}", self.name)
            self.run_package(module)
            if name not in vars(module) and module.__getattr__ is look_up:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            return getattr(module, name)

        module.__getattr__ = look_up  # type: ignore[method-assign]

    def run_package(self, module: ModuleType) -> None:
        with self._running:  # Another thread may be halfway through.
            if not self._has_begun:
                self._has_begun = True
                super().exec_module(module)


def _origins(source: str) -> dict[str, tuple[str, str]]:
    """For each name that a package takes from a module of its SDK: that module, and the name there."""
    return {
        alias or name: (module, name)
        for module, enclosed, bare in _IMPORT.findall(source)
        for name, alias in _NAME.findall(re.sub("#.*", "", enclosed or bare))
        if module.strip(".")
    }
