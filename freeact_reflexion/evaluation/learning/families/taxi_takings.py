"""A fleet's bookkeeper adds up each day's takings.

The table is a sample of the New York City Taxi and Limousine Commission's trip records, from seaborn-data.
"""

from ..family import Family, Instance, Rows
from .common import SEABORN, grouped, numbers, series, to_csv

TASKS = {
    "2019-03-04": "What were our takings for the trips in {file}? Give dollars, rounded to the cent.",
    "2019-03-05": "Tuesday's trips are in {file}. How much did we take, in dollars to two decimals?",
    "2019-03-06": "I need the day's takings from {file} for the cash book, in dollars to the nearest cent.",
    "2019-03-07": "Can you add up the takings in {file}? Dollars and cents, so two decimals.",
    "2019-03-08": "Last one this week: {file}. What do the takings come to in dollars, rounded to the cent?",
}


def takings(rows: Rows) -> float:
    return sum(numbers(rows, "fare")) + sum(numbers(rows, "tip"))


def with_evening_repeated(rows: Rows) -> bytes:
    return to_csv([*rows, *(row for row in rows if row["pickup"][11:] >= "21:00:00")])


def instances(rows: Rows) -> list[Instance]:
    return series(
        TASKS,
        grouped(rows, lambda row: row["pickup"][:10]),
        file_name="trips_{period}.csv",
        truth=takings,
        without_rule=lambda cut: sum(numbers(cut, "total")),
        digits=2,
        drift="The last upload ran twice, so every trip that began at 21:00 or later is in the file a second time.",
        drifted=with_evening_repeated,
    )


FAMILY = Family(
    name="taxi-takings",
    table=SEABORN + "taxis.csv",
    correction=(
        "Takings for us are just the fares and the tips. "
        "The tolls and surcharges in the total get passed on, so they were never our money."
    ),
    instances=instances,
)
