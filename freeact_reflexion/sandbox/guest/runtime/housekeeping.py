"""What the supervisor does for the host around attempts: it clears up after one, and prepares its check."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from . import integrity, packages
from .background import Background
from .scratch import Scratch

LISTED = 20


class Housekeeping:
    def __init__(self, settings: dict[str, Any], background: Background) -> None:
        self._background = background
        self._packages: str = settings["packages"]
        self._shared_folder: str | None = settings["shared_folder"]
        self._scratch = Scratch(settings["scratch_roots"], settings["has_mounts"])
        self._processes: dict[str, set[tuple[int, float]]] = {}
        self._lasting: dict[str, dict[str, set[str]]] = {}

    def save(self, name: str, kernel: int) -> None:
        self._processes[name] = {process for process in self._background.running() if process[0] != kernel}
        self._scratch.save(name)
        self._lasting[name] = self._list_lasting()

    def clear_up(self, name: str) -> dict[str, list[str]]:
        """End later processes, and put the scratch space back as it was saved. Return what is not as it was."""
        self._background.end_all_but(self._processes.get(name, set()))
        found, now = self._scratch.restore(name), self._list_lasting()
        earlier = self._lasting.get(name, now)
        found["packages"] = sorted(now["packages"] - earlier["packages"])
        found["shared"] = sorted(now["shared"] - earlier["shared"])
        return {kind: paths[:LISTED] for kind, paths in found.items()}

    def prepare_check(self, kernel: int, modules: list[str], runner_names: list[str]) -> dict[str, list[str]]:
        """End the attempt's processes, and look for what could stand in for the check's runner."""
        return {
            "ended": self._background.end_new(kernel),
            "in_image": [module for module in modules if integrity.is_in_image(module)],
            "tampered": integrity.tampered(self._packages, runner_names)[:LISTED],
            "files_above": self._scratch.new_files_above(os.getcwd()),
        }

    def _list_lasting(self) -> dict[str, set[str]]:
        """What outlasts a restore: installed packages, and a scratch folder that the host uses too."""
        installed = _names_in(packages.site_packages(self._packages))
        shared = _names_in(self._shared_folder) if self._shared_folder else []
        return {
            "packages": {name.removesuffix(".dist-info") for name in installed if name.endswith(".dist-info")},
            "shared": {f"{self._shared_folder}/{name}" for name in shared},
        }


def _names_in(folder: str) -> list[str]:
    with contextlib.suppress(OSError):
        return os.listdir(folder)
    return []
