"""Keeps an index of every session's turns in the workspace's cache. It reads only what logs have gained since."""

import json
import os
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..common.masking import without_surrogates
from ..common.text import shorten
from ..memory.stored_index import IndexTables
from ..memory.words import terms
from ..storage.jsonlines import MAX_LINE_BYTES
from .records import FORMAT

# The file is only a copy. Give it another name after any change to its tables, or to how terms are made.
FILE_NAME = "turns-1.db"
MAX_TASK = 500
MAX_ANSWER = 500
MAX_CODE = 1_000
MAX_INDEXED = 4_000
ANSWER_WEIGHT = 0.5

TABLES = (
    "CREATE TABLE logs (session TEXT PRIMARY KEY, size INTEGER, read_to INTEGER, time TEXT) WITHOUT ROWID",
    """CREATE TABLE turns (
        id INTEGER PRIMARY KEY, session TEXT, number INTEGER, time TEXT, task TEXT, answer TEXT DEFAULT '',
        verdict TEXT DEFAULT 'error', skills TEXT DEFAULT '[]', code TEXT DEFAULT '', kept_attempt INTEGER,
        undone_at INTEGER DEFAULT 0, UNIQUE (session, number)
    )""",
    "CREATE VIRTUAL TABLE turn_index USING fts5(terms, weights UNINDEXED, tokenize=ascii)",
    "CREATE TABLE turn_vectors (id INTEGER PRIMARY KEY, vector BLOB)",
    "CREATE INDEX turns_to_encode ON turn_vectors (id) WHERE vector IS NULL",
    "CREATE TABLE turn_signs (block INTEGER PRIMARY KEY, signs BLOB NOT NULL)",
)
INDEX = IndexTables(
    "turn", lambda db, turn: str(db.execute("SELECT task FROM turns WHERE id = ?", (turn,)).fetchone()[0])
)

_WANTED = re.compile(rb'\{"type": ?"(Header|TurnStarted|TurnFinished|TurnJudged|SkillSaved|Restored)"')
_LAST = "(SELECT max(id) FROM turns WHERE session = :session AND NOT undone_at)"


def changed_logs(db: sqlite3.Connection, folder: Path) -> dict[str, int | None]:
    """The size of each log that is not as it was last read. It is None for one that is gone."""
    known = dict(db.execute("SELECT session, size FROM logs"))
    changed: dict[str, int | None] = {}
    if folder.is_dir():
        for entry in os.scandir(folder):
            session = entry.name.removesuffix(".jsonl")
            if session != entry.name and entry.is_file() and (size := entry.stat().st_size) != known.pop(session, -1):
                changed[session] = size
    return changed | dict.fromkeys(known)


def catch_up(db: sqlite3.Connection, folder: Path, changed: dict[str, int | None]) -> None:
    for session, size in sorted(changed.items()):
        row = db.execute("SELECT read_to FROM logs WHERE session = ?", (session,)).fetchone()
        position = row[0] if row else 0
        if size is None or size < position:
            _drop(db, session)
            position = 0
        if size is not None:
            db.execute("INSERT OR IGNORE INTO logs VALUES (?, 0, 0, '')", (session,))
            position = _read(db, session, folder / f"{session}.jsonl", position)
            db.execute("UPDATE logs SET size = ?, read_to = ? WHERE session = ?", (size, position, session))
    if None in changed.values():
        INDEX.purge(db)


def _drop(db: sqlite3.Connection, session: str) -> None:
    db.execute("DELETE FROM logs WHERE session = ?", (session,))
    for (turn,) in db.execute("DELETE FROM turns WHERE session = ? RETURNING id", (session,)).fetchall():
        INDEX.remove(db, turn)


def _read(db: sqlite3.Connection, session: str, path: Path, position: int) -> int:
    """Return how far the log could be read. Opening the session is what reports damage, or a newer format."""
    try:
        for line in _whole_lines(path, position):
            if _WANTED.match(line):
                _apply(db, session, json.loads(line), position + 1)
            position += len(line)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, sqlite3.ProgrammingError):
        pass
    return position


def _whole_lines(path: Path, start: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(start)
        while (line := file.readline(MAX_LINE_BYTES)).endswith(b"\n"):
            yield line


def _apply(db: sqlite3.Connection, session: str, record: dict[str, Any], position: int) -> None:
    """`undone_at` is where the undo stands in the log, since a redo takes back the latest."""

    def update(assignments: str, **values: object) -> None:
        db.execute(f"UPDATE turns SET {assignments} WHERE id = {_LAST}", {"session": session, **values})

    match record:
        case {"type": "Header"}:
            if record["format"] > FORMAT:
                raise ValueError
            db.execute("UPDATE logs SET time = ? WHERE session = ?", (str(record["time"]), session))
        case {"type": "TurnStarted", "task": str(task)}:
            number = "1 + (SELECT coalesce(max(number), 0) FROM turns WHERE session = ?1)"
            insert = f"""INSERT INTO turns (session, number, time, task)
                SELECT session, {number}, coalesce(?2, time), ?3 FROM logs WHERE session = ?1"""
            turn = db.execute(insert, (session, record.get("time"), _cut(task, MAX_TASK))).lastrowid or 0
            INDEX.put(db, turn, [terms(task[:MAX_INDEXED])])
        case {"type": "TurnFinished", "response": response}:
            _finish(db, session, response)
        case {"type": "TurnJudged"}:
            update("verdict = :outcome", outcome=str(record["verdict"]["outcome"]))
        case {"type": "SkillSaved"}:
            update("skills = json_insert(skills, '$[#]', :name)", name=str(record["name"]))
        case {"type": "Restored", "kind": "best"}:
            update("kept_attempt = :attempt", attempt=record["attempt"])
        case {"type": "Restored", "kind": "undo"}:
            update("undone_at = :position", position=position)
        case {"type": "Restored", "kind": "redo"}:
            latest = "SELECT max(undone_at) FROM turns WHERE session = ?1"
            db.execute(f"UPDATE turns SET undone_at = 0 WHERE session = ?1 AND undone_at = ({latest})", (session,))


def _finish(db: sqlite3.Connection, session: str, response: dict[str, Any]) -> None:
    query = f"SELECT id, kept_attempt, weights FROM turns JOIN turn_index ON turn_index.rowid = id WHERE id = {_LAST}"
    turn, kept, views = db.execute(query, {"session": session}).fetchone()
    attempt, skills = kept or response["attempts"], [*response["skills_used"], *response["skills_saved"]]
    steps = (step for step in response["steps"] if step["attempt"] == attempt and step["result"]["status"] == "ok")
    answer, code = _cut(response["text"], MAX_ANSWER), _cut("\n".join(step["code"] for step in steps), MAX_CODE)
    update = "UPDATE turns SET answer = ?, verdict = ?, skills = ?, code = ? WHERE id = ?"
    db.execute(update, (answer, str(response["status"]), json.dumps(skills), code, turn))
    task = json.loads(views)[-1]
    rest = terms(" ".join([*skills, *response["files_changed"][:10], response["text"][:MAX_INDEXED]]))
    INDEX.put(db, turn, [{term: weight * ANSWER_WEIGHT for term, weight in rest.items()} | task, task])


def _cut(text: str, limit: int) -> str:
    return without_surrogates(shorten(text, limit))
