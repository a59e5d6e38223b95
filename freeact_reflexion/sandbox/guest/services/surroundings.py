"""A job that describes the working folder and this Python, as an action would find them."""

from __future__ import annotations

import base64
import contextlib
import itertools
import os
import sys
from collections.abc import Sequence
from typing import Any

from ..diagnostics import recorder
from ..runtime.packages import site_packages

MAX_ENTRIES = 5_000
MAX_FOLDERS_OPENED = 40
MAX_NAMES_IN_FOLDER = 1_000


def describe(folder: str, packages: list[str], guidance: str, size: int, layers: Sequence[str] = ()) -> dict[str, Any]:
    """`packages` are those to look for. `guidance` names a file, of which `size` bytes are read.

    `layers` are environments that are not on the import path yet.
    """
    recorder.opened_files(or_earlier=False)  # This ends the recording, so that file does not count as data.
    found = _scanned(folder, MAX_ENTRIES)
    return {
        "python": ".".join(map(str, sys.version_info[:2])),
        "packages": _versions(packages, [*map(site_packages, layers), *sys.path]),
        "entries": _entries(found),
        "is_whole": len(found) < MAX_ENTRIES,
        "guidance": base64.b64encode(_start_of(os.path.join(folder, guidance), size)).decode(),
    }


def _versions(wanted: list[str], path: list[str]) -> dict[str, str]:
    """From the names of the packages' records, since importlib.metadata is slow to import."""
    found: dict[str, str] = {}
    for place in filter(os.path.isabs, path):
        for entry in _scanned(place, MAX_ENTRIES):
            if entry.name.endswith(".dist-info"):
                name, _, version = entry.name[: -len(".dist-info")].partition("-")
                found.setdefault(name.lower().replace("_", "-"), version)
    return {name: found[name] for name in wanted if name in found}


def _entries(found: list[os.DirEntry[str]]) -> list[tuple[str, int | None, list[str] | None]]:
    """Each name, with a file's size or some of the names in a folder."""
    entries: list[tuple[str, int | None, list[str] | None]] = []
    opened = 0
    for entry in sorted(found, key=lambda entry: entry.name):
        with contextlib.suppress(OSError):
            if not entry.is_dir():
                entries.append((entry.name, entry.stat().st_size, None))
            elif entry.name.startswith(".") or (opened := opened + 1) > MAX_FOLDERS_OPENED:
                entries.append((entry.name, None, None))
            else:
                inside = _scanned(entry.path, MAX_NAMES_IN_FOLDER)
                entries.append((entry.name, None, sorted(item.name for item in inside)))
    return entries


def _scanned(folder: str, limit: int) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(itertools.islice(entries, limit))
    except OSError:
        return []


def _start_of(path: str, size: int) -> bytes:
    """If it has to be cut, that is done at a line's end, and so between two characters."""
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as file:
            start = file.read(size)
    except OSError:
        return b""
    return start if len(start) < size else start.rpartition(b"\n")[0] or start
