"""Finds what the agent did inside dependency folders, of which there is no copy, so that an undo can say so."""

import contextlib
import os

from .dependencies import dependency_folder, is_watched
from .entries import Entry
from .folder import Folder
from .journal import Journal


def changed_dependencies(folder: Folder, journal: Journal, position: int, within: str) -> dict[str, str]:
    """Those that the agent has changed since `position`, each with one path that it changed there.

    This walks all of them, or all `within` a folder.
    """
    found = {
        dependency_folder(path): path
        for path, (before, after) in journal.each_since(position)
        if dependency_folder(path) and _skipped(before) != _skipped(after)
    }
    times = journal.acting_times(position)
    for path, entry in journal.state.items():
        if entry.is_folder and dependency_folder(path) == path and path not in found and _is_within(path, within):
            # From the moment when a folder is watched whole, its changes are recorded like any other.
            spans = [span for span in times if span.stop <= folder.whole.get(path, span.stop)]
            if spans and (changed := _first_change(folder, path, spans)):
                found[path] = changed
    return {path: changed for path, changed in sorted(found.items()) if _is_within(path, within)}


def _is_within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def _skipped(entry: Entry | None) -> tuple[int, ...]:
    """The checksum of the names that a scan skipped in this folder, if it skipped any."""
    return entry.stamp[1:] if entry and entry.is_folder else ()


def _first_change(folder: Folder, path: str, spans: list[range]) -> str:
    """The first entry that a scan skips, and whose change time lies in one of the spans."""
    with contextlib.suppress(OSError, RecursionError), folder.parent(path) as (parent, name):
        for place, folders, files, descriptor in os.fwalk(name, dir_fd=parent):
            for child in (*files, *folders):
                with contextlib.suppress(FileNotFoundError):
                    changed_at = os.lstat(child, dir_fd=descriptor).st_ctime_ns
                    found = f"{path}{place.removeprefix(name)}/{child}"
                    if any(changed_at in span for span in spans) and not is_watched(found):
                        return found
    return ""
