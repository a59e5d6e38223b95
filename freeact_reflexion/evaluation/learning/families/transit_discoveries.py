"""An observatory's analyst counts the planets found by transit each year.

The table is an extract of the NASA Exoplanet Archive, from seaborn-data.
"""

from ..family import Family, Instance, Rows
from .common import SEABORN, grouped, series, to_csv

TASKS = {
    "2008": "{file} has one row per planet. How many of them have Transit as their discovery method?",
    "2010": "Count the planets listed under the method Transit in {file}, one to a row.",
    "2011": "For the report, what's our tally of planets in {file} whose method is just Transit? Each row is one.",
    "2012": "Here's {file}, a planet per line as usual. How many go down as plain Transit discoveries?",
    "2013": "I need the number of planets with the method Transit from {file}, where every row is a planet.",
}


def transits(rows: Rows) -> int:
    return sum(row["method"] == "Transit" for row in rows)


def with_method_as_heading(rows: Rows) -> bytes:
    groups = grouped(rows, lambda row: row["method"]).values()
    return to_csv([row | {"method": ""} if position else row for group in groups for position, row in enumerate(group)])


def instances(rows: Rows) -> list[Instance]:
    return series(
        TASKS,
        grouped(rows, lambda row: row["year"]),
        file_name="discoveries_{period}.csv",
        truth=lambda cut: transits([row for row in cut if row["distance"]]),
        without_rule=transits,
        digits=0,
        drift="The rows are grouped by method, which is written only on each group's first row, as with merged cells.",
        drifted=with_method_as_heading,
    )


FAMILY = Family(
    name="transit-discoveries",
    table=SEABORN + "planets.csv",
    correction=(
        "A planet only goes into our tally once its distance is known. "
        "Skip the ones where that is empty; other gaps don't matter."
    ),
    instances=instances,
)
