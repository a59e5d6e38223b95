"""Makes skills importable by name, and keeps the imported ones in step with their files."""

from __future__ import annotations

import importlib
import linecache
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_stamps: dict[str, tuple[str, tuple[int, ...] | None]] = {}


class SkillFinder:
    """Finds `my_skill` as `my-skill/scripts/my_skill.py`, or as a plain module or package.

    It is asked last, so a skill cannot shadow an installed module.
    """

    def __init__(self, libraries: list[str]) -> None:
        self.libraries = libraries

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is not None:
            return None
        folder = name.lower().replace("_", "-")
        places = [
            place
            for library in self.libraries
            for place in (os.path.join(library, folder, "scripts"), library)
            if os.path.isdir(place)
        ]
        spec = PathFinder.find_spec(name, places)
        if not (spec and spec.loader and spec.origin):
            return None
        watched = os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin
        _stamps[name] = watched, _stamp(watched)
        return spec


def folder_of(name: str) -> str | None:
    (finder,) = (finder for finder in sys.meta_path if isinstance(finder, SkillFinder))
    return next(filter(os.path.isdir, (os.path.join(library, name) for library in finder.libraries)), None)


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
            print(f"[The skill {name} has changed and no longer loads: {type(error).__name__}: {error}]")
            _stamps[name] = path, _stamp(path)
            sys.modules.update(stale if os.path.exists(path) else {})
            continue
        replacements: dict[int, Any] = {id(old): fresh[key] for key, old in stale.items()}
        for key, old in stale.items():
            own = {k: v for k, v in vars(old).items() if callable(v) and getattr(v, "__module__", "") in stale}
            replacements.update({id(v): getattr(fresh[key], k, v) for k, v in own.items()})
        for scope in (namespace, *(vars(sys.modules[other]) for other in _stamps if other in sys.modules)):
            scope.update({k: replacements[id(v)] for k, v in scope.items() if id(v) in replacements})


def _stamp(path: str) -> tuple[int, ...] | None:
    files = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names] or [path]
    try:
        return tuple(number for s in map(os.stat, sorted(files)) for number in (s.st_ctime_ns, s.st_size, s.st_ino))
    except OSError:
        return None
