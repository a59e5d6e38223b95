"""Episodic memory: lessons, where each came from, and how often each has helped."""

import hashlib
import re
import sqlite3
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

from ..common.masking import without_surrogates
from ..common.signatures import kind, signature
from ..common.text import shorten
from ..errors import InputError
from ..events import Failure, Lesson
from ..storage.workspace import StrPath
from . import lesson_index
from .database import Database
from .protocol import Episode, Record
from .words import relevance, terms

MAX_TEXT = 1_000
MAX_TASK = 2_000
RETIRE_AFTER = 3
SAME_LESSON = 0.8
# Beside a lesson that fits the task well, one that shares a word with it is noise.
SHARE_OF_BEST = 0.4

_COLUMNS = "id, text, status, error, fix, helped, not_helped"
_RANK = {"candidate": 0, "retired": 1, "confirmed": 2, "taught": 3}


class Memory:
    """Lessons in a SQLite file. Several threads and processes may use it at once."""

    def __init__(self, path: StrPath, on_notice: Callable[[str], None] | None = None) -> None:
        self.database = Database(Path(path), on_notice or partial(print, file=sys.stderr))

    def teach(self, text: str, episode: Episode | None = None) -> Lesson:
        """Add a lesson of the user's, which ranks above all others and is never retired."""
        return self.add([Record(Lesson(0, text, "taught"), episodes=(episode,) if episode else ())])[0]

    def note(self, text: str, episode: Episode, failure: Failure | None = None) -> Lesson:
        """Add a critique as a candidate."""
        lesson = Lesson(0, text, "candidate", failure.summary[:MAX_TEXT] if failure else "")
        return self.add([Record(lesson, signature(failure) if failure else "", (episode,))])[0]

    def add(self, records: Sequence[Record]) -> list[Lesson]:
        """Store all or none. A duplicate is merged into the lesson that is already there."""
        checked = list(map(_checked, records))
        return self.database.run(lambda db: [_add(db, record) for record in checked], write=True)

    def lessons(self) -> list[Lesson]:
        """Every stored lesson."""
        query = f"SELECT {_COLUMNS} FROM lessons ORDER BY id"
        return self.database.run(lambda db: [Lesson(*row) for row in db.execute(query)])

    def records(self, lesson_id: int | None = None) -> list[Record]:
        """One lesson's record, or all."""

        def read(db: sqlite3.Connection) -> list[Record]:
            ids = (
                [lesson_id]
                if lesson_id is not None
                else [n for (n,) in db.execute("SELECT id FROM lessons ORDER BY id")]
            )
            return [_record(db, n) for n in ids]

        return self.database.run(read)

    def recall(self, task: str, limit: int = 3) -> list[Lesson]:
        """The lessons that bear on a task, best first; none if it is unrelated."""
        return self.database.run(lambda db: _best(db, lesson_index.search(db, terms(task)))[:limit])

    def recall_for_error(self, failure: Failure, limit: int = 2) -> tuple[list[Lesson], list[Lesson]]:
        """Lessons about this very error, and lessons about errors like it."""

        def read(db: sqlite3.Connection) -> tuple[list[Lesson], list[Lesson]]:
            query = f"""SELECT {_COLUMNS} FROM lessons WHERE signature = ? AND status != 'retired'
                ORDER BY status = 'candidate', not_helped - helped, id DESC LIMIT ?"""
            same = [Lesson(*row) for row in db.execute(query, (signature(failure), limit))]
            found = _best(db, lesson_index.search(db, terms(" ".join([failure.summary, *failure.findings[:1]]))))
            alike = [
                lesson
                for lesson in found
                if lesson not in same
                and (
                    lesson.status == "taught"
                    or (lesson.status == "confirmed" and kind(lesson.error) == kind(failure.summary))
                )
            ]
            return same, alike[:limit]

        return self.database.run(read)

    def confirm(self, lesson_id: int, fix: str) -> Lesson | None:
        """Later work got past the lesson's failure with `fix`. Return the lesson if that is news."""
        query = f"""UPDATE lessons SET status = 'confirmed', fix = ?
            WHERE id = ? AND status = 'candidate' RETURNING {_COLUMNS}"""
        rows = self.database.run(lambda db: db.execute(query, (fix, lesson_id)).fetchall(), write=True)
        return Lesson(*rows[0]) if rows else None

    def count_use(self, lesson_id: int, helped: bool) -> None:
        def count(db: sqlite3.Connection) -> None:
            update = "UPDATE lessons SET helped = helped + ?, not_helped = not_helped + ? WHERE id = ?"
            db.execute(update, (helped, not helped, lesson_id))
            retire = """UPDATE lessons SET status = 'retired'
                WHERE id = ? AND status != 'taught' AND not_helped >= ? AND not_helped > 2 * helped"""
            if db.execute(retire, (lesson_id, RETIRE_AFTER)).rowcount:
                lesson_index.remove(db, lesson_id)

        self.database.run(count, write=True)

    def forget(self, lesson_ids: Iterable[int]) -> None:
        """Delete all of these or, if one does not exist, none. Nothing of them stays in the file."""
        ids = set(lesson_ids)

        def delete(db: sqlite3.Connection) -> None:
            for lesson_id in ids:
                _lesson(db, lesson_id)
                db.execute("DELETE FROM lessons WHERE id = ?", (lesson_id,))
                lesson_index.remove(db, lesson_id)
            lesson_index.purge(db)

        self.database.run(delete, write=True)


