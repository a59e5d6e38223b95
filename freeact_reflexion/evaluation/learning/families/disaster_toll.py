"""A relief agency's analyst totals the deaths from natural disasters in each decade.

The table is EM-DAT's death counts as published by Our World in Data, from vega-datasets.
"""

from ..family import Family, Instance, Rows
from .common import VEGA, grouped, numbers, series, to_csv

TASKS = {
    "1960s": "What is the total death toll for the decade in {file}?",
    "1970s": "Moving on to {file}: how many people died in these disasters altogether?",
    "1980s": "I need one figure for the chapter heading, the overall number of deaths in {file}.",
    "1990s": "Please add up the disaster deaths in {file} for the whole decade.",
    "2000s": "The latest decade is in {file}. What does the death toll come to?",
}
OTHER_TEAM = {"Drought", "Epidemic"}
SUBTOTAL = "All natural disasters"


def deaths(rows: Rows) -> float:
    return sum(numbers(rows, "Deaths"))


def with_subtotals(rows: Rows) -> bytes:
    years = sorted(grouped(rows, lambda row: row["Year"]).items())
    return to_csv([*({"Entity": SUBTOTAL, "Year": year, "Deaths": f"{deaths(cut):.0f}"} for year, cut in years), *rows])


def instances(rows: Rows) -> list[Instance]:
    return series(
        TASKS,
        grouped([row for row in rows if row["Entity"] != SUBTOTAL], lambda row: row["Year"][:3] + "0s"),
        file_name="disaster_deaths_{period}.csv",
        truth=lambda cut: deaths([row for row in cut if row["Entity"] not in OTHER_TEAM]),
        without_rule=deaths,
        digits=0,
        drift="Each year now also has a subtotal row, 'All natural disasters', beside the rows for the single kinds.",
        drifted=with_subtotals,
    )


FAMILY = Family(
    name="disaster-toll",
    table=VEGA + "disasters.csv",
    correction="Droughts and epidemics belong to another team, so keep them out of our toll. The rest stays.",
    instances=instances,
)
