"""An index in SQLite, for lessons and for past turns. It only proposes candidates, which are then scored exactly.

By words, FTS5 proposes. BM25 cannot judge: with few entries its scores are near zero, and with many, something
always wins. By meaning, the signs of the vectors propose. They are stored in blocks, so that all are quickly read.
"""

import contextlib
import json
import sqlite3
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ..errors import InputError
from .database import Database
from .meaning import ENCODED_AT_ONCE, Encoder
from .words import Scorer, Views

QUERY_TERMS = 24
CANDIDATES = 30
# Ranking costs time for every row that matches, so common terms are not ranked by.
RANKED_ROWS = 2_000
NEAREST = 100
BLOCK_ROWS = 256
SIGN_BYTES = 48


@dataclass(frozen=True)
class IndexTables:
    """The tables NAME_index, NAME_vectors and NAME_signs. `text_of` gives the text that an entry's vector is of."""

    name: str
    text_of: Callable[[sqlite3.Connection, int], str]

    def put(self, db: sqlite3.Connection, entry: int, views: Views) -> None:
        self.remove(db, entry)
        every = " ".join({term: None for view in views for term in view})
        weights = json.dumps(views, ensure_ascii=False, separators=(",", ":"))
        db.execute(f"INSERT INTO {self.name}_index (rowid, terms, weights) VALUES (?, ?, ?)", (entry, every, weights))
        db.execute(f"INSERT INTO {self.name}_vectors VALUES (?, NULL)", (entry,))

    def remove(self, db: sqlite3.Connection, entry: int) -> None:
        db.execute(f"DELETE FROM {self.name}_index WHERE rowid = ?", (entry,))
        removed = db.execute(f"DELETE FROM {self.name}_vectors WHERE id = ? RETURNING vector", (entry,)).fetchall()
        if removed and removed[0][0]:
            self.set_signs(db, entry, bytes(SIGN_BYTES))

    def purge(self, db: sqlite3.Connection) -> None:
        """FTS5 only marks rows as deleted, until it is told to merge."""
        db.execute(f"INSERT INTO {self.name}_index ({self.name}_index) VALUES ('optimize')")

    def set_signs(self, db: sqlite3.Connection, entry: int, signs: bytes) -> None:
        block, row = divmod(entry, BLOCK_ROWS)
        db.execute(f"INSERT OR IGNORE INTO {self.name}_signs VALUES (?, zeroblob(?))", (block, BLOCK_ROWS * SIGN_BYTES))
        with db.blobopen(f"{self.name}_signs", "signs", block) as blob:
            blob.seek(row * SIGN_BYTES)
            blob.write(signs)


@dataclass(frozen=True)
class StoredIndex:
    """With `prefers_new`, the newest entries that have the query's words are always among the candidates."""

    database: Database
    tables: IndexTables
    score: Scorer
    prefers_new: bool = False

    def by_words(self, query: dict[str, float]) -> dict[int, float]:
        found = self.database.run(lambda db: self._candidates(db, query))
        return {entry: score for entry, views in found.items() if (score := self.score(query, json.loads(views)))}

    def has_more_than(self, count: int) -> bool:
        query = f"SELECT 1 FROM {self.tables.name}_vectors LIMIT 1 OFFSET ?"
        return self.database.run(lambda db: db.execute(query, (count,)).fetchone()) is not None

    def by_meaning(self, encoder: Encoder, query: bytes, also: Collection[int]) -> dict[int, float]:
        from .vectors import cosines, nearest_signs

        def read(db: sqlite3.Connection) -> dict[int, bytes]:
            blocks = db.execute(f"SELECT block, signs FROM {self.tables.name}_signs").fetchall()
            places = (divmod(n, BLOCK_ROWS) for n in nearest_signs(query, [signs for _, signs in blocks], NEAREST))
            ids = json.dumps([*also, *(blocks[block][0] * BLOCK_ROWS + row for block, row in places)])
            select = f"SELECT id, vector FROM {self.tables.name}_vectors WHERE id IN (SELECT value FROM json_each(?))"
            return {entry: vector for entry, vector in db.execute(select, (ids,)) if vector}

        with contextlib.suppress(InputError):  # A file that cannot be written can still be searched.
            self.encode_newest(encoder)
        return cosines(query, self.database.run(read))

    def encode_newest(self, encoder: Encoder) -> int:
        """Give vectors to some of the entries that have none, and return how many. No lock is held meanwhile."""
        from .vectors import signs

        tables = self.tables

        def pending(db: sqlite3.Connection) -> dict[int, str]:
            query = f"SELECT id FROM {tables.name}_vectors WHERE vector IS NULL ORDER BY id DESC LIMIT ?"
            return {entry: tables.text_of(db, entry) for (entry,) in db.execute(query, (ENCODED_AT_ONCE,)).fetchall()}

        def write(db: sqlite3.Connection) -> None:
            for entry, vector in vectors.items():
                update = f"UPDATE {tables.name}_vectors SET vector = ? WHERE id = ?"
                if db.execute(update, (vector, entry)).rowcount and vector:
                    tables.set_signs(db, entry, signs(vector))

        if vectors := {entry: encoder.encode(text) for entry, text in self.database.run(pending).items()}:
            self.database.run(write, write=True)
        return len(vectors)

    def _candidates(self, db: sqlite3.Connection, query: dict[str, float]) -> dict[int, str]:
        table = f"{self.tables.name}_index"

        def select(operator: str, words: list[str], order: str) -> dict[int, str]:
            sql = f"SELECT rowid, weights FROM {table} WHERE {table} MATCH ? ORDER BY {order} LIMIT ?"
            return dict(db.execute(sql, (operator.join(f'"{word}"' for word in words), CANDIDATES))) if words else {}

        count = f"SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {table} MATCH ? LIMIT ?)"
        telling = sorted(query, key=query.__getitem__, reverse=True)[: 3 * QUERY_TERMS]
        rows = {term: db.execute(count, (f'"{term}"', RANKED_ROWS)).fetchone()[0] for term in telling}
        present = sorted((term for term in telling if rows[term]), key=rows.__getitem__)[:QUERY_TERMS]
        rare, total = [], 0
        for term in present:
            if (total := total + rows[term]) < RANKED_ROWS:
                rare.append(term)
        common = sorted(present[len(rare) :], key=query.__getitem__, reverse=True)
        found = select(" OR ", rare, "rank, rowid DESC")
        for size in {len(common), min(len(common), 3), min(len(common), 2)}:
            found |= select(" AND ", common[:size], "rowid DESC")
        if self.prefers_new:
            found |= select(" AND ", present, "rowid DESC") | select(" OR ", rare, "rowid DESC")
        return found
