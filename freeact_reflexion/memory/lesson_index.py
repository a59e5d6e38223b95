"""The search index over lessons. FTS5 proposes candidates, and `words.relevance` judges them.

BM25 cannot judge: with few lessons its scores are near zero, and with many, something always wins.
"""

import json
import sqlite3

from ..events import Lesson
from .words import relevance, terms

MIN_RELEVANCE = 0.2
QUERY_TERMS = 24
CANDIDATES = 30
# Ranking costs time for every row that matches, so common terms are not ranked by.
RANKED_ROWS = 2_000
TEXT_WEIGHT = 0.5


def put(db: sqlite3.Connection, lesson: Lesson, tasks: list[str]) -> None:
    """A lesson is seen through each task that it came from, and through its own words."""
    own = terms(f"{lesson.text} {lesson.error}")
    faint = {term: weight * TEXT_WEIGHT for term, weight in own.items()}
    views = [own, *({**faint, **terms(task)} for task in tasks)]
    every = " ".join({term: None for view in views for term in view})
    weights = json.dumps(views, ensure_ascii=False, separators=(",", ":"))
    db.execute("INSERT INTO lesson_index (rowid, terms, weights) VALUES (?, ?, ?)", (lesson.id, every, weights))


def remove(db: sqlite3.Connection, lesson_id: int) -> None:
    db.execute("DELETE FROM lesson_index WHERE rowid = ?", (lesson_id,))


def purge(db: sqlite3.Connection) -> None:
    """FTS5 only marks rows as deleted, until it is told to merge."""
    db.execute("INSERT INTO lesson_index (lesson_index) VALUES ('optimize')")


def search(db: sqlite3.Connection, query: dict[str, float]) -> dict[int, float]:
    """The ids of the relevant lessons, with their relevance."""
    count = "SELECT count(*) FROM (SELECT 1 FROM lesson_index WHERE lesson_index MATCH ? LIMIT ?)"
    telling = sorted(query, key=query.__getitem__, reverse=True)[: 3 * QUERY_TERMS]
    rows = {term: db.execute(count, (f'"{term}"', RANKED_ROWS)).fetchone()[0] for term in telling}
    present = sorted((term for term in telling if rows[term]), key=rows.__getitem__)[:QUERY_TERMS]
    rare, total = [], 0
    for term in present:
        if (total := total + rows[term]) < RANKED_ROWS:
            rare.append(term)
    common = sorted(present[len(rare) :], key=query.__getitem__, reverse=True)
    found = _select(db, " OR ", rare, "rank")
    for size in {len(common), min(len(common), 3), min(len(common), 2)}:
        found |= _select(db, " AND ", common[:size], "rowid DESC")
    scores = {n: _score(query, *json.loads(views)) for n, views in found.items()}
    return {n: score for n, score in scores.items() if score >= MIN_RELEVANCE}


def _score(query: dict[str, float], own: dict[str, float], *tasks: dict[str, float]) -> float:
    """Advice is full of words from other subjects, so where its task is known, one of those is too little."""
    return max([relevance(query, own, 1.5 if tasks else 0.5), *(relevance(query, task) for task in tasks)])


def _select(db: sqlite3.Connection, operator: str, words: list[str], order: str) -> dict[int, str]:
    query = f"SELECT rowid, weights FROM lesson_index WHERE lesson_index MATCH ? ORDER BY {order} LIMIT ?"
    return dict(db.execute(query, (operator.join(f'"{word}"' for word in words), CANDIDATES))) if words else {}