def _checked(record: Record) -> Record:
    lesson = record.lesson
    text = without_surrogates(lesson.text).strip()
    if not 0 < len(text) <= MAX_TEXT:
        raise InputError(f"A lesson needs from 1 to {MAX_TEXT:,} characters, not {len(text):,}.")
    if max(map(len, (lesson.error, lesson.fix, record.signature))) > MAX_TASK:
        raise InputError(f"A lesson's error and fix may have {MAX_TASK:,} characters each.")
    if not all(
        0 <= count < 2**31 for count in (lesson.helped, lesson.not_helped, *(e.attempt for e in record.episodes))
    ):
        raise InputError("A lesson's counts cannot be negative, or over two billion.")
    episodes = tuple(replace(e, task=shorten(without_surrogates(e.task), MAX_TASK)) for e in record.episodes)
    return Record(replace(lesson, text=text), record.signature, episodes)


def _add(db: sqlite3.Connection, record: Record) -> Lesson:
    new = record.lesson
    fingerprint = hashlib.sha256(" ".join(new.text.casefold().rstrip(".").split()).encode()).hexdigest()[:32]
    old = _duplicate(db, record, fingerprint)
    if old is None:
        values = (*astuple(new)[1:], record.signature, fingerprint)
        lesson_id = db.execute("INSERT INTO lessons VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", values).lastrowid or 0
    else:
        lesson_id, status = old.id, max(old.status, new.status, key=_RANK.__getitem__)
        db.execute("UPDATE lessons SET status = ?, fix = ? WHERE id = ?", (status, old.fix or new.fix, old.id))
    rows = [(lesson_id, *astuple(episode)) for episode in record.episodes]
    db.executemany("INSERT OR IGNORE INTO episodes VALUES (?, ?, ?, ?, ?)", rows)
    lesson = _lesson(db, lesson_id)
    lesson_index.remove(db, lesson_id)
    if lesson.status != "retired":
        latest = "SELECT task FROM episodes WHERE lesson = ? GROUP BY task ORDER BY max(rowid) DESC LIMIT 4"
        lesson_index.put(db, lesson, [task for (task,) in db.execute(latest, (lesson_id,))])
    return lesson


def _duplicate(db: sqlite3.Connection, record: Record, fingerprint: str) -> Lesson | None:
    """The same words, or nearly the same about the same error."""
    if row := db.execute(f"SELECT {_COLUMNS} FROM lessons WHERE fingerprint = ?", (fingerprint,)).fetchone():
        return Lesson(*row)
    if not record.signature:
        return None
    query = f"SELECT {_COLUMNS} FROM lessons WHERE signature = ? ORDER BY id DESC LIMIT 20"
    words, marks = terms(record.lesson.text), _literals(record.lesson.text)
    others = (Lesson(*row) for row in db.execute(query, (record.signature,)).fetchall())
    return next(
        (o for o in others if _literals(o.text) == marks and relevance(words, terms(o.text)) >= SAME_LESSON), None
    )


def _literals(text: str) -> set[str]:
    """sep=';' and sep='|' are the same words and different advice."""
    return set(re.findall(r"""(?<=['"])[^'"\w\s]{1,3}(?=['"])|\b\d+\b""", text))


def _lesson(db: sqlite3.Connection, lesson_id: int) -> Lesson:
    row = 0 < lesson_id < 2**63 and db.execute(f"SELECT {_COLUMNS} FROM lessons WHERE id = ?", (lesson_id,)).fetchone()
    if not row:
        raise InputError(f"There is no lesson {lesson_id}. `lessons list` shows the ids.")
    return Lesson(*row)


def _record(db: sqlite3.Connection, lesson_id: int) -> Record:
    lesson = _lesson(db, lesson_id)
    (error_signature,) = db.execute("SELECT signature FROM lessons WHERE id = ?", (lesson_id,)).fetchone()
    rows = db.execute("SELECT task, session, attempt, time FROM episodes WHERE lesson = ? ORDER BY rowid", (lesson_id,))
    return Record(lesson, error_signature, tuple(Episode(*row) for row in rows))


def _best(db: sqlite3.Connection, scores: dict[int, float]) -> list[Lesson]:
    """Of the relevant lessons, the user's come first. For the rest, trust adds to relevance."""

    def rank(lesson: Lesson) -> tuple[bool, float, int]:
        record = (lesson.helped + 4) / (lesson.helped + lesson.not_helped + 4)
        trust = record * (1.25 if lesson.status == "confirmed" else 1.0)
        return lesson.status == "taught", scores[lesson.id] * trust, lesson.id

    floor = SHARE_OF_BEST * max(scores.values(), default=0)
    return sorted((_lesson(db, n) for n, score in scores.items() if score >= floor), key=rank, reverse=True)
