"""An engineering manager looks up how many commits were made on each month's busiest day.

The table is hourly GitHub commit counts, from vega-datasets.
"""

from itertools import accumulate

from ..family import Family, Instance, Rows
from .common import VEGA, grouped, numbers, series, to_csv

TASKS = {
    "2015-01": "How many commits were made on the busiest day in {file}?",
    "2015-02": "February's activity is in {file}. What was the highest number of commits in one day?",
    "2015-03": "For the monthly update, give me the commit count of our top day from {file}.",
    "2015-04": "Looking at {file} day by day, what's the peak daily total of commits?",
    "2015-05": "Find the day with the most commits in {file} and tell me how many it had.",
}
MOST_HUMAN_COMMITS_AN_HOUR = 12


def peak(rows: Rows) -> float:
    return max(sum(numbers(day, "count")) for day in grouped(rows, lambda row: row["time"][:10]).values())


def as_running_total(rows: Rows) -> bytes:
    totals = accumulate(int(row["count"]) for row in rows)
    return to_csv([row | {"count": str(total)} for row, total in zip(rows, totals, strict=True)])


def instances(rows: Rows) -> list[Instance]:
    return series(
        TASKS,
        grouped(rows, lambda row: row["time"][:7].replace("/", "-")),
        file_name="commits_{period}.csv",
        truth=lambda cut: peak([row for row in cut if int(row["count"]) <= MOST_HUMAN_COMMITS_AN_HOUR]),
        without_rule=peak,
        digits=0,
        drift="The count is a running total since the start of the month, where it used to be the hour's own commits.",
        drifted=as_running_total,
    )


FAMILY = Family(
    name="busiest-commit-day",
    table=VEGA + "github.csv",
    correction=(
        "Any hour with more than 12 commits is the sync bot, not people. "
        "Drop those hours altogether before you look for the busiest day."
    ),
    instances=instances,
)
