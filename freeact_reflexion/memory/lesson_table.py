"""Reads and writes lessons inside one transaction, and keeps their index in step."""

import hashlib
import re
import sqlite3
from dataclasses import astuple, replace
from itertools import starmap
from typing import Any

from ..errors import InputError
from ..events import Lesson
from .protocol import Episode, Record
from .stored_index import IndexTables
from .words import Views, relevance, terms

MIN_RELEVANCE = 0.2
TEXT_WEIGHT = 0.5
SAME_LESSON = 0.8
# The user's own rules are numbered from here, so that one id names one lesson in every workspace.
FIRST_USER_ID = 1_000_001

_COLUMNS = "id, text, status, error, fix, helped, not_helped, always, scope, time"
_RANK = {"candidate": 0, "retired": 1, "confirmed": 2, "taught": 3}


def select(db: sqlite3.Connection, clauses: str, *values: Any) -> list[Lesson]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM lessons {clauses}", values)
    return [replace(lesson, always=bool(lesson.always)) for lesson in starmap(Lesson, rows)]


def get(db: sqlite3.Connection, lesson_id: int) -> Lesson:
    found = select(db, "WHERE id = ?", lesson_id) if 0 < lesson_id < 2**63 else []
    if not found:
        raise InputError(f"There is no lesson {lesson_id}. `lessons list` shows the ids.")
    return found[0]


def record(db: sqlite3.Connection, lesson_id: int) -> Record:
    lesson = get(db, lesson_id)
    signature, successor = db.execute(
        "SELECT signature, replaced_by FROM lessons WHERE id = ?", (lesson_id,)
    ).fetchone()
    rows = db.execute("SELECT task, session, attempt, time FROM episodes WHERE lesson = ? ORDER BY rowid", (lesson_id,))
    return Record(lesson, signature, tuple(Episode(*row) for row in rows), successor)


def add(db: sqlite3.Connection, new: Record) -> Lesson:
    """A duplicate is merged into the lesson that is already there."""
    lesson = new.lesson
    old = _duplicate(db, new)
    if old is None:
        lesson_id = _insert(db, new)
    else:
        lesson_id = old.id
        if old.status != "replaced" and lesson.status != "replaced":
            status, fix = max(old.status, lesson.status, key=_RANK.__getitem__), old.fix or lesson.fix
            db.execute("UPDATE lessons SET status = ?, fix = ? WHERE id = ?", (status, fix, old.id))
            if lesson.always and not old.always:
                promote = "UPDATE lessons SET always = 1, text = ?, time = ? WHERE id = ?"
                db.execute(promote, (lesson.text, lesson.time, old.id))
        if lesson.time > old.time and (old.always or lesson.status == "replaced") and lesson.status != "candidate":
            db.execute("UPDATE lessons SET time = ? WHERE id = ?", (lesson.time, old.id))  # It was said again.
    if lesson.status == "replaced" and not (old and old.status == "replaced"):
        mark_replaced(db, lesson_id, None)
    rows = [(lesson_id, *astuple(episode)) for episode in new.episodes]
    db.executemany("INSERT OR IGNORE INTO episodes VALUES (?, ?, ?, ?, ?)", rows)
    return reindex(db, lesson_id)


def mark_replaced(db: sqlite3.Connection, lesson_id: int, successor: int | None) -> None:
    """Its fingerprint is set free, since a fact can change back. The critiques of the same correction go with it."""
    free = "fingerprint = substr(fingerprint, 1, 32) || ':' || id"
    db.execute(f"UPDATE lessons SET status = 'replaced', replaced_by = ?, {free} WHERE id = ?", (successor, lesson_id))
    retire = """UPDATE lessons SET status = 'retired' WHERE status IN ('candidate', 'confirmed') AND id IN (
        SELECT theirs.lesson FROM episodes ours JOIN episodes theirs USING (task, session, attempt, time)
        WHERE ours.lesson = ? AND attempt > 0) RETURNING id"""
    for (changed,) in [(lesson_id,), *db.execute(retire, (lesson_id,)).fetchall()]:
        reindex(db, changed)


