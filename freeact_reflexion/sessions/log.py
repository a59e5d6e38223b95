"""A session's file. One process at a time may write it; any may read it."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from ..common.text import one_line
from ..errors import InputError
from ..events import Event, TurnStarted
from ..storage import jsonlines
from ..storage.workspace import Workspace
from .records import FORMAT, TYPE_NAMES, Header, Origin, Record, decode, encode

MAX_ID = 128
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@+=-]*")
# "last" means the latest session, and Windows takes the others for devices.
_RESERVED = re.compile(r"last|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def session_ids(workspace: Workspace) -> list[str]:
    """Least recently used first."""
    logs = sorted(workspace.sessions.glob("*.jsonl"), key=lambda path: (path.stat().st_mtime_ns, path.name))
    return [path.stem for path in logs if path.stat().st_size]


def find_session(workspace: Workspace, name: str) -> str:
    """A session by its id, by a start or an end that only it has, or "last"."""
    ids = session_ids(workspace)
    if not ids:
        raise InputError(f"There is no session yet in {workspace.root}. Name another with --workspace-path.")
    if name == "last":
        return ids[-1]
    matches = [name] if name in ids else [id for id in ids if name and (id.startswith(name) or id.endswith(name))]
    if len(matches) != 1:
        problem = f"{len(matches)} sessions match" if matches else "There is no session"
        raise InputError(f"{problem} {name!r}. `sessions list` shows the ids.")
    return matches[0]


def checked_id(workspace: Workspace, id: object) -> str:
    """An id of the caller's choosing. It becomes a file's name, which has to be the same file on every system."""
    if not (isinstance(id, str) and _ID.fullmatch(id) and len(id) <= MAX_ID):
        raise InputError(
            f"session_id= takes up to {MAX_ID} ASCII letters, digits and _ . @ + = -, starting with a letter or a "
            f"digit, such as 'ticket-42'. {one_line(repr(id), 150)} does not fit."
        )
    if _RESERVED.fullmatch(id):
        raise InputError(f"The session id {id!r} is reserved. Choose another.")
    require_no_twin(workspace, id)
    return id


def require_no_twin(workspace: Workspace, id: str) -> None:
    wanted = f"{id}.jsonl"
    names = os.listdir(workspace.sessions) if workspace.sessions.is_dir() else []
    if wanted not in names and (twin := next((name for name in names if name.lower() == wanted.lower()), None)):
        raise InputError(
            f"The session id {id!r} differs only in case from {twin.removesuffix('.jsonl')!r}, and some file systems "
            "would mix them up. Use that spelling, or choose another id."
        )


class SessionLog:
    def __init__(self, workspace: Workspace, id: str, mask: Callable[[str], str] = str) -> None:
        assert re.fullmatch(r"[^/\\]+", id)
        self.id = id
        self.path: Path = workspace.sessions / f"{id}.jsonl"
        self._workspace = workspace
        self._mask = mask

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        lock = FileLock(self.path.with_name(f".{self.id}.lock"), blocking=False, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"The session {self.id} is open elsewhere. End it there, or start a new one.") from None
        try:
            if self.path.exists():
                jsonlines.repair(self.path)
            yield
        finally:
            lock.release()

    def write(self, record: Record, origin: Origin) -> None:
        """A header is not masked, since the session is found again by it."""
        line = encode(record, str if isinstance(record, Header) else self._mask)
        jsonlines.append(self.path, {**line, **vars(origin)} if isinstance(record, Event) else line)

    def read(self) -> Iterator[Record]:
        """The header, and then the rest."""
        number = 0
        for number, data in enumerate(jsonlines.read(self.path, FORMAT), 1):
            try:
                record = decode(data)
                if isinstance(record, Header) != (number == 1):
                    raise ValueError
                if isinstance(record, Header) and b"\0" in os.fsencode(record.workdir):
                    raise ValueError
            except (ValueError, RecursionError):
                raise InputError(f"{self.path} is damaged at line {number}. It is left as it is.") from None
            if record:
                yield record
        if not number:
            raise InputError(f"{self.path} is empty.")

    def header(self) -> Header:
        header = next(self.read())
        assert isinstance(header, Header)
        return header

    def workdir(self) -> Path:
        return self._workspace.root / self.header().workdir

    def summary(self) -> jsonlines.Json:
        header, tasks = self.header(), []
        for data in jsonlines.read(self.path, FORMAT):
            if data.get("type") == TYPE_NAMES[TurnStarted]:
                tasks.append(str(data.get("task")))
        facts = {"time": header.time, "model": header.model, "workdir": str(self.workdir())}
        return {"id": self.id, **facts, "turn_count": len(tasks), "task": tasks[0] if tasks else ""}
