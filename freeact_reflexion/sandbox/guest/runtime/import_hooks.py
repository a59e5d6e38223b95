"""Lets the kernel see each import, without importing anything itself."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class ObservingFinder:
    """Finds what the finders behind it would. The `observers` see each spec, and may change its loader."""

    def __init__(self, observers: Sequence[Callable[[ModuleSpec], None]]) -> None:
        self._observers = observers

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                for observe in self._observers:
                    observe(spec)
                return spec
        return None


def after_import(hooks: Mapping[str, Callable[[Any], None]]) -> Callable[[ModuleSpec], None]:
    """An observer that passes each of these modules to its hook, once the module has run."""

    def observe(spec: ModuleSpec) -> None:
        if spec.name not in hooks or not spec.loader:
            return
        execute = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == spec.name:  # The modules of a zip file share their loader.
                with contextlib.suppress(AttributeError, ImportError):  # Another version, or only a namesake.
                    hooks[spec.name](module)

        vars(spec.loader)["exec_module"] = exec_module

    return observe
