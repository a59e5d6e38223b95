"""A session's variables on disk: for each turn a list of them, and their pickles by SHA-256.

A variable that has not changed is stored once. The host copies these bytes, and never loads them.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO

from ..errors import InputError, refuse_newer
from ..sandbox.variables import Pickle, Pickles
from ..storage.workspace import Workspace, write_whole

FORMAT = 1
KEPT_TURNS = 10
KEPT_SESSIONS = 100
MAX_SESSION_BYTES = 2**30
MAX_WORKSPACE_BYTES = 2 * 2**30

_SUFFIX = ".variables"


@dataclass(frozen=True)
class TurnVariables:
    """The variables at the end of a turn, and the `backend` whose kernel held them."""

    backend: str
    pickles: Pickles


class VariableStore:
    """Its methods block. Only the process that holds the session's lock may write."""

    def __init__(self, workspace: Workspace, session: str) -> None:
        self.folder = workspace.sessions / f"{session}{_SUFFIX}"

    def turns(self) -> list[int]:
        """Those that have a list, oldest first."""
        return sorted(int(path.stem) for path in self.folder.glob("*.json") if path.stem.isdecimal())

    def has(self, entry: Pickle) -> bool:
        path = self._pickle(entry)
        return path.is_file() and path.stat().st_size == entry.size

    @contextlib.contextmanager
    def draft(self) -> Iterator[IO[bytes]]:
        """A file for a pickle's bytes, which is deleted unless it is passed to `keep`."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        path = self.folder / "draft"
        try:
            with path.open("w+b") as file:
                yield file
        finally:
            path.unlink(missing_ok=True)

    def keep(self, draft: IO[bytes], entry: Pickle) -> None:
        draft.flush()
        os.replace(draft.name, self._pickle(entry))

    def write(self, turn: int, variables: TurnVariables) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        write_whole(self._list(turn), json.dumps({"format": FORMAT, **asdict(variables)}))

    def read(self, turn: int) -> TurnVariables:
        path = self._list(turn)
        try:
            stored = json.loads(path.read_bytes())
            refuse_newer(path, stored["format"], FORMAT)
            entries = tuple(map(_entry, stored["pickles"]["entries"]))
            lost, versions = (_texts(stored["pickles"][key]) for key in ("lost", "versions"))
            return TurnVariables(str(stored["backend"]), Pickles(entries, lost, versions))
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
            raise InputError(f"{path} is damaged.") from None

    def join(self, pickles: Pickles, target: Path) -> Pickles:
        """Copy the pickles into one file. A damaged one could load as a wrong value, so it is left out."""
        entries, lost = [], dict(pickles.lost)
        with target.open("wb") as joined:
            for entry in pickles.entries:
                if self._is_intact(entry):
                    entries.append(replace(entry, offset=joined.tell()))
                    with self._pickle(entry).open("rb") as file:
                        shutil.copyfileobj(file, joined)
                else:
                    self._pickle(entry).unlink(missing_ok=True)
                    lost[entry.name] = "its saved copy is missing or damaged"
        return Pickles(tuple(entries), lost, pickles.versions)

    def forget(self, turn: int) -> None:
        self._list(turn).unlink(missing_ok=True)

    def prune(self) -> None:
        """Drop this session's oldest turns, and the pickles that no turn has any more."""
        needed: dict[Path, int] = {}
        for age, turn in enumerate(reversed(self.turns())):
            try:
                own = {self._pickle(entry): entry.size for entry in self.read(turn).pickles.entries}
            except InputError:  # It may be a newer release's, whose files are left as they are.
                if age < KEPT_TURNS:
                    return
                own = {}
            if age < KEPT_TURNS and sum((needed | own).values()) <= MAX_SESSION_BYTES:
                needed |= own
            else:
                self.forget(turn)
        for path in set(self.folder.glob("*.pickle")) - needed.keys():
            path.unlink()

    def prune_other_sessions(self) -> None:
        """Drop the variables of sessions whose log was deleted, and then of those that were used longest ago."""
        others = [path for path in self.folder.parent.glob(f"*{_SUFFIX}") if path != self.folder and path.is_dir()]
        kept, total = 1, _size(self.folder)
        for folder in sorted(others, key=os.path.getmtime, reverse=True):
            size = _size(folder)
            if kept < KEPT_SESSIONS and total + size <= MAX_WORKSPACE_BYTES and folder.with_suffix(".jsonl").exists():
                kept, total = kept + 1, total + size
            else:
                shutil.rmtree(folder, ignore_errors=True)

    def _is_intact(self, entry: Pickle) -> bool:
        with contextlib.suppress(FileNotFoundError), self._pickle(entry).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == entry.digest
        return False

    def _list(self, turn: int) -> Path:
        return self.folder / f"{turn}.json"

    def _pickle(self, entry: Pickle) -> Path:
        return self.folder / f"{entry.digest}.pickle"


def _entry(stored: dict[str, str]) -> Pickle:
    if not re.fullmatch("[0-9a-f]{64}", stored["digest"]):
        raise ValueError
    name, has_code = str(stored["name"]), bool(stored["has_code"])
    return Pickle(name, int(stored["offset"]), int(stored["size"]), stored["digest"], has_code)


def _texts(stored: dict[str, object]) -> dict[str, str]:
    return {key: str(text) for key, text in stored.items()}


def _size(folder: Path) -> int:
    with contextlib.suppress(FileNotFoundError), os.scandir(folder) as files:  # Its own process may be pruning it.
        return sum(file.stat().st_size for file in files)
    return 0
