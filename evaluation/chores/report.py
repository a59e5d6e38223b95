"""Prints the table of a folder of outcomes, and writes its plot there: `python report.py FOLDER [INSTANCES]`."""

import sys
from pathlib import Path
from typing import Any

from instance import ARMS
from matplotlib.figure import Figure

from freeact_reflexion.evaluation.report import difference, markdown_table
from freeact_reflexion.evaluation.summary import interval, paired
from freeact_reflexion.storage.runs import read_results

Outcomes = dict[str, dict[str, Any]]


def later(outcomes: Outcomes) -> Outcomes:
    """Every instance but each family's first."""
    return {key: row for key, row in outcomes.items() if not (key.endswith("/0") or key.startswith("unrelated/"))}


def first_instances(outcomes: Outcomes, count: int) -> Outcomes:
    """So that an arm that ran fewer instances can be compared like for like."""
    return {key: row for key, row in outcomes.items() if "unrelated/" in key or int(key.partition("/")[2]) < count}


def repeats(outcomes: Outcomes) -> int:
    """Failures of a kind that an earlier instance of the same family met and then solved."""
    fixed: dict[str, set[str]] = {}
    count = 0
    for key, row in outcomes.items():
        family = fixed.setdefault(key.partition("/")[0], set())
        count += sum(kind in family for kind in row["failures"]) * (key in later(outcomes))
        family.update(row["failures"] if row["status"] == "solved" else ())
    return count


def share(hits: list[bool]) -> str:
    low, high = interval(sum(hits), len(hits))
    return f"{sum(hits)}/{len(hits)}, {sum(hits) / len(hits):.0%} ({low:.0%} to {high:.0%})" if hits else "-"


def main(folder: Path, instances: int = 0) -> None:
    arms = {arm: read_results(path) for arm in ARMS if (path := folder / f"{arm}.jsonl").exists()}
    if instances:
        arms = {arm: first_instances(rows, instances) for arm, rows in arms.items()}
    arms = {arm: rows for arm, rows in arms.items() if later(rows)}
    first = {arm: {key: row["attempts"][0] for key, row in later(rows).items()} for arm, rows in arms.items()}
    solved = {arm: {key: any(row["attempts"]) for key, row in later(rows).items()} for arm, rows in arms.items()}
    table = [["Arm", "First attempt", "Within 3", "Repeated failures", "Tokens per solved", "Unrelated, within 3"]]
    for arm, rows in arms.items():
        tokens, count = sum(row["tokens"] for row in later(rows).values()), sum(solved[arm].values())
        others = [any(row["attempts"]) for key, row in rows.items() if key.startswith("unrelated/")]
        shares = [share(list(figures[arm].values())) for figures in (first, solved)]
        table.append([arm, *shares, str(repeats(rows)), f"{tokens / count:,.0f}" if count else "-", share(others)])
    print(markdown_table(table))
    for arm in [arm for arm in arms if arm != "no-memory" and "no-memory" in arms]:
        for what, figures in (("first attempt", first), ("within 3", solved)):
            print(f"- {arm} against no-memory, {what}: {difference(paired(figures[arm], figures['no-memory']))}")

    figure = Figure(figsize=(9, 3.5), layout="constrained")
    titles = ("Right at the first attempt", "Solved within 3 attempts")
    for axes, title, figures in zip(figure.subplots(1, 2, sharey=True), titles, (first, solved), strict=True):
        for arm, hits in figures.items():
            percent = 100 * sum(hits.values()) / len(hits)
            errors = [[abs(percent - 100 * bound)] for bound in interval(sum(hits.values()), len(hits))]
            axes.bar(arm, percent, yerr=errors, capsize=4)
        axes.set(title=title, ylim=(0, 102), ylabel="% of later instances")
    figure.savefig(folder / "report.png", dpi=100)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
