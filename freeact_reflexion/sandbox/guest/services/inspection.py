"""Jobs that look into the kernel, its modules and the working folder."""

from __future__ import annotations

import importlib.util
import os
import sys
from typing import Any

from ..diagnostics import exceptions, post_mortem, recorder, values
from ..diagnostics.named_files import named_in
from ..runtime import forks, skill_finder


def about_files(task: str, also_those_read: bool) -> list[tuple[str, bool, str]]:
    opened = map(os.path.realpath, recorder.opened_files(or_earlier=True) if also_those_read else ())
    paths = list(dict.fromkeys([*named_in(task), *opened]))[: recorder.MAX_FILES]
    # Each file has its own share of time and space.
    return [
        finding for path in paths for finding in exceptions.bounded(post_mortem.about_files([path], task=task))[:10]
    ]


def skill_folder(name: str) -> str | None:
    return skill_finder.folder_of(name)


def holds_lost_files() -> bool:
    return forks.holds_lost_files()


def module_source(name: str) -> str:
    spec = importlib.util.find_spec(name)
    if spec is None:
        raise ModuleNotFoundError(f"No module named {name!r}")
    if not (spec.origin or "").endswith(".py"):
        raise ImportError(f"{name} has no Python source")
    with open(str(spec.origin), "rb") as file:
        return importlib.util.decode_source(file.read())


def is_importable(name: str) -> bool:
    return name in sys.modules or importlib.util.find_spec(name) is not None


def packages_of(modules: list[str]) -> list[str]:
    """The installed packages that provide these top-level modules."""
    from importlib.metadata import packages_distributions

    outside = [name for name in modules if name not in getattr(sys, "stdlib_module_names", ())]
    provided = packages_distributions() if outside else {}
    return sorted({package for name in outside for package in provided.get(name, [])})


def variables() -> dict[str, str]:
    from IPython.core.getipython import get_ipython

    shell: Any = get_ipython()
    own = {k: v for k, v in shell.user_ns.items() if not k.startswith("_") and k not in shell.user_ns_hidden}
    described = {name: values.describe(value) for name, value in own.items()}
    return {name: text for name, text in described.items() if text}
