"""Puts paths back as they were. It can be repeated, so one that was interrupted can be finished."""

import contextlib
import errno
import os
import stat
from collections import Counter
from collections.abc import Iterator

from . import descriptors
from .dependencies import is_disposable
from .entries import Entry, same, same_content
from .folder import Folder, stamp_of
from .holders import find_holders
from .objects import DISK_FULL, Objects
from .planning import Plan
from .recovery import Recovery
from .writing import Draft


class Restorer:
    """Carries out one plan. `state` is the folder as it is now, and what gets replaced goes to `recovery`.

    Afterwards `problems` says what was left as it is. `held` and `disk_full` say whether a repeat could help.
    """

    def __init__(self, folder: Folder, objects: Objects, state: dict[str, Entry], plan: Plan, recovery: Recovery):
        self.problems = dict(plan.problems)
        self.held = self.disk_full = False
        self._folder = folder
        self._objects = objects
        self._state = dict(state)
        self._plan = plan
        self._recovery = recovery
        self._failed: set[str] = set()
        self._open_in_sandbox: set[str] = set()

    def restore(self, sandbox_pid: int | None) -> list[str]:
        """Return the paths that were put back."""
        targets = self._plan.targets
        paths = sorted(p for p in targets if self._differs(p) or not same(targets[p], self._state.get(p)))
        units = self._units([path for path in paths if self._differs(path)])
        self._leave_held_files(units, sandbox_pid)
        linked_outside = self._linked_outside(paths)
        try:
            for step, ordered in ((self._prepare, units), (self._remove, units[::-1]), (self._create, units)):
                for unit in ordered:
                    if self._failed.isdisjoint(unit):
                        with self.noting_failure(*unit):
                            step(unit)
        finally:
            descriptors.close_finished()
        for path in reversed(paths):
            if path not in self._failed and (target := targets[path]) and target.kind != stat.S_IFLNK:
                with self.noting_failure(path):
                    self._folder.chmod(path, target.mode)
        for path in linked_outside - self._failed:
            self.problems[path] = "it is back here, but its hard link outside the working folder keeps the change"
        return [path for path in paths if path not in self._failed]

    @contextlib.contextmanager
    def noting_failure(self, *paths: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.disk_full |= error.errno in DISK_FULL
            why = "it holds other files" if error.errno == errno.ENOTEMPTY else error.strerror or str(error)
            self._leave(list(paths), why)

    def _leave(self, unit: list[str], why: str) -> None:
        self._failed.update(unit)
        self.problems.setdefault(unit[0], why + ". Its side files were left with it" * (len(unit) > 1))

    def _differs(self, path: str) -> bool:
        return path in self._plan.relinks or not same_content(self._plan.targets[path], self._state.get(path))

    def _units(self, differing: list[str]) -> list[list[str]]:
        """Paths that go back together. Folders come before their files, and files before links to them."""
        whole = [paths for paths in self._plan.databases if any(map(self._differs, paths))]
        grouped = {path for paths in whole for path in paths}
        units = [*whole, *([path] for path in differing if path not in grouped)]
        return sorted(units, key=lambda unit: (self._plan.relinks.get(unit[0], unit[0]) != unit[0], unit))

    def _leave_held_files(self, units: list[list[str]], sandbox_pid: int | None) -> None:
        files = (path for unit in units for path in unit if (entry := self._state.get(path)) and entry.is_file)
        statuses = {path: status for path in files if (status := self._folder.status(path))}
        holders = find_holders({path: (s.st_dev, s.st_ino) for path, s in statuses.items()}, sandbox_pid)
        self._open_in_sandbox = holders.inside
        for unit in units:
            if holder := next((holders.outside[path] for path in unit if path in holders.outside), None):
                self._leave(unit, f"{holder} has it open for writing, or locked")
                self.held = True

    def _linked_outside(self, paths: list[str]) -> set[str]:
        """The files that were changed in place, and have more names than the folder holds."""
        names = Counter(entry.inode for entry in self._state.values() if entry.is_file)
        found = set()
        for path in paths:
            target, current = self._plan.targets[path], self._state.get(path)
            if target and current and current.is_file and current.stamp[4:] == target.stamp[4:]:
                status = self._folder.status(path)
                if status and status.st_nlink > names[current.inode] and target.content != current.content:
                    found.add(path)
        return found

    def _prepare(self, unit: list[str]) -> None:
        """Make sure that both versions are safe before either is touched."""
        targets = [target for path in unit if (target := self._plan.targets[path])]
        current = {path: self._state[path] for path in unit if path in self._state and not is_disposable(path)}
        if not all(target.is_stored for target in targets):
            raise OSError(0, "no copy of its earlier form could be stored")
        if not all(entry.is_stored for entry in current.values()):
            raise OSError(0, "no copy of it could be stored, so it is left as it is")
        for target in targets:
            if target.is_file:
                self._objects.open(target.content).close()
        self._recovery.keep({path: entry for path, entry in current.items() if not entry.is_folder})

    def _remove(self, unit: list[str]) -> None:
        """Remove what has no earlier form, and what cannot be replaced by it in one step."""
        targets = [target for path in unit if (target := self._plan.targets[path])]
        for path in reversed(unit):
            current, target = self._state.get(path), self._plan.targets[path]
            if current and (not targets or (target and target.is_folder != current.is_folder)):
                self._require_unchanged([path])
                self._unlink(path)

    def _create(self, unit: list[str]) -> None:
        """Write every new file of the unit before any takes the place of an old one."""
        differing = {path: self._plan.targets[path] for path in unit if self._differs(path)}
        with contextlib.ExitStack() as exits:
            drafts: dict[str, Draft] = {}
            for path, target in differing.items():
                if target and target.is_folder:
                    with self._folder.writable_parent(path, create=True) as (parent, name):
                        os.mkdir(name, dir_fd=parent)
                elif target:
                    drafts[path] = exits.enter_context(Draft(self._folder, path))
                    self._write(drafts[path], path, target)
            self._require_unchanged(unit)
            for path in differing.keys() & self._state.keys() - drafts.keys():
                self._unlink(path)
            for path, draft in drafts.items():
                draft.commit(in_place=path in self._open_in_sandbox and path not in self._plan.relinks)

    def _write(self, draft: Draft, path: str, target: Entry) -> None:
        source = self._plan.relinks.get(path, path)
        if source == path:
            draft.write(target, self._objects)
        elif source in self._failed:
            raise OSError(0, f"it is a hard link to {source}")
        else:
            draft.link_to(source)

    def _unlink(self, path: str) -> None:
        with self._folder.writable_parent(path) as (parent, name):
            (os.rmdir if self._state[path].is_folder else os.unlink)(name, dir_fd=parent)
        del self._state[path]

    def _require_unchanged(self, paths: list[str]) -> None:
        """What was written since the last look has no copy in `recovered`."""
        for path in paths:
            status, known = self._folder.status(path), self._state.get(path)
            if not status or stat.S_ISDIR(status.st_mode):
                continue
            if not (known and same_content(Entry(stamp_of(status)), known)):
                raise OSError(0, "it changed during the restore")
