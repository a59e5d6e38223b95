"""Makes skills importable by name."""

from __future__ import annotations

import os
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


class SkillFinder:
    """Finds `my_skill` as `my-skill/scripts/my_skill.py`, or as a plain module or package.

    It is asked last, so a skill cannot shadow an installed module.
    """

    def __init__(self, libraries: list[str]) -> None:
        self._libraries = libraries

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is not None:
            return None
        folder = name.lower().replace("_", "-")
        places = [
            place
            for library in self._libraries
            for place in (os.path.join(library, folder, "scripts"), library)
            if os.path.isdir(place)
        ]
        spec = PathFinder.find_spec(name, places)
        return spec if spec and spec.loader else None
