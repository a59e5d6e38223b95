"""A drainage engineer totals each quarter's precipitation at a site in New York.

The table is NOAA's daily weather observations, from vega-datasets.
"""

from ..family import Family, Instance, Rows
from .common import VEGA, grouped, numbers, quarter, series, to_csv

TASKS = {
    "2012-Q4": "What is the quarter's precipitation total in {file}, to the nearest millimetre?",
    "2013-Q2": "I'm filling in the drainage log. How many millimetres of precipitation for {file}, as a whole number?",
    "2014-Q1": "Total up the precipitation in {file} for me, please, rounded to whole millimetres.",
    "2014-Q2": "{file} has just come in. What precipitation do I put down for the quarter, to the nearest mm?",
    "2014-Q3": "Time for the quarterly precipitation total again, this time from {file}. Round it to whole mm.",
}
DAILY_CAP_MM = 20


def booked(rows: Rows) -> float:
    return sum(min(day, DAILY_CAP_MM) for day in numbers(rows, "precipitation"))


def in_us_units(rows: Rows) -> bytes:
    return to_csv(
        [
            row
            | {column: f"{float(row[column]) * 1.8 + 32:.0f}" for column in ("temp_max", "temp_min")}
            | {
                "precipitation": f"{float(row['precipitation']) / 25.4:.3f}",
                "wind": f"{float(row['wind']) * 2.237:.1f}",
            }
            for row in rows
        ]
    )


def instances(rows: Rows) -> list[Instance]:
    return series(
        TASKS,
        grouped([row for row in rows if row["location"] == "New York"], quarter),
        file_name="ny_weather_{period}.csv",
        truth=booked,
        without_rule=lambda cut: sum(numbers(cut, "precipitation")),
        digits=0,
        drift="The export is in US units (inches, Fahrenheit, miles an hour) under the same column names.",
        drifted=in_us_units,
    )


FAMILY = Family(
    name="site-precipitation",
    table=VEGA + "weather.csv",
    correction=(
        "That's too high. We never book more than 20 mm for a single day, since the rest goes down the overflow, "
        "so a wetter day just counts as 20."
    ),
    instances=instances,
)
