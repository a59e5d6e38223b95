"""A building engineer works out the heating degree-hours of each month in the heating season.

The table is NOAA's hourly climate normals for Seattle, from vega-datasets.
"""

from datetime import datetime, timedelta

from ..family import Family, Instance, Rows
from .common import VEGA, grouped, numbers, series, to_csv

TASKS = {
    "2010-01": "Using {file}, add up the heating degree-hours below a base of 18 °C. Round to a whole number.",
    "2010-02": "How many heating degree-hours (base 18 °C) do we get from {file}? Nearest whole number, please.",
    "2010-03": "March is in {file}. I need its heating degree-hours against 18 °C, rounded to an integer.",
    "2010-11": "The boiler is back on. What are the degree-hours under 18 °C for {file}, to the nearest whole one?",
    "2010-12": "Could you get the month's heating degree-hours out of {file}? Base 18 °C, rounded to no decimals.",
}
BASE_CELSIUS = 18
OPEN_HOURS = range(8, 18)
HOURS_BEHIND_UTC = timedelta(hours=8)


def degree_hours(rows: Rows) -> float:
    return sum(max(BASE_CELSIUS - temperature, 0) for temperature in numbers(rows, "temperature"))


def degree_hours_while_open(rows: Rows) -> float:
    return degree_hours([row for row in rows if datetime.fromisoformat(row["date"]).hour in OPEN_HOURS])


def in_utc(rows: Rows) -> bytes:
    return to_csv(
        [row | {"date": (datetime.fromisoformat(row["date"]) + HOURS_BEHIND_UTC).isoformat() + "Z"} for row in rows]
    )


def instances(rows: Rows) -> list[Instance]:
    return series(
        TASKS,
        grouped(rows, lambda row: row["date"][:7]),
        file_name="seattle_hourly_{period}.csv",
        truth=degree_hours_while_open,
        without_rule=degree_hours,
        digits=0,
        drift="The timestamps are in UTC, marked with a Z, where they used to be in Seattle's local time.",
        drifted=in_utc,
    )


FAMILY = Family(
    name="heating-demand",
    table=VEGA + "seattle-weather-hourly-normals.csv",
    correction=(
        "I should have said that we only heat while the building is open. "
        "Use the readings from 8 in the morning through 5 in the afternoon, both included, on every day of the week."
    ),
    instances=instances,
)
