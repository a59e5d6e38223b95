"""What each turn did for each lesson. It is kept by turn, so that a later verdict or an undo can take it back."""

import sqlite3
from collections.abc import Callable, Sequence

from ..events import Lesson
from . import lesson_table
from .protocol import Credit

RETIRE_AFTER = 3


def settle(db: sqlite3.Connection, turn: str, credits: Sequence[Credit], is_revision: bool) -> list[Lesson]:
    """Replace the turn's credits, and return the lessons whose status that changed."""
    counted = {lesson for (lesson,) in db.execute("SELECT lesson FROM credits WHERE turn = ?", (turn,))}
    rows = []
    for credit in credits:
        for lesson in lesson_table.select(db, "WHERE id = ?", credit.lesson):  # It may have been forgotten since.
            # A turn from a version 1 memory was counted without a row, and must not be counted twice.
            helped = None if is_revision and credit.helped and lesson.id not in counted else credit.helped
            confirms = lesson.status == "candidate" or _was_confirmed_here(db, lesson.id)
            rows.append((turn, lesson.id, helped, credit.fix if confirms else None))

    def rewrite() -> None:
        db.execute("DELETE FROM credits WHERE turn = ?", (turn,))
        db.executemany("INSERT INTO credits (turn, lesson, helped, fix) VALUES (?, ?, ?, ?)", rows)

    return _applying(db, turn, rewrite)


def set_undone(db: sqlite3.Connection, turn: str, undone: bool) -> list[Lesson]:
    """An undone turn earns nothing. That a lesson did not help in it stays true."""
    return _applying(db, turn, lambda: db.execute("UPDATE credits SET undone = ? WHERE turn = ?", (undone, turn)))


def _applying(db: sqlite3.Connection, turn: str, change: Callable[[], object]) -> list[Lesson]:
    """Change the turn's rows, and bring the lessons' counts and statuses into line with them."""
    query = "SELECT lesson, helped IS 1 AND NOT undone, helped IS 0, fix IS NOT NULL FROM credits WHERE turn = ?"
    before = {lesson: facts for lesson, *facts in db.execute(query, (turn,))}
    change()
    after = {lesson: facts for lesson, *facts in db.execute(query, (turn,))}
    changed = []
    for lesson_id in sorted({*before, *after}):
        old, new = (rows.get(lesson_id, [0, 0, 0]) for rows in (before, after))
        count = "UPDATE lessons SET helped = helped + ?, not_helped = not_helped + ? WHERE id = ?"
        db.execute(count, (new[0] - old[0], new[1] - old[1], lesson_id))
        lesson = lesson_table.get(db, lesson_id)
        status, fix = _standing(db, lesson, was_confirming=old[2] or new[2], was_cleared=new[1] < old[1])
        db.execute("UPDATE lessons SET status = ?, fix = ? WHERE id = ?", (status, fix, lesson_id))
        if status != lesson.status:
            changed.append(lesson_table.reindex(db, lesson_id))
    return changed


def _standing(db: sqlite3.Connection, lesson: Lesson, was_confirming: bool, was_cleared: bool) -> tuple[str, str]:
    """The status and the fix that a lesson's counts and credits give it."""
    status, fix = lesson.status, lesson.fix
    if status in ("taught", "replaced") or (status == "retired" and not was_cleared):
        return status, fix
    if was_confirming:
        query = "SELECT fix FROM credits WHERE lesson = ? AND fix IS NOT NULL AND NOT undone ORDER BY rowid"
        first = db.execute(query, (lesson.id,)).fetchone()
        status, fix = ("confirmed", first[0]) if first else ("candidate", "")
    elif status == "retired":
        status = "confirmed" if fix else "candidate"
    is_useless = lesson.not_helped >= RETIRE_AFTER and lesson.not_helped > 2 * lesson.helped
    return "retired" if is_useless else status, fix


def _was_confirmed_here(db: sqlite3.Connection, lesson_id: int) -> bool:
    """Otherwise it was imported as confirmed, or is older than the credits, and no turn can take that away."""
    return db.execute("SELECT 1 FROM credits WHERE lesson = ? AND fix IS NOT NULL", (lesson_id,)).fetchone() is not None
