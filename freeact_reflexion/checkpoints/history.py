"""The history of a working folder in one session, and the way back to any point of it.

The folder is looked at before and after each action. So only the actions' own changes are ever
reverted, and an edit that the user makes to another file meanwhile stays.
"""

import contextlib
import os
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError
from ..storage import jsonlines
from ..storage.workspace import Workspace, new_id
from .aside import Aside
from .dependencies import dependency_folder, is_disposable, is_watched
from .entries import Change, Entry, same, same_content
from .folder import MAX_ENTRIES, Folder, TooManyFilesError, is_supported
from .journal import Journal
from .objects import DISK_FULL, MAX_FILE_BYTES, Objects
from .planning import Plan, plan_restore, repository_of
from .recovery import Recovery
from .restoring import Restorer
from .unwatched import changed_dependencies
from .watcher import Watcher


@dataclass(frozen=True)
class FileReport:
    """`edited` lists restored files that someone else had changed since. `recovered` holds them.

    With `held` or `disk_full`, some of the `problems` may pass, and a repeat would then finish the restore.
    """

    restored: tuple[str, ...] = ()
    problems: dict[str, str] = field(default_factory=dict)
    edited: tuple[str, ...] = ()
    recovered: Path | None = None
    held: bool = False
    disk_full: bool = False


