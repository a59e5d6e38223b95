"""`sessions`: list, search, show, export and undo."""

import sys
from argparse import Namespace
from pathlib import Path

from rich.console import Console

from ...common.text import counted, one_line, some_of
from ...errors import InputError
from ...events import Event, Response, Restored
from ...memory.store import Memory
from ...sessions.export.formats import export_report, export_session
from ...sessions.log import SessionLog, find_session, session_ids
from ...sessions.records import plain
from ...sessions.search import search_turns
from ...sessions.session import Session
from ...sessions.state import SessionState
from ...skills.track_record import TrackRecord
from ...storage.workspace import Workspace
from ...turn_credit import follow_restore
from ..terminal.printing import as_json, print_json, print_table, say
from ..terminal.render import Renderer, describe, restore_warnings
from ..terminal.screen import Screen
from ..terminal.yes_or_no import tell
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


def search(arguments: Namespace) -> None:
    turns = search_turns(Workspace.at(arguments.workspace_path), " ".join(arguments.query), arguments.limit, tell)
    if arguments.json:
        print_json(list(map(vars, turns)))
        return
    for turn in turns:
        facts = [turn.verdict, *(["undone"] if turn.undone else []), *(f"skill {name}" for name in turn.skills)]
        say(f"{turn.date}  {turn.session}, turn {turn.turn} ({', '.join(facts)})")
        say(f"  > {one_line(turn.task, 200)}\n  {one_line(turn.answer, 200) or '(no answer)'}")
    if not turns:
        say("No turn matches.")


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
    if arguments.report:
        say("\n".join(export_report(*_find(arguments), arguments.output)))
    elif arguments.output:
        export_session(library_of(arguments), _find(arguments)[1], Path(arguments.output))
        say(f"Wrote {arguments.output}.")
    else:
        raise InputError("Name a file with --output, or ask for a --report.")


async def undo(arguments: Namespace) -> int:
    with Session.without_sandbox(*_find(arguments)) as session:
        restored = _with_credit(await session.undo(), session, arguments)
        if not (restored.files or restored.problems) and session.state.turns and not arguments.json:
            say("That turn had changed no files. Undo again to go back one more.")
    return _report(restored, arguments)


async def redo(arguments: Namespace) -> int:
    with Session.without_sandbox(*_find(arguments)) as session:
        return _report(_with_credit(await session.redo(), session, arguments), arguments)


def _with_credit(restored: Restored, session: Session, arguments: Namespace) -> Restored:
    workspace = Workspace.at(arguments.workspace_path)
    return follow_restore(restored, session.state, Memory(workspace.memory), TrackRecord(workspace.skills))


def _report(restored: Restored, arguments: Namespace) -> int:
    if arguments.json:
        print_json(plain(restored))
    else:
        say("\n".join(filter(None, [describe(restored), some_of(restored.files, 20), *restore_warnings(restored)])))
    return 1 if restored.problems else 0


def _find(arguments: Namespace) -> tuple[Workspace, str]:
    workspace = Workspace.at(arguments.workspace_path)
    return workspace, find_session(workspace, arguments.id)
