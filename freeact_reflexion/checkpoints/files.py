"""The history of a working folder in one session, and the way back to any point of it.

The folder is looked at before and after each action. So only the actions' own changes are ever
reverted, and an edit that the user makes to another file meanwhile stays.
"""

import contextlib
import hashlib
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError
from ..storage import jsonlines
from ..storage.workspace import Workspace, new_id
from .entries import Change
from .folder import MAX_ENTRIES, Folder, TooManyFilesError, is_supported
from .journal import Journal
from .objects import MAX_FILE_BYTES, Objects
from .restoring import Restorer
from .watcher import Watcher


@dataclass(frozen=True)
class FileReport:
    """`edited` lists restored files that someone else had changed since. `recovered` holds them."""

    restored: tuple[str, ...] = ()
    problems: dict[str, str] = field(default_factory=dict)
    edited: tuple[str, ...] = ()
    recovered: Path | None = None


class FileHistory:
    """Its methods block, and may be called from any thread. `problem` says why the last look failed.

    It leaves `private` paths alone. If none are given, it leaves those that the session left last.
    """

    def __init__(self, workspace: Workspace, root: Path, session: str, private: Iterable[Path] | None = None) -> None:
        self.problem = ""
        store = workspace.checkpoints / hashlib.sha256(os.fsencode(workspace.name_of(root))).hexdigest()[:16]
        self._recovered = workspace.recovered
        self._objects = Objects(store / "objects")
        self._journal = Journal(store / f"{session}.jsonl")
        self._watcher: Watcher | None = None
        self._lock = threading.RLock()
        if self._journal.path.exists():
            jsonlines.mend(self._journal.path)
            self._journal.load()
        inside = {p.relative_to(root).as_posix() for p in (*(private or ()), *workspace.state) if root in p.parents}
        self._hidden = sorted(inside.union(self._journal.hidden if private is None else ()))
        self.folder = Folder(root, self._hidden)

    @property
    def position(self) -> int:
        return self._journal.position

    def paths(self) -> list[str]:
        with self._lock:
            return list(self._journal.state)

    def look(self, acting: bool = False) -> None:
        """Record the folder as it is. With `acting`, what changes from now on is the agent's doing."""
        with self._lock:
            try:
                if not is_supported():
                    raise OSError(0, "this system cannot open files without following links")
                self._watcher = self._watcher or self._make_watcher()
                self._journal.add(self._watcher.changes(self._journal.state), acting, self._hidden)
                self.problem = ""
            except TooManyFilesError:
                self.problem = f"the working folder has over {MAX_ENTRIES:,} entries"
            except OSError as error:
                self.problem = error.strerror or str(error)
                if self._watcher:
                    self._watcher.forget()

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

    def require_record(self, position: int, of_changes: bool = False) -> None:
        """With `of_changes`, the agent is known to have changed files since."""
        if position > self.position or (of_changes and not self._journal.has_acted_since(position)):
            raise InputError("The record of this session's files has been pruned, so they cannot be restored.")

    def content(self, digest: str) -> bytes:
        with self._objects.open(digest) as file:
            return file.read()

    def restore(self, position: int) -> FileReport:
        with self._lock:
            self.require_record(position)
            self.look(acting=True)
            try:
                return FileReport(problems={".": self.problem}) if self.problem else self._restore(position)
            finally:
                self.look()

    def _restore(self, position: int) -> FileReport:
        state = self._journal.state
        edited = self._journal.edited_since(position) & self.changes(position).keys()
        self._unlock(position)
        changes = self.changes(position)
        targets = {path: before for path, (before, _) in changes.items() if not _in_git_store(path, changes)}
        # Half of a repository's past under a newer commit would be neither.
        in_use = {repository for path in edited if (repository := _repository(path))}
        targets = {path: before for path, before in targets.items() if _repository(path) not in in_use}
        recovered = self._recovered / new_id()
        restorer = Restorer(self.folder, self._objects, state, recovered)
        restorer.problems.update(dict.fromkeys(in_use, "the repository has been used since"))
        restored = restorer.restore(targets)
        edits = tuple(path for path in restored if path in edited)
        return FileReport(tuple(restored), restorer.problems, edits, recovered if recovered.exists() else None)

    def _unlock(self, position: int) -> None:
        """Make readable what the actions locked, level by level, so that it can be stored first."""
        tried: set[str] = set()
        while True:
            entries = {path: self._journal.state.get(path) for path in self.changes(position).keys() - tried}
            needs = {p: (e.mode, 0o500 if e.is_folder else 0o400) for p, e in entries.items() if e}
            locked = {path: mode | need for path, (mode, need) in needs.items() if mode & need != need}
            if not locked:
                return
            for path, mode in sorted(locked.items()):
                with contextlib.suppress(OSError):
                    self.folder.chmod(path, mode)
            tried.update(locked)
            self.look(acting=True)

    def _make_watcher(self) -> Watcher:
        stored = self._objects.names()
        known = {} if self._journal.state else self._journal.latest_state()
        return Watcher(
            self.folder, self._objects, {p: e for p, e in known.items() if e.settled and e.content in stored}
        )


def _repository(path: str) -> str:
    head, found, _ = f"/{path}/".partition("/.git/")
    return f"{head}/.git"[1:] if found else ""


def _in_git_store(path: str, changes: dict[str, Change]) -> bool:
    """New objects of an older repository stay: a commit that the user has made since may need them."""
    head, found, _ = f"/{path}".partition("/.git/objects/")
    return bool(found) and changes[path][0] is None and f"{head}/.git/objects"[1:] not in changes


def for_people(paths: Iterable[str]) -> tuple[str, ...]:
    """Paths worth listing: a repository's insides count as one, and a folder is implied by its files."""
    names = {os.fsencode(_repository(path) or path).decode(errors="replace") for path in paths}
    return tuple(sorted(names - {name.rpartition("/")[0] for name in names}))
