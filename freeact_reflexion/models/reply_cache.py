"""Keeps the replies to questions from code, so that a rerun pays only for what is new."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..storage.workspace import Workspace

# The name holds the format's version. It is only a cache, so another version would start another file.
FILE_NAME = "llm-replies-1.db"
KEPT_DAYS = 100

_SCHEMA = """
CREATE TABLE IF NOT EXISTS replies (question TEXT, model TEXT, reply TEXT, used REAL, PRIMARY KEY (question, model));
CREATE INDEX IF NOT EXISTS replies_by_use ON replies (used);
"""


class ReplyCache:
    """Its methods block, and raise OSError. Questions go by their keys, so neither prompts nor items are stored."""

    def __init__(self, workspace: Workspace) -> None:
        self.path: Path = workspace.cache / FILE_NAME

    def replies(self, model: str, keys: Sequence[str]) -> dict[str, str]:
        """Those that this model has given. They count as used now."""
        use, now = "UPDATE replies SET used = ? WHERE question = ? AND model = ? RETURNING reply", time.time()
        with self._transaction() as database:
            database.execute("DELETE FROM replies WHERE used < ?", [now - KEPT_DAYS * 86_400])
            return {key: reply for key in keys for (reply,) in database.execute(use, [now, key, model]).fetchall()}

    def last_used(self, keys: Sequence[str]) -> dict[str, tuple[str, str]]:
        """For each question, the reply that code was last given, and the model that it came from."""
        find = "SELECT reply, model FROM replies WHERE question = ? ORDER BY used DESC LIMIT 1"
        with self._transaction() as database:
            return {key: row for key in keys for row in database.execute(find, [key])}

    def keep(self, model: str, replies: Mapping[str, str]) -> None:
        rows = [(key, model, reply, time.time()) for key, reply in replies.items()]
        with self._transaction() as database:
            database.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)", rows)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with contextlib.closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                database.executescript(_SCHEMA)
                yield database
        except sqlite3.Error as error:
            raise OSError(f"{self.path}: {error}") from error
