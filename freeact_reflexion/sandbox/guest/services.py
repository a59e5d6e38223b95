"""Jobs that the host has the kernel do for it, so that the host never imports or follows a thing."""

from __future__ import annotations

import fnmatch
import importlib.util
import json
import os
import shutil
import stat
import sys
from typing import Any

_result: dict[str, Any] = {}


def serve(request: str) -> None:
    name, arguments = json.loads(request)
    _result["value"] = globals()[name](**arguments)


def take() -> dict[str, Any]:
    """The last job's value, for the reply."""
    return {"value": _result.pop("value")} if _result else {}


def module_source(name: str) -> str:
    spec = importlib.util.find_spec(name)
    if spec is None:
        raise ModuleNotFoundError(f"No module named {name!r}")
    if not (spec.origin or "").endswith(".py"):
        raise ImportError(f"{name} has no Python source")
    with open(str(spec.origin), "rb") as file:
        return importlib.util.decode_source(file.read())


def importable(name: str) -> bool:
    return name in sys.modules or importlib.util.find_spec(name) is not None


def add_module(name: str, source: str) -> None:
    """Make `source` importable in this sandbox alone."""
    folder = os.path.expanduser("~/modules")
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, f"{name}.py"), "w", encoding="utf-8") as file:
        file.write(source)
    sys.path.append(folder)


def copy_inputs(source: str, mentioned: list[str], max_bytes: int, max_files: int) -> None:
    """Copy files into the working folder until a limit is met, those that code mentions first."""
    files = []
    for folder, folders, names in os.walk(source):
        folders[:] = [name for name in folders if not name.startswith((".", "node_modules"))]
        files += [os.path.relpath(os.path.join(folder, name), source) for name in names]
        if len(files) > 20 * max_files:
            break
    patterns = [os.path.normpath(text) for text in mentioned]

    def is_mentioned(path: str) -> bool:
        return any(fnmatch.fnmatch(path, p) or path.startswith(p + os.sep) for p in patterns)

    for path in sorted(files, key=is_mentioned, reverse=True)[:max_files]:
        original = os.path.join(source, path)
        status = os.lstat(original)
        if stat.S_ISREG(status.st_mode) and status.st_size <= max_bytes and os.access(original, os.R_OK):
            max_bytes -= status.st_size
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            shutil.copy2(original, path)
