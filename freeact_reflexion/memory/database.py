"""A SQLite file: its version, and what to do when it is damaged."""

import contextlib
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from ..errors import InputError
from ..storage.workspace import new_id

T = TypeVar("T")

BUSY_SECONDS = 30


class Database:
    """Each call has a connection and a transaction of its own, so any thread or process may call.

    `migrations` has the statements of each format version.
    """

    def __init__(self, path: Path, migrations: Sequence[Sequence[str]], on_notice: Callable[[str], None]) -> None:
        self.path = path
        self._migrations = migrations
        self.on_notice = on_notice

    def run(self, work: Callable[[sqlite3.Connection], T], write: bool = False) -> T:
        identity = self._identity()
        try:
            return self._run(work, write)
        except (sqlite3.DatabaseError, OSError) as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code == sqlite3.SQLITE_READONLY and not write:
                return self._read_from_a_copy(work)
            if isinstance(error, OSError) or code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise InputError(
                    f"Cannot use the memory {self.path}: {error}. Fix that, or pass --no-memory."
                ) from error
            if self._identity() == identity:  # Otherwise another process has just replaced it.
                self._set_aside(str(error))
            return self._run(work, write)

    def _run(self, work: Callable[[sqlite3.Connection], T], write: bool) -> T:
        # Reading a memory that does not exist should not make one.
        target = self.path if write or self.path.exists() else ":memory:"
        if write:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(target, timeout=BUSY_SECONDS, isolation_level=None)) as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA secure_delete = ON")
            if self._version(db) < len(self._migrations):
                self._migrate(db)
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            result = work(db)
            db.execute("COMMIT")
            return result

    def _read_from_a_copy(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """For a file of an earlier version that may not be written, and so cannot be migrated in place."""
        with (
            contextlib.closing(sqlite3.connect(self.path)) as stored,
            contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as db,
        ):
            stored.backup(db)
            self._migrate(db)
            return work(db)

    def _version(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(self._migrations):
            raise InputError(
                f"{self.path} was written by a newer version of freeact-reflexion, and is left as it is. "
                "Upgrade, or pass --no-memory."
            )
        return version

    def _migrate(self, db: sqlite3.Connection) -> None:
        db.execute("BEGIN IMMEDIATE")
        version = self._version(db)
        if version == 0 and db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise sqlite3.DatabaseError("it is some other database")
        for statements in self._migrations[version:]:
            for statement in statements:
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {len(self._migrations)}")
        db.execute("COMMIT")

    def _identity(self) -> int | None:
        with contextlib.suppress(OSError):
            return self.path.stat().st_ino
        return None

    def _set_aside(self, reason: str) -> None:
        aside = self.path.with_name(f"{self.path.name}.damaged-{new_id()}")
        for suffix in ("-journal", ""):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{aside}{suffix}")
        self.on_notice(f"The memory is damaged ({reason}). It was moved to {aside}, and a new one begun.")
