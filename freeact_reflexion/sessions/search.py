"""Finds past turns by the words of their tasks and answers."""

import contextlib
import json
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..common.dates import local_date
from ..memory.database import Database
from ..memory.retriever import Retriever
from ..memory.stored_index import StoredIndex
from ..memory.words import loose_relevance
from ..storage.workspace import Workspace
from . import turn_index
from .state import turn_id

# Next to a turn that fits well, one that fits less than this much as well is noise.
SHARE_OF_BEST = 0.4


@dataclass(frozen=True)
class FoundTurn:
    """`turn` counts from 1 in its session, undone turns too. `code` is what ran without an error. Texts are cut."""

    session: str
    turn: int
    date: str
    task: str
    answer: str
    verdict: str
    undone: bool
    skills: list[str]
    code: str


def search_turns(
    workspace: Workspace, words: str, limit: int, on_notice: Callable[[str], None], without: str = ""
) -> list[FoundTurn]:
    """Best first, and of equals the latest. With no words, the latest. `without` is a turn's id. It blocks."""
    database = _current_index(workspace)
    if words.strip():
        matches = Retriever(on_notice, loosely=True).search(
            StoredIndex(database, turn_index.INDEX, loose_relevance, prefers_new=True), words
        )
        scores = {row: match.score for row, match in matches.items()}
    else:
        latest = "SELECT id, 1 FROM turns ORDER BY time DESC, id DESC LIMIT ?"
        scores = database.run(lambda db: dict(db.execute(latest, (limit + 1,))))
    turns = database.run(lambda db: _latest_first(db, scores))
    scores = {row: scores[row] for row, turn in turns.items() if turn_id(turn.session, turn.turn) != without}
    floor = SHARE_OF_BEST * max(scores.values(), default=0)
    ranked = sorted((row for row in scores if scores[row] >= floor), key=lambda row: -round(scores[row], 1))
    return [turns[row] for row in ranked[:limit]]


def _current_index(workspace: Workspace) -> Database:
    path = workspace.cache / turn_index.FILE_NAME
    database = Database(path, [turn_index.TABLES], lambda notice: None)
    if changed := database.run(lambda db: turn_index.changed_logs(db, workspace.sessions)):
        with contextlib.suppress(OSError):  # It quotes the logs, which only their owner can read.
            path.parent.mkdir(exist_ok=True)
            path.touch(0o600)
        database.run(lambda db: turn_index.catch_up(db, workspace.sessions, changed), write=True)
    return database


def _latest_first(db: sqlite3.Connection, rows: Iterable[int]) -> dict[int, FoundTurn]:
    query = """SELECT id, session, number, time, task, answer, verdict, undone_at, skills, code FROM turns
        WHERE id IN (SELECT value FROM json_each(?)) ORDER BY time DESC, id DESC"""
    turns = {}
    for row, session, number, time, task, answer, verdict, undone, skills, code in db.execute(
        query, (json.dumps(list(rows)),)
    ):
        names = list(dict.fromkeys(json.loads(skills)))
        turns[row] = FoundTurn(session, number, local_date(time), task, answer, verdict, bool(undone), names, code)
    return turns
