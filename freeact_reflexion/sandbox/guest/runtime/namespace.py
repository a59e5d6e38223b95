"""Tells what actions have added to a kernel from what every kernel starts with."""

from __future__ import annotations

import os
import re
import sys
from dataclasses import dataclass, field
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

# IPython's cached inputs and results, and Python's own names.
_AUTOMATIC = re.compile(r"_+|_i*\d*|_exit_code|__\w+__")


@dataclass
class Start:
    variables: dict[str, Any] = field(default_factory=dict)
    environ: dict[str, str] = field(default_factory=dict)
    path: list[str] = field(default_factory=list)


start = Start()


def note_start() -> None:
    start.variables, start.environ, start.path = dict(current()), dict(os.environ), list(sys.path)


def shell() -> Any:
    return InteractiveShell.instance()


def current() -> dict[str, Any]:
    """The dictionary in which actions run."""
    namespace: dict[str, Any] = shell().user_ns
    return namespace


def own_variables() -> dict[str, Any]:
    """Those that actions have defined, or have replaced."""
    return {
        name: value
        for name, value in current().items()
        if isinstance(name, str) and name.isidentifier() and not _AUTOMATIC.fullmatch(name)
        if not (name in start.variables and start.variables[name] is value)
    }


def fixtures() -> dict[str, Any]:
    """Objects of which each kernel has its own, such as host tools. A pickle refers to them by these names."""
    functions = {name: value for name, value in start.variables.items() if callable(value)}
    return {
        **functions,
        "globals()": current(),
        "get_ipython()": shell(),
        "os.environ": os.environ,
        **{f"sys.{name}": getattr(sys, name) for name in ("path", "modules", "stdin", "stdout", "stderr")},
    }


def python_version() -> str:
    """Compiled code runs only on the same one."""
    name = "" if sys.implementation.name == "cpython" else f"{sys.implementation.name} "
    return f"{name}{sys.version_info.major}.{sys.version_info.minor}"


def versions(packages: set[str]) -> dict[str, str]:
    """Of Python, and of those of the packages that are imported."""
    imported = sorted(packages.intersection(sys.modules) - sys.stdlib_module_names)
    found = {name: getattr(sys.modules[name], "__version__", None) for name in imported}
    return {"Python": python_version(), **{name: text for name, text in found.items() if isinstance(text, str)}}