class FileHistory:
    """Its methods block, and may be called from any thread. `problem` says why the last look failed.

    It leaves `private` paths alone. If none are given, it leaves those that the session left last.
    """

    def __init__(self, workspace: Workspace, root: Path, session: str, private: Iterable[Path] | None = None) -> None:
        self.problem = ""
        self._disk_full = False
        self.store = store = workspace.checkpoints / workspace.key_of(root)
        self._recovered = workspace.recovered
        self._objects = Objects(store / "objects")
        self._journal = Journal(store / f"{session}.jsonl")
        self._watcher: Watcher | None = None
        self._lock = threading.RLock()
        if self._journal.path.exists():
            jsonlines.repair(self._journal.path)
            self._journal.load()
        inside = {p.relative_to(root).as_posix() for p in (*(private or ()), *workspace.state) if root in p.parents}
        self._hidden = sorted(inside.union(self._journal.hidden if private is None else ()))
        self.folder = Folder(root, self._hidden)
        # What this session has tracked so far, it goes on tracking.
        recorded = (*self._journal.state, *self._journal.found_since(0))
        self.folder.whole = {dependency_folder(path): 0 for path in recorded if not is_watched(path)}

    @property
    def position(self) -> int:
        return self._journal.position

    def paths(self) -> list[str]:
        with self._lock:
            return list(self._journal.state)

    def entry(self, path: str) -> Entry | None:
        return self._journal.state.get(path)

    def unstored(self) -> dict[str, str]:
        """The files that the last look could not store, and why. A change to them cannot be undone."""
        with self._lock:
            errors = self._watcher.errors if self._watcher else {}
            limits = "checkpoints take files of up to 100 MB, and 1 GB in all"
            return {path: errors.get(path, limits) for path in self._journal.unstored}

    def look(self, acting: bool = False) -> None:
        """Record the folder as it is. With `acting`, what changes from now on is the agent's doing."""
        with self._lock:
            try:
                if not is_supported():
                    raise OSError(0, "this system cannot open files without following links")
                self._watcher = self._watcher or self._make_watcher()
                self._journal.add(self._watcher.changes(self._journal.state), acting, self._hidden)
                self.problem = ""
                self._disk_full = self._watcher.disk_full
            except TooManyFilesError:
                self.problem = f"the working folder has over {MAX_ENTRIES:,} entries"
            except OSError as error:
                self.problem, self._disk_full = error.strerror or str(error), error.errno in DISK_FULL

    def warm_up(self) -> None:
        """Store the folder ahead of the first action. Later looks read only what has changed."""
        with self._lock:
            if self._watcher is None:
                self.look()

    def prune(self) -> None:
        with self._lock:
            if self._objects.added_bytes >= MAX_FILE_BYTES or (self._objects.added_bytes and self.position < 2):
                self._objects.prune({entry.content for entry in self._journal.state.values()})

    def changes(self, position: int) -> dict[str, Change]:
        """It does not wait for a look that is under way, since the journal only grows."""
        return self._journal.since(position)

    def touched(self, position: int) -> dict[str, Change]:
        """Like `changes`, with every path that the agent touched, even if its content seems the same."""
        with self._lock:
            found = self._journal.found_since(position)
            return {path: (before, self._journal.state.get(path)) for path, before in found.items()}

    def dependency_folders(self) -> list[str]:
        """Those that checkpoints leave out."""
        with self._lock:
            folders = (path for path, entry in self._journal.state.items() if entry.is_folder)
            return [path for path in folders if dependency_folder(path) == path and path not in self.folder.whole]

    def track_whole(self, folders: Iterable[str]) -> None:
        """From now on, treat these dependency folders as any other."""
        with self._lock:
            if added := list(folders):
                self.folder.whole |= dict.fromkeys(added, time.time_ns())
                self.look()

    def untracked_changes(self, position: int, within: str = "") -> dict[str, str]:
        """The dependency folders that the agent has changed, each with one path that it changed there."""
        with self._lock:
            return changed_dependencies(self.folder, self._journal, position, within)

    def require_record(self, position: int, of_changes: bool = False) -> None:
        """With `of_changes`, the agent is known to have changed files since."""
        if position > self.position or (of_changes and not self._journal.has_acted_since(position)):
            raise InputError("The record of this session's files has been pruned, so they cannot be restored.")

    def content(self, digest: str) -> bytes:
        with self._objects.open(digest) as file:
            return file.read()

    def aside(self) -> Aside:
        return Aside(self.folder, self._objects, self._recovered / new_id())

    def restore(self, position: int, sandbox_pid: int | None = None) -> FileReport:
        """Take back the agent's changes since `position`.

        Files that are open below the process `sandbox_pid` are restored, and those open elsewhere are not.
        """
        with self._lock:
            self.require_record(position)
            self.look(acting=True)
            try:
                if self.problem:
                    return FileReport(problems={".": self.problem}, disk_full=self._disk_full)
                return self._restore_all(position, sandbox_pid)
            finally:
                self.look()

    def _restore_all(self, position: int, sandbox_pid: int | None) -> FileReport:
        edits = self._journal.edits_since(position)
        unlocked = self._unlock(position)
        left = self.untracked_changes(position)
        plan = plan_restore(self._journal, self._objects, position, {path for path, _ in edits}, left)
        report = self._execute_plan(plan, edits, sandbox_pid)
        for path in sorted(unlocked.keys() - set(report.restored), reverse=True):
            with contextlib.suppress(OSError):
                self.folder.chmod(path, unlocked[path])
        return report

    def _execute_plan(self, plan: Plan, edits: list[tuple[str, Entry]], sandbox_pid: int | None) -> FileReport:
        state, recovery = self._journal.state, Recovery(self._recovered / new_id(), self._objects)
        restorer = Restorer(self.folder, self._objects, state, plan, recovery)
        restored = restorer.restore(sandbox_pid)
        edited = {path for path, _ in edits}.intersection(restored)
        for path, version in edits:
            stays = same_content(version, state.get(path)) or same(version, plan.targets.get(path))
            if version.content and not (stays or repository_of(path)):
                with restorer.noting_failure(f"Your earlier edit of {path}"):
                    recovery.keep_earlier_edit(path, version, state)
                    edited.add(path)
        disk_full = restorer.disk_full or (self._disk_full and bool(restorer.problems))
        recovered = recovery.root if recovery.holds_files else None
        return FileReport(
            tuple(restored), restorer.problems, tuple(sorted(edited)), recovered, restorer.held, disk_full
        )

    def _unlock(self, position: int) -> dict[str, int]:
        """Make readable what the actions locked, level by level, so that it can be stored. Return the old modes."""
        modes: dict[str, int] = {}
        while True:
            entries = {path: self._journal.state.get(path) for path in self.changes(position).keys() - modes.keys()}
            needs = {p: (e.mode, 0o500 if e.is_folder else 0o400) for p, e in entries.items() if e}
            locked = {path: (mode, need) for path, (mode, need) in needs.items() if mode & need != need}
            if not locked:
                return modes
            for path, (mode, need) in sorted(locked.items()):
                modes[path] = mode
                with contextlib.suppress(OSError):
                    self.folder.chmod(path, mode | need)
            self.look(acting=True)

    def _make_watcher(self) -> Watcher:
        stored = self._objects.names()
        known = {} if self._journal.state else self._journal.latest_state()
        return Watcher(
            self.folder, self._objects, {p: e for p, e in known.items() if e.settled and e.content in stored}
        )


def display_paths(paths: Iterable[str]) -> tuple[str, ...]:
    """Paths worth listing: a repository's insides count as one, and a folder is implied by its files."""
    names = {os.fsencode(repository_of(path) or path).decode(errors="replace") for path in paths}
    return tuple(sorted(names - {name.rpartition("/")[0] for name in names}))


def work_paths(paths: Iterable[str]) -> tuple[str, ...]:
    """`display_paths`, without what Python and its tools have cached."""
    return tuple(path for path in display_paths(paths) if not is_disposable(path))
