"""Finds files that `python -m` would import from the current folder before any line of ours can stop it."""

import contextlib
import os
import re
from pathlib import Path

# What `runpy` needs on Python 3.11 and later, unless it is frozen or loaded already; and our own package.
IMPORTED_FIRST = (
    "_collections_abc", "abc", "collections", "contextlib", "freeact_reflexion", "functools", "importlib",
    "keyword", "operator", "reprlib", "runpy", "threading", "types", "warnings",
)  # fmt: skip
_MODULE = re.compile(rf"({'|'.join(IMPORTED_FIRST)})(\.pyc?|(\.[\w-]+)?\.(so|pyd))?", re.IGNORECASE)


def start_up_modules(folder: Path) -> dict[str, object]:
    """Each such module or package in `folder`, with a value that changes when it does."""
    found: dict[str, object] = {}
    with contextlib.suppress(OSError):
        for name in filter(_MODULE.fullmatch, sorted(os.listdir(folder))):
            path = folder / name
            files = [path] if "." in name or path.is_symlink() else _package_files(path)
            if files:
                found[name] = [(file, file.lstat().st_ctime_ns) for file in files]
    return found


def _package_files(package: Path) -> list[Path]:
    """A folder without an `__init__` is not imported in place of a real module."""
    return sorted(package.rglob("*.py*")) if any(package.glob("__init__.*")) else []
