"""How many harmful changes the drift guard catches on public tables, how often it is wrong, and what it costs.

python benchmarks/drift.py tuning|reported FOLDER [--list]    on that half of the CSV, TSV and JSON tables in FOLDER
python benchmarks/drift.py cost
"""

import hashlib
import random
import statistics
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from drift_changes import DAY_FIRST, HARMFUL, HARMLESS, Job
from timing import report

from freeact_reflexion.sandbox.guest.drift.code_reading import use_of
from freeact_reflexion.sandbox.guest.drift.comparing import compare, for_keeping
from freeact_reflexion.sandbox.guest.profiling.profiles import profile_file

MIN_ROWS, MAX_ROWS = 40, 2_000
SEEDS = 3
FEW_ROWS = 5


def tables(folder: Path, half: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """The start of a file's name decides its half, so that two cuts of one data set fall on the same side."""
    for path in sorted(folder.iterdir()):
        if hashlib.sha256(path.stem[:5].encode()).digest()[0] % 2 != (half == "reported"):
            continue
        try:
            frame = pd.read_json(path, convert_dates=False) if path.suffix == ".json" else pd.read_table(path, sep=None)
            frame.nunique()  # It fails on nested values.
        except (ValueError, TypeError):
            continue
        frame = frame.rename(columns=str).loc[:, lambda table: ~table.columns.str.startswith("Unnamed")]
        if len(frame) >= MIN_ROWS and amounts_in(frame):
            yield path.name, frame.sample(min(len(frame), MAX_ROWS), random_state=0).sort_index()


def amounts_in(frame: pd.DataFrame) -> list[str]:
    numbers = frame.select_dtypes("number")
    no_amount = numbers.columns.str.contains(r"(?i)year|(?:^|_)id$|code|^time$|^date$")
    return [name for name in numbers.columns[~no_amount] if frame[name].nunique() > 12]


def dates_in(frame: pd.DataFrame) -> pd.Series | None:
    for name in frame.select_dtypes(exclude="number"):
        if frame[name].astype(str).str.contains(r"\d{4}[-/]\d\d[-/]\d\d|[A-Z][a-z]{2} \d+ \d{4}").all():
            return pd.to_datetime(frame[name], format="mixed", utc=True)
    return None


def trials(frame: pd.DataFrame, chance: random.Random) -> Iterator[tuple[str, Job, pd.DataFrame, pd.DataFrame]]:
    """A job with the rows that it was made for, and those that come later."""
    dates = dates_in(frame)
    years = next((frame[name] for name in frame if name.lower() == "year"), None)
    when = years if dates is None else dates
    frame = frame if dates is None else frame.assign(**{dates.name: dates.dt.strftime(DAY_FIRST)})
    shuffled, middle = frame.sample(frac=1, random_state=chance.randrange(2**32)), len(frame) // 2
    splits = {"at random": (shuffled[:middle], shuffled[middle:])}
    if when is not None:
        in_order = frame.loc[when.sort_values(kind="stable").index]
        splits["by time"] = (in_order[:middle], in_order[middle:])
    splits[f"from {FEW_ROWS} rows"] = (shuffled[:FEW_ROWS], shuffled[middle:])
    texts = [name for name in frame.select_dtypes(exclude=["number", "bool"]) if name != getattr(when, "name", "")]
    texts = [name for name in texts if frame[name].dropna().map(type).eq(str).all()]
    for split, (then, now) in splits.items():
        few = [name for name in texts if 2 <= frame[name].nunique() <= 12 and then[name].notna().any()]
        label = chance.choice(few) if few else None
        left_out = chance.choice(sorted(then[label].dropna().unique())) if label else None
        group = chance.choice([None, *(name for name in texts if name != label)])
        yield (
            split,
            Job(chance.choice(amounts_in(frame)), label, left_out, group, getattr(dates, "name", None)),
            then,
            now,
        )


def seen(frame: pd.DataFrame, path: Path) -> dict:
    frame.to_csv(path, index=False)
    return {
        "name": path.name,
        "function": "job",
        "parameter": "path",
        "direct": True,
        "profile": profile_file(str(path)),
    }


def result_of(job: Job, path: Path) -> str | None:
    scope: dict = {}
    exec(job.source, scope)
    try:
        return repr(scope["job"](path))
    except Exception:
        return None


def measure(folder: Path, half: str, path: Path, listing: bool) -> None:
    hits, counts, names = Counter(), Counter(), []

    def count(hit: bool, *keys: str) -> None:
        counts.update(keys)
        hits.update(keys if hit else ())

    for name, frame in tables(folder, half):
        names.append(name)
        for seed in range(SEEDS):
            chance = random.Random(f"{name} {seed}")
            for split, job, then, now in trials(frame, chance):
                use, stored = use_of([job.source]), seen(then, path)
                cases = [[{**stored, "profile": for_keeping(stored["profile"], use)}]]
                whole = [] if split.startswith("from") else ["all, made on half a table"]
                alarms = set()
                for change in HARMLESS.values():
                    drift = compare(seen(change(now, job, chance), path), cases, use).drift
                    count(bool(drift), *(f"False alarms: {key}" for key in (split, *whole)))
                    alarms.update(drift)
                    if whole:
                        other = any("which the skill has not met" not in sentence for sentence in drift)
                        count(other, "False alarms: other than a label that is really new in the tested column")
                if listing and alarms:
                    print("false alarm:", name, split, *alarms)
                seen(now, path)
                right = result_of(job, path)
                for kind, change in HARMFUL.items():
                    if (changed := change(now, job, chance)) is None:
                        continue
                    drift = compare(seen(changed, path), cases, use).drift
                    if (result := result_of(job, path)) == right:
                        continue
                    caught = bool(set(drift) - alarms)  # A false alarm is no catch.
                    quiet = ["those that raise no error"] * (result is not None)
                    count(caught, *(f"Caught: {key}" for key in (split, *whole, *([kind, *quiet] if whole else []))))
                    if listing and whole and not caught:
                        print("missed:", kind, name, split, job.amount)
    print(f"{len(names)} tables: {', '.join(names)}")
    for key in sorted(counts):
        print(f"{key}: {hits[key]:,} of {counts[key]:,}, {hits[key] / counts[key]:.1%}")


def cost(path: Path) -> None:
    """CPU time, on 100 MB of orders."""
    chance, rows = np.random.default_rng(0), 1_890_000
    columns = {
        "order_id": np.arange(rows),
        "date": pd.Series(pd.date_range("2024-01-01", periods=365).astype(str)).sample(rows, replace=True).values,
        "customer": [f"Customer {number}" for number in chance.integers(50_000, size=rows)],
        "region": chance.choice(["North", "South", "East", "West"], rows),
        "amount": chance.lognormal(4, 1, rows).round(2),
        "quantity": chance.integers(1, 9, rows),
        "status": chance.choice(["paid", "open", "refunded"], rows),
    }
    stored = seen(pd.DataFrame(columns), path)
    source = Job("amount", "status", "refunded", "region", "date").source

    def cpu_ms(work) -> float:
        start = time.process_time()
        work()
        return 1000 * (time.process_time() - start)

    def guard() -> None:
        assert not compare({**stored, "profile": profile_file(str(path))}, [[stored]], use_of([source])).drift

    pairs = [(cpu_ms(guard), cpu_ms(lambda: pd.read_csv(path))) for _ in range(5)]
    ours, theirs = (statistics.median(times) for times in zip(*pairs, strict=True))
    report(f"The guard on {path.stat().st_size / 1e6:.0f} MB", ours, "one pandas.read_csv", theirs)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        match sys.argv[1:]:
            case ["cost"]:
                cost(Path(scratch, "table.csv"))
            case ["tuning" | "reported" as half, folder, *flags]:
                measure(Path(folder), half, Path(scratch, "table.csv"), "--list" in flags)
            case _:
                sys.exit(__doc__)
