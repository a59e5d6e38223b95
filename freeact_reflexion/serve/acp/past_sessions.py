"""Finds, lists and replays the sessions that a workspace holds."""

import contextlib
import os
from argparse import Namespace
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from acp import RequestError
from acp.schema import ListSessionsResponse, SessionInfo

from ...common.text import one_line
from ...errors import InputError
from ...events import Event, OutputChunk, Steered, TurnStarted
from ...sessions.log import SessionLog, session_ids
from ...storage import projects
from ...storage.workspace import Workspace
from .view import View

PAGE = 50
NOT_FOUND = -32002


def not_found(id: str, where: str) -> RequestError:
    return RequestError(NOT_FOUND, f"There is no session {one_line(repr(id), 80)} {where}.", {"sessionId": id})


def find(settings: Namespace, id: str) -> SessionLog:
    workspace = Workspace.at(settings.workspace_path)
    if id not in session_ids(workspace):
        raise not_found(id, f"in {workspace.root}")
    log = SessionLog(workspace, id)
    if not _belongs(log, workspace, settings):
        raise InputError(f"The session {id} worked in {log.workdir()}. Open that folder to go on with it.")
    return log


def listing(settings: Namespace, everywhere: bool, cursor: str | None) -> ListSessionsResponse:
    """The current folder's, newest first. `everywhere` adds those of each workspace in the user's data folder."""
    if cursor is not None and not (cursor.isdecimal() and len(cursor) < 10):
        raise InputError(f"{one_line(repr(cursor), 60)} is not a cursor that session/list has given.")
    own = Workspace.at(settings.workspace_path)
    others = map(Workspace, projects.workspace_of(Path.cwd()).parent.glob("*")) if everywhere else ()
    logs = [(SessionLog(workspace, id), workspace) for workspace in {own, *others} for id in session_ids(workspace)]
    logs.sort(key=lambda pair: (pair[0].path.stat().st_mtime_ns, pair[0].id), reverse=True)
    sessions: list[SessionInfo] = []
    for number in range(int(cursor or 0), len(logs)):
        if len(sessions) == PAGE:
            return ListSessionsResponse(sessions=sessions, next_cursor=str(number))
        log, workspace = logs[number]
        with contextlib.suppress(InputError):  # `sessions list` names a damaged one.
            if workspace == own and _belongs(log, workspace, settings):
                sessions.append(_info(log, Path.cwd()))
            elif everywhere and not log.workdir().is_relative_to(workspace.root):
                sessions.append(_info(log, log.workdir()))
    return ListSessionsResponse(sessions=sessions)


def events_of(log: SessionLog) -> list[Event]:
    """An action's result holds its output too."""
    return [record for record in log.read() if isinstance(record, Event) and not isinstance(record, OutputChunk)]


def replay(events: Iterable[Event], view: View) -> None:
    for event in events:
        if isinstance(event, TurnStarted):
            view.end_prompt()  # The turn before may have been cut off.
            view.outbox.user_said(event.task)
        elif isinstance(event, Steered):
            view.outbox.user_said(event.text)
        view(event)
    view.end_prompt()


def _belongs(log: SessionLog, workspace: Workspace, settings: Namespace) -> bool:
    """A workspace may be a stranger's, whose logs must not choose a folder for the sandbox."""
    workdir = Path(os.path.realpath(log.workdir()))
    return workdir.is_relative_to(Path(settings.workdir).expanduser().resolve()) or workdir == workspace.files


def _info(log: SessionLog, folder: Path) -> SessionInfo:
    task = next((record.task for record in log.read() if isinstance(record, TurnStarted)), "")
    time = datetime.fromtimestamp(log.path.stat().st_mtime, UTC).isoformat(timespec="seconds")
    return SessionInfo(session_id=log.id, cwd=str(folder), title=one_line(task, 100) or None, updated_at=time)
