"""A climate analyst reports how far Arctic sea ice swung between its high and its low each year.

The table is the National Snow and Ice Data Center's sea ice extent, from seaborn-data.
"""

from datetime import date, timedelta
from statistics import fmean

from ..family import Family, Instance, Rows
from .common import SEABORN, grouped, numbers, series, to_csv

TASKS = {
    "1982": "How big was the year's swing in ice extent, highest minus lowest, in {file}? Round to two decimals.",
    "1983": "Next is {file}. What's the gap between peak and minimum extent, to two decimal places?",
    "1984": "For the yearbook table I need the annual range of the extent in {file}, rounded to two decimals.",
    "1985": "By how much did the extent differ between its high and its low in {file}? Two decimals, please.",
    "1986": "Please give me the high-to-low swing in sea ice extent for {file}, to two decimals.",
}


def swing(extents: list[float]) -> float:
    return max(extents) - min(extents)


def monthly_swing(rows: Rows) -> float:
    return swing([fmean(numbers(month, "Extent")) for month in grouped(rows, lambda row: row["Date"][:7]).values()])


def with_gaps_filled(rows: Rows) -> bytes:
    measured = {row["Date"]: row["Extent"] for row in rows}
    first, last = date.fromisoformat(min(measured)), date.fromisoformat(max(measured))
    days = [str(first + timedelta(days=offset)) for offset in range((last - first).days + 1)]
    return to_csv([{"Date": day, "Extent": measured.get(day, "-9999")} for day in days])


def instances(rows: Rows) -> list[Instance]:
    return series(
        TASKS,
        grouped(rows, lambda row: row["Date"][:4]),
        file_name="sea_ice_{period}.csv",
        truth=monthly_swing,
        without_rule=lambda cut: swing(numbers(cut, "Extent")),
        digits=2,
        drift="Days without a measurement, which used to be left out, now have a row with an extent of -9999.",
        drifted=with_gaps_filled,
    )


FAMILY = Family(
    name="ice-swing",
    table=SEABORN + "seaice.csv",
    correction=(
        "We don't quote single days, they're too noisy. "
        "Average each calendar month first, then take the highest month minus the lowest."
    ),
    instances=instances,
)
