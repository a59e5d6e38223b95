"""Notices that an installer has replaced a package which the kernel has already imported.

Such a package is not reloaded: compiled code cannot be, and other packages hold on to its classes.
"""

from __future__ import annotations

import importlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

LISTED = 10


class Upgrades:
    def __init__(self) -> None:
        self._folders = _stamp_folders()
        self._imported: dict[str, tuple[int, ...] | None] = {}
        self._told: set[tuple[str, tuple[int, ...] | None]] = set()

    def observe(self, spec: ModuleSpec) -> None:
        if "-packages/" in (spec.origin or "") and spec.name not in sys.modules and _is_outermost(spec.name):
            self._imported[spec.name] = _stamp(spec.origin)

    def take_notes(self) -> list[str]:
        """An installer changes the folder of packages itself, so there is nothing to look at until that happens."""
        earlier, self._folders = self._folders, _stamp_folders()
        if earlier == self._folders:
            return []
        importlib.invalidate_caches()
        replaced = self._replaced() - self._told
        self._told |= replaced
        if not replaced:
            return []
        names = sorted(name for name, _ in replaced)
        listed = ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED} more" if len(names) > LISTED else "")
        return [
            f"[Replaced or removed after being imported: {listed}. The old code runs until the kernel is restarted, "
            "which the user can do with /clear in the chat. `!python` runs the new code now.]"
        ]

    def _replaced(self) -> set[tuple[str, tuple[int, ...] | None]]:
        """Each package that an import would now find elsewhere or changed, with the stamp of what it would find."""
        found = set()
        for name, module in list(sys.modules.items()):
            loaded = vars(module).get("__spec__") if type(module) is ModuleType else None
            if not (loaded and loaded.name == name and "-packages/" in (loaded.origin or "") and _is_outermost(name)):
                continue
            spec = PathFinder.find_spec(name, getattr(sys.modules.get(name.rpartition(".")[0]), "__path__", None))
            path = spec.origin if spec and spec.origin else loaded.origin
            stamp = _stamp(path)
            if path != loaded.origin or stamp != self._imported.get(name, stamp):
                found.add((name, stamp))
        return found


def _is_outermost(name: str) -> bool:
    """Whether a module is at the top level, or directly inside a namespace package, as `google.protobuf` is."""
    package = name.rpartition(".")[0]
    return not package or (package in sys.modules and not getattr(sys.modules[package], "__file__", None))


def _stamp_folders() -> list[tuple[int, ...] | None]:
    return [_stamp(path) for path in sys.path if str(path).endswith("-packages")]


def _stamp(path: str | None) -> tuple[int, ...] | None:
    try:
        status = os.stat(path or "")
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
