"""How well and how fast lessons are recalled.

A model wrote and labelled the set. The weights were chosen on the `tuning` part, which `--tuning` measures.
"""

import csv
import random
import sys
import tempfile
import time
from pathlib import Path

from freeact_reflexion.events import Lesson
from freeact_reflexion.memory.store import Episode, Memory, Record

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


def stocked(records: list[Record]) -> Memory:
    memory = Memory(Path(tempfile.mkdtemp(dir=FOLDER)) / "memory.db")
    memory.add(records)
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
        for size in (1, 10, 1000):
            print(quality(rows, unrelated, size))
        if not tuning:
            print(speed([row["reworded"] for row in rows] + unrelated))
