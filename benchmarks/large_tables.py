"""How long `load_table` takes on a million rows, beside a `pandas.read_csv` that is told the layout.

python benchmarks/large_tables.py
"""

import runpy
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import report

ROWS = 1_000_000
SKILL = Path(__file__).parents[1] / "skills/load-table/scripts/load_table.py"


def cpu_ms(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def files() -> dict[str, tuple[str, dict]]:
    chance = np.random.default_rng(0)
    columns = {
        "order_id": np.arange(ROWS),
        "date": chance.choice(pd.date_range("2024-01-01", periods=365).astype(str), ROWS),
        "customer": [f"Customer {number}" for number in chance.integers(50_000, size=ROWS)],
        "region": chance.choice(["North", "South", "Köln", "West"], ROWS),
        "amount": chance.lognormal(4, 1, ROWS).round(2),
        "quantity": chance.integers(1, 9, ROWS),
    }
    orders = pd.DataFrame(columns)
    european = orders.to_csv(index=False, sep=";", decimal=",")
    total = f";;Total;;{orders.amount.sum():.2f};\n".replace(".", ",")
    return {
        "Orders": (orders.to_csv(index=False), {}),
        "Only numbers": (pd.DataFrame(chance.normal(size=(ROWS, 5)).round(4)).add_prefix("x").to_csv(index=False), {}),
        "A title, decimal commas, a total": (
            f"Sales\n\n{european}{total}",
            {"sep": ";", "decimal": ",", "skiprows": 2},
        ),
        "Amounts as $1,234.50": (orders.assign(amount=orders.amount.map("${:,.2f}".format)).to_csv(index=False), {}),
    }


if __name__ == "__main__":
    load_table = runpy.run_path(str(SKILL))["load_table"]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "table.csv")
        for name, (text, options) in files().items():
            path.write_text(text, "utf-8")
            ours, theirs = partial(load_table, path, quiet=True), partial(pd.read_csv, path, **options)
            frame = ours()
            assert len(frame) == ROWS
            assert frame.iloc[:, 4].dtype == float
            pairs = [(cpu_ms(ours), cpu_ms(theirs)) for _ in range(5)]
            medians = [statistics.median(times) for times in zip(*pairs, strict=True)]
            report(name, medians[0], "pandas.read_csv", medians[1])