def reindex(db: sqlite3.Connection, lesson_id: int) -> Lesson:
    """A lesson is seen through each task that it came from, and through its own words. A rule needs no recall."""
    lesson = get(db, lesson_id)
    if lesson.always or lesson.status in ("retired", "replaced"):
        INDEX.remove(db, lesson_id)
    else:
        own = terms(f"{lesson.text} {lesson.error}")
        faint = {term: weight * TEXT_WEIGHT for term, weight in own.items()}
        INDEX.put(db, lesson_id, [own, *({**faint, **terms(task)} for task in _latest_tasks(db, lesson_id))])
    return lesson


def score(query: dict[str, float], views: Views) -> float:
    """Advice is full of words from other subjects, so where its task is known, one of those is too little."""
    own, *tasks = views
    best = max([relevance(query, own, 1.5 if tasks else 0.5), *(relevance(query, task) for task in tasks)])
    return best if best >= MIN_RELEVANCE else 0.0


def fingerprint_of(text: str) -> str:
    return hashlib.sha256(" ".join(text.casefold().rstrip(".").split()).encode()).hexdigest()[:32]


def _insert(db: sqlite3.Connection, new: Record) -> int:
    lesson = new.lesson
    is_first_of_user = lesson.scope == "user" and not db.execute("SELECT 1 FROM sqlite_sequence").fetchone()
    values = astuple(replace(lesson, id=FIRST_USER_ID if is_first_of_user else None))  # type: ignore[arg-type]
    fingerprint = fingerprint_of(lesson.text) + ":" * (lesson.status == "replaced")
    insert = f"INSERT INTO lessons ({_COLUMNS}, signature, fingerprint) VALUES ({', '.join('?' * 12)})"
    return db.execute(insert, (*values, new.signature, fingerprint)).lastrowid or 0


def _duplicate(db: sqlite3.Connection, new: Record) -> Lesson | None:
    """The same words, or nearly the same about the same error.

    An import does not bring back what has been replaced here, nor replace what was said again later. Only a rule
    can end a rule.
    """
    lesson, fingerprint = new.lesson, fingerprint_of(new.lesson.text)
    same_words = select(db, "WHERE fingerprint BETWEEN ? AND ? ORDER BY id", fingerprint, f"{fingerprint};")
    current = [old for old in same_words if old.status != "replaced"]
    outdated = [old for old in same_words if old.status == "replaced" and old.time >= lesson.time]
    if lesson.status == "replaced":
        ended = (old for old in current if old.time <= lesson.time and old.always <= lesson.always)
        return next(iter([*outdated, *ended]), None)
    if current or outdated or not new.signature:
        return next(iter([*current, *outdated]), None)
    words, marks = terms(lesson.text), _literals(lesson.text)
    others = select(db, "WHERE signature = ? AND status != 'replaced' ORDER BY id DESC LIMIT 20", new.signature)
    return next(
        (o for o in others if _literals(o.text) == marks and relevance(words, terms(o.text)) >= SAME_LESSON), None
    )


def _literals(text: str) -> set[str]:
    """sep=';' and sep='|' are the same words and different advice."""
    return set(re.findall(r"""(?<=['"])[^'"\w\s]{1,3}(?=['"])|\b\d+\b""", text))


def _latest_tasks(db: sqlite3.Connection, lesson_id: int) -> list[str]:
    query = "SELECT task FROM episodes WHERE lesson = ? GROUP BY task ORDER BY max(rowid) DESC LIMIT 4"
    return [task for (task,) in db.execute(query, (lesson_id,))]


def _text_of(db: sqlite3.Connection, lesson_id: int) -> str:
    return ". ".join([*(task[:300] for task in _latest_tasks(db, lesson_id)[:1]), get(db, lesson_id).text])


INDEX = IndexTables("lesson", _text_of)
