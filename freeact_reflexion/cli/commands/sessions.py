"""`sessions`: list, show, export and undo."""

import sys
from argparse import Namespace
from pathlib import Path

from rich.console import Console

from ...common.text import counted, one_line, some_of
from ...errors import InputError
from ...events import Event, Response, Restored
from ...sessions.export.formats import export_session
from ...sessions.log import SessionLog, find_session, session_ids
from ...sessions.records import plain
from ...sessions.session import Session
from ...sessions.state import SessionState
from ...storage.workspace import Workspace
from ..terminal.printing import as_json, print_json, print_table, say
from ..terminal.render import Renderer, describe, restore_warnings
from ..terminal.screen import Screen
from .skills import library_of


def list_all(arguments: Namespace) -> None:
    workspace, rows = Workspace.at(arguments.workspace_path), []
    for id in session_ids(workspace):
        try:
            rows.append(SessionLog(workspace, id).summary())
        except InputError as error:
            print(error, file=sys.stderr)
    if arguments.json:
        print_json(rows)
    else:
        cells = (
            (row["id"], row["model"], counted(row["turn_count"], "turn"), one_line(row["task"], 60)) for row in rows
        )
        print_table(cells, "There are no sessions yet.")


def show(arguments: Namespace) -> None:
    log = SessionLog(*_find(arguments))
    if not arguments.json:
        replay(log, Screen(Console()))
        return
    state, cut_off = SessionState(), Response("", "error", "The session was cut off.")
    played = [turn for turn, _ in state.replay(log.read())]
    standing = set(map(id, state.turns))
    turns = [{"task": t.task, "undone": id(t) not in standing, **as_json(t.response or cut_off)} for t in played]
    print_json({**log.summary(), "turns": turns})


def replay(log: SessionLog, screen: Screen) -> None:
    renderer = Renderer(screen, replaying=True)
    for record in log.read():
        if isinstance(record, Event):
            renderer(record)
    renderer.flush()


def export(arguments: Namespace) -> None:
    export_session(library_of(arguments), _find(arguments)[1], Path(arguments.output))
    say(f"Wrote {arguments.output}.")


async def undo(arguments: Namespace) -> int:
    with Session.without_sandbox(*_find(arguments)) as session:
        restored = await session.undo()
        if not (restored.files or restored.problems) and session.state.turns and not arguments.json:
            say("That turn had changed no files. Undo again to go back one more.")
    return _report(restored, arguments)


async def redo(arguments: Namespace) -> int:
    with Session.without_sandbox(*_find(arguments)) as session:
        return _report(await session.redo(), arguments)


def _report(restored: Restored, arguments: Namespace) -> int:
    if arguments.json:
        print_json(plain(restored))
    else:
        say("\n".join(filter(None, [describe(restored), some_of(restored.files, 20), *restore_warnings(restored)])))
    return 1 if restored.problems else 0


def _find(arguments: Namespace) -> tuple[Workspace, str]:
    workspace = Workspace.at(arguments.workspace_path)
    return workspace, find_session(workspace, arguments.id)
