"""`Memory`: rules and lessons, where each came from, and how often each has helped."""

import sqlite3
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..common.dates import in_utc, now
from ..common.masking import without_surrogates
from ..common.signatures import kind, signature
from ..common.text import shorten
from ..errors import InputError
from ..events import Failure, Lesson, Scope
from ..storage import trust
from ..storage.workspace import StrPath
from . import credits, lesson_table
from .database import Database
from .lesson_table import FIRST_USER_ID, INDEX, fingerprint_of, select
from .protocol import Credit, Episode, Record
from .retriever import Retriever
from .schema import MIGRATIONS
from .stored_index import StoredIndex
from .words import are_close

MAX_TEXT = 1_000
MAX_TASK = 2_000
MAX_RULES = 2_000
MAX_CLOSE = 3
# Beside a lesson that fits the task well, one that shares a word with it is noise.
SHARE_OF_BEST = 0.4

_RULES = "WHERE always AND status = 'taught'"


class Memory:
    """Rules and lessons in a SQLite file. Several threads and processes may use it at once.

    Rules of the scope "user" are in a file of the user's own, and are read only with `user_rules`.
    """

    def __init__(
        self, path: StrPath, on_notice: Callable[[str], None] | None = None, *, user_rules: bool = False
    ) -> None:
        on_notice = on_notice or partial(print, file=sys.stderr)
        self.database = Database(Path(path), MIGRATIONS, on_notice)
        self.user_rules = user_rules
        self._users = Database(trust.rules_folder() / "rules.db", MIGRATIONS, on_notice)
        self._index = StoredIndex(self.database, INDEX, lesson_table.score)
        self._retriever = Retriever(on_notice)

    def keep_user_rules_in(self, path: Path) -> None:
        """For an end user of a service, who must not share them with the person who runs it."""
        self._users = Database(path, MIGRATIONS, self.database.on_notice)

    def is_inside(self, folder: Path) -> bool:
        return folder in self.database.path.resolve().parents

    def teach(
        self,
        text: str,
        episode: Episode | None = None,
        *,
        always: bool = False,
        scope: Scope | None = None,
        replaces: int | None = None,
    ) -> Lesson:
        """Add a lesson of the user's, which ranks above all others and is never retired. With `always` it is a rule.

        One that `replaces` another is a rule if that was, and has its scope unless one is given.
        """
        old = None if replaces is None else self._replaceable(replaces, text, scope)
        always, scope = bool(always or (old and old.always)), scope or (old.scope if old else "project")
        new = Lesson(0, text, "taught", always=always, scope=scope, time=now())
        (lesson,) = self.add([Record(new, episodes=(episode,) if episode else ())])
        if old and old.id != lesson.id and old.status != "replaced":
            self.link_replacement(old, lesson)
        return lesson

    def note(self, text: str, episode: Episode, failure: Failure | None = None) -> Lesson:
        """Add a critique as a candidate."""
        lesson = Lesson(0, text, "candidate", failure.summary[:MAX_TEXT] if failure else "", time=now())
        return self.add([Record(lesson, signature(failure) if failure else "", (episode,))])[0]

    def add(self, records: Sequence[Record]) -> list[Lesson]:
        """Store all, or none if one is wrong. A duplicate is merged into the lesson that is already there."""
        valid, added = list(map(checked, records)), dict[int, Lesson]()

        def store(scope: Scope, db: sqlite3.Connection) -> None:
            added.update((n, lesson_table.add(db, new)) for n, new in enumerate(valid) if new.lesson.scope == scope)
            if db.execute(f"SELECT 1 FROM lessons {_RULES} LIMIT 1 OFFSET ?", (MAX_RULES,)).fetchone():
                raise InputError(f"A scope can have {MAX_RULES:,} rules. Forget some, or add lessons instead.")

        for scope in sorted({new.lesson.scope for new in valid}):
            self._of(scope).run(partial(store, scope), write=True)
        return [added[n] for n in range(len(valid))]

    def link_replacement(self, old: Lesson, new: Lesson) -> None:
        self._of(old.scope).run(lambda db: lesson_table.mark_replaced(db, old.id, new.id), write=True)

    def lessons(self) -> list[Lesson]:
        """Every stored lesson, rules and replaced ones too."""
        return self._select("ORDER BY id")

    def rules(self) -> list[Lesson]:
        """The rules that are in force, newest first."""
        return sorted(self._select(_RULES), key=lambda rule: (rule.time, rule.id), reverse=True)

    def in_force(self, lesson_ids: Collection[int]) -> set[int]:
        """Those that have been neither replaced nor forgotten."""
        listed = ", ".join(str(int(lesson_id)) for lesson_id in lesson_ids)
        return {lesson.id for lesson in self._select(f"WHERE id IN ({listed}) AND status != 'replaced'")}

    def replaced(self) -> list[Record]:
        return [self.records(lesson.id)[0] for lesson in self._select("WHERE status = 'replaced'")]

    def close_to(self, lesson: Lesson) -> list[Lesson]:
        """Other rules and taught lessons that seem to be about the same thing, and so may be out of date."""
        found = Retriever(print, by_meaning=False).search(self._index, lesson.text)
        taught = (other for other in self._found(found) if other.status == "taught")
        others = (other for other in (*self.rules(), *taught) if other.id != lesson.id)
        return [other for other in others if are_close(lesson.text, other.text)][:MAX_CLOSE]

    def records(self, lesson_id: int | None = None) -> list[Record]:
        """One lesson's record, or all."""
        if lesson_id is not None:
            return [self._holder(lesson_id).run(lambda db: lesson_table.record(db, lesson_id))]

        def read(db: sqlite3.Connection) -> list[Record]:
            return [lesson_table.record(db, n) for (n,) in db.execute("SELECT id FROM lessons ORDER BY id").fetchall()]

        return [record for database in self._readable() for record in database.run(read)]

    def recall(self, task: str, limit: int = 3) -> list[Lesson]:
        """The lessons that bear on a task, best first; none if it is unrelated. Rules are not among them."""
        return self._best(self._retriever, task)[:limit]

    def recall_for_error(self, failure: Failure, limit: int = 2) -> tuple[list[Lesson], list[Lesson]]:
        """Lessons about this very error, and lessons about errors like it. Errors are told apart by their words."""
        clauses = """WHERE signature = ? AND status NOT IN ('retired', 'replaced') AND NOT always
            ORDER BY status = 'candidate', not_helped - helped, id DESC LIMIT ?"""
        same = self.database.run(lambda db: select(db, clauses, signature(failure), limit))
        found = self._best(Retriever(print, by_meaning=False), " ".join([failure.summary, *failure.findings[:1]]))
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

    def settle(self, turn: str, earned: Sequence[Credit], is_revision: bool) -> list[Lesson]:
        """Set what a turn did for lessons, in place of what was set before. Return those whose status changed."""
        return self.database.run(lambda db: credits.settle(db, turn, earned, is_revision), write=True)

    def set_undone(self, turn: str, undone: bool) -> None:
        """Take back what a turn earned or, after a redo, give it again."""
        query = "SELECT 1 FROM credits WHERE turn = ? AND undone != ?"
        if self.database.run(lambda db: db.execute(query, (turn, undone)).fetchone()):
            self.database.run(lambda db: credits.set_undone(db, turn, undone), write=True)

    def forget(self, lesson_ids: Iterable[int]) -> None:
        """Delete all of these or, if one does not exist, none. Nothing of them stays in the file."""
        lessons = [self.records(lesson_id)[0].lesson for lesson_id in set(lesson_ids)]

        def delete(scope: Scope, db: sqlite3.Connection) -> None:
            for lesson in (lesson for lesson in lessons if lesson.scope == scope):
                db.execute("DELETE FROM lessons WHERE id = ?", (lesson.id,))
                INDEX.remove(db, lesson.id)
            INDEX.purge(db)

        for scope in {lesson.scope for lesson in lessons}:
            self._of(scope).run(partial(delete, scope), write=True)

    def _replaceable(self, lesson_id: int, text: str, scope: Scope | None) -> Lesson:
        """The lesson with this id, unless some other text has replaced it already."""
        if not isinstance(lesson_id, int) or isinstance(lesson_id, bool):
            raise InputError(f"replaces= takes the id of a rule, not {lesson_id!r}.")
        holder = self._users if scope == "user" and lesson_id >= FIRST_USER_ID else self._holder(lesson_id)
        old = holder.run(lambda db: lesson_table.record(db, lesson_id))
        if old.lesson.status == "replaced":
            successors = self._select("WHERE id = ? AND status != 'replaced'", old.replaced_by)
            if not any(fingerprint_of(text.strip()) == fingerprint_of(lesson.text) for lesson in successors):
                by = f" by {old.replaced_by}" if old.replaced_by else ""
                raise InputError(f"Lesson {lesson_id} has already been replaced{by}. Name one that is in force.")
        return old.lesson

    def _best(self, retriever: Retriever, text: str) -> list[Lesson]:
        """Of the relevant lessons, the user's come first. For the rest, trust adds to relevance."""
        matches = retriever.search(self._index, text)
        found = [x for x in self._found(matches) if x.status == "taught" or not matches[x.id].is_by_chance]

        def rank(lesson: Lesson) -> tuple[bool, float, int]:
            record = (lesson.helped + 4) / (lesson.helped + lesson.not_helped + 4)
            trust = record * (1.25 if lesson.status == "confirmed" else 1.0)
            return lesson.status == "taught", matches[lesson.id].score * trust, lesson.id

        def is_strong(lesson: Lesson) -> bool:
            match = matches[lesson.id]
            by_words = lesson.status == "taught" and 0 < match.words >= SHARE_OF_BEST * best_by_words
            return by_words or match.score >= SHARE_OF_BEST * best

        best = max((matches[lesson.id].score for lesson in found), default=0)
        best_by_words = max((match.words for match in matches.values()), default=0)
        return sorted(filter(is_strong, found), key=rank, reverse=True)

    def _found(self, lesson_ids: Collection[int]) -> list[Lesson]:
        clause = f"WHERE id IN ({', '.join(map(str, lesson_ids))})"
        return self.database.run(lambda db: select(db, clause)) if lesson_ids else []

    def _select(self, clauses: str, *values: object) -> list[Lesson]:
        return [x for database in self._readable() for x in database.run(lambda db: select(db, clauses, *values))]

    def _readable(self) -> list[Database]:
        return [self.database, self._users] if self.user_rules else [self.database]

    def _of(self, scope: Scope) -> Database:
        return self._users if scope == "user" else self.database

    def _holder(self, lesson_id: int) -> Database:
        return self._users if self.user_rules and lesson_id >= FIRST_USER_ID else self.database


def checked(record: Record) -> Record:
    """The record as it would be stored. Raises InputError if it cannot be."""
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
    if lesson.scope not in ("project", "user"):
        raise InputError(f'The scope is "project" or "user", not {lesson.scope!r}.')
    if lesson.scope == "user" and not lesson.always:
        raise InputError('Only a rule can have the scope "user". Make it one with `always`.')
    if lesson.always and lesson.status not in ("taught", "replaced"):
        raise InputError(f"A rule is taught or replaced, and cannot be {lesson.status}.")
    episodes = tuple(replace(e, task=shorten(without_surrogates(e.task), MAX_TASK)) for e in record.episodes)
    return Record(replace(lesson, text=text, time=in_utc(lesson.time)), record.signature, episodes)
