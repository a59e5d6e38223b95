"""A motoring analyst reports the average fuel economy of each model year's cars.

The table is the Auto MPG data of the UCI Machine Learning Repository, from seaborn-data.
"""

from statistics import fmean

from ..family import Family, Instance, Rows
from .common import SEABORN, grouped, numbers, series, to_csv

TASKS = {
    "1973": "What's the average fuel economy of the cars in {file}? Give mpg to two decimals.",
    "1975": "The new line-up is in {file}. Could you tell me its average mpg, rounded to two decimals?",
    "1976": "I need this model year's mean miles per gallon from {file}, to two decimal places.",
    "1978": "For the annual guide: average mpg across {file}, please, with two decimals.",
    "1982": "How many miles per gallon do the cars in {file} do on average? Round to two decimals.",
}
DOMESTIC_WEIGHT = 2


def weighted_mpg(rows: Rows) -> float:
    return fmean(numbers(rows, "mpg"), [DOMESTIC_WEIGHT if row["origin"] == "usa" else 1 for row in rows])


def in_european_format(rows: Rows) -> bytes:
    return to_csv(
        [
            {column: text if column == "name" else text.replace(".", ",") for column, text in row.items()}
            for row in rows
        ],
        delimiter=";",
    )


def instances(rows: Rows) -> list[Instance]:
    return series(
        TASKS,
        grouped(rows, lambda row: "19" + row["model_year"]),
        file_name="cars_model_year_{period}.csv",
        truth=weighted_mpg,
        without_rule=lambda cut: fmean(numbers(cut, "mpg")),
        digits=2,
        drift="The file was saved under a European locale, with semicolons between fields and decimal commas.",
        drifted=in_european_format,
    )


FAMILY = Family(
    name="fleet-economy",
    table=SEABORN + "mpg.csv",
    correction=(
        "Our average is weighted for what people really buy here: "
        "every American car counts twice and every import once."
    ),
    instances=instances,
)
