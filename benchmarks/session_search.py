"""How long a search of 10,000 past turns takes, however they are spread over sessions.

Before each search one more turn is logged, as in a chat, so the time includes bringing the index up to date.
It searches by meaning too if the `recall` extra is installed, unless FREEACT_RECALL_MODEL is off.
"""

import tempfile
import time
from pathlib import Path

from recall import ROWS, Recycling, fillers

from freeact_reflexion import events
from freeact_reflexion.memory.database import Database
from freeact_reflexion.memory.meaning import load_encoder
from freeact_reflexion.memory.stored_index import StoredIndex
from freeact_reflexion.memory.words import loose_relevance
from freeact_reflexion.sessions import turn_index
from freeact_reflexion.sessions.log import SessionLog
from freeact_reflexion.sessions.records import Checkpointed, Header, Origin
from freeact_reflexion.sessions.search import search_turns
from freeact_reflexion.storage.workspace import Workspace

TURNS = 10_000
STEP = events.Step(
    1, "df = pd.read_csv(path)\nprint(df.describe())\n" * 5, events.ExecutionResult("1 2 3\n" * 80, "ok")
)


def log_turn(log: SessionLog, task: str, answer: str) -> None:
    header = [] if log.path.exists() else [Header("files", "model", "2025-01-01T00:00:00+00:00")]
    finished = events.TurnFinished(events.Response(answer, "unverified", attempts=1, steps=(STEP,)))
    for record in (*header, events.TurnStarted(task), Checkpointed(0), events.ActionFinished(STEP), finished):
        log.write(record, Origin.now("", None))


def measure(workspace: Workspace, sessions: int) -> str:
    workspace.create()
    work = fillers(TURNS)
    for number, record in enumerate(work):
        log_turn(log := SessionLog(workspace, f"{number % sessions:05}"), record.episodes[0].task, record.lesson.text)
    start = time.perf_counter()
    search_turns(workspace, "", 5, print)
    first = time.perf_counter() - start
    if encoder := load_encoder(print):
        database = Database(workspace.cache / turn_index.FILE_NAME, [turn_index.TABLES], print)
        index, recycling = StoredIndex(database, turn_index.INDEX, loose_relevance), Recycling(encoder)
        while index.encode_newest(recycling):
            pass
    times = []
    for words in [*(record.episodes[0].task for record in work[:50]), *(row["reported"] for row in ROWS[:50])]:
        log_turn(log, "Draw a cat.", "Done.")
        start = time.perf_counter()
        search_turns(workspace, words, 5, print)
        times.append(1000 * (time.perf_counter() - start))
    times.sort()
    return f"{sessions} sessions: median {times[50]:.0f} ms, p95 {times[95]:.0f} ms; building the index {first:.1f} s"


if __name__ == "__main__":
    print("By words and meaning." if load_encoder(print) else "By words alone.")
    for sessions in (1, 1_000, TURNS):
        with tempfile.TemporaryDirectory() as folder:
            print(measure(Workspace.at(Path(folder)), sessions))
