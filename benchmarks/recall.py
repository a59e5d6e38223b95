"""How well and how fast lessons are recalled.

A model wrote and labelled the set. The weights were chosen on the `tuning` part, which `--tuning` measures.
`--speed` measures the time instead.
It recalls by meaning too if the `recall` extra is installed, unless FREEACT_RECALL_MODEL is off.
"""

import csv
import random
import sys
import tempfile
import time
from pathlib import Path

from freeact_reflexion.events import Lesson
from freeact_reflexion.memory import lesson_table
from freeact_reflexion.memory.meaning import Encoder, load_encoder
from freeact_reflexion.memory.protocol import Episode, Record
from freeact_reflexion.memory.store import Memory
from freeact_reflexion.memory.stored_index import StoredIndex

SET = Path(__file__).with_name("recall_set")
VERBS = "Count Total Average Plot Rank Export Clean Compare Summarise Validate"
THINGS = """accounts appointments batches bids bookings budgets complaints contracts coupons credits deposits devices
    discounts enquiries fees grants incidents inspections leads leases licences memberships permits pledges quotes
    receipts referrals refunds registrations renewals repairs reservations reviews royalties samples sessions
    transfers visits warranties withdrawals"""
GROUPS = "region month owner status branch supplier team quarter country priority"
ADVICE = (
    "The {group} column of {file} has trailing spaces; strip it first.",
    "{file} has two title rows; pass skiprows=2.",
    "Dates in {file} are day first; pass dayfirst=True.",
    "Cancelled {thing} are still listed; filter on the state column.",
    "Ids of {thing} have leading zeros; read them as text.",
)


def record(task: str, text: str) -> Record:
    return Record(Lesson(0, text, "confirmed"), episodes=(Episode(task),))


def fillers(count: int) -> list[Record]:
    """Lessons about other office work, which share much of their wording with any task."""
    chance = random.Random(0)
    records = []
    for number in range(count):
        verb, thing, group = (chance.choice(words.split()) for words in (VERBS, THINGS, GROUPS))
        file = f"{thing}_{number}.{chance.choice(['csv', 'xlsx', 'json'])}"
        advice = chance.choice(ADVICE).format(thing=thing, group=group, file=file)
        records.append(record(f"{verb} the {thing} by {group} in {file}", f"{advice} Seen in {file}."))
    return records


class Recycling:
    """Encodes the first texts, and then gives their vectors again. A search costs the same whatever they hold."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._vectors: list[bytes] = []
        self._chance = random.Random(0)

    def encode(self, text: str) -> bytes:
        if len(self._vectors) == 2_000:
            return self._chance.choice(self._vectors)
        self._vectors.append(self._encoder.encode(text))
        return self._vectors[-1]


def stocked(records: list[Record]) -> Memory:
    """Every lesson has its vector, as in a memory that grew a few lessons at a time."""
    memory = Memory(Path(tempfile.mkdtemp(dir=FOLDER)) / "memory.db")
    memory.add(records)
    if encoder := load_encoder(print):
        index, recycling = StoredIndex(memory.database, lesson_table.INDEX, lesson_table.score), Recycling(encoder)
        while index.encode_newest(recycling):
            pass
    return memory


def quality(rows: list[dict[str, str]], unrelated: list[str], size: int) -> str:
    """Small stores take the labelled lessons in turn, so that each is asked for once at every size."""
    found = strays = asked = 0
    for start in range(0, len(rows), size):
        group = rows[start : start + size]
        records = [record(row["task"], row["lesson"]) for row in (ROWS if size > len(ROWS) else group)]
        memory = stocked(records + fillers(size - len(records)))
        found += sum(row["lesson"] in [x.text for x in memory.recall(row["reworded"])] for row in group)
        strays += sum(bool(memory.recall(task)) for task in unrelated)
        asked += len(unrelated)
    return f"{size} lessons: right one in the top 3 {found}/{len(rows)}; unrelated recalling any {strays}/{asked}"


def speed(tasks: list[str]) -> str:
    memory = stocked([record(row["task"], row["lesson"]) for row in ROWS] + fillers(100_000 - len(ROWS)))
    times = []
    for task in tasks + [record.episodes[0].task for record in fillers(100)]:
        start = time.perf_counter()
        memory.recall(task)
        times.append(1000 * (time.perf_counter() - start))
    times.sort()
    return f"100000 lessons: median {times[len(times) // 2]:.1f} ms, p95 {times[int(len(times) * 0.95)]:.1f} ms"


with (SET / "lessons.psv").open(encoding="utf-8") as file:
    ROWS = list(csv.DictReader(file, delimiter="|", quoting=csv.QUOTE_NONE))

if __name__ == "__main__":
    tuning = "--tuning" in sys.argv
    part = "tuning" if tuning else "reported"
    rows = [{**row, "reworded": row[part]} for row in ROWS]
    unrelated = (SET / f"unrelated-{part}.txt").read_text("utf-8").splitlines()
    with tempfile.TemporaryDirectory() as FOLDER:
        print("By words and meaning." if load_encoder(print) else "By words alone.")
        for size in () if "--speed" in sys.argv else (1, 10, 1000):
            print(quality(rows, unrelated, size))
        if "--speed" in sys.argv:
            print(speed([row["reworded"] for row in rows] + unrelated))
