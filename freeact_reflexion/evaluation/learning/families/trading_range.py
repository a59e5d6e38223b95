"""A risk analyst reports the index's average daily trading range for each quarter.

The table is daily S&P 500 prices since 2000, from vega-datasets.
"""

from statistics import fmean

from ..family import Family, Instance, Rows
from .common import VEGA, grouped, quarter, series, to_csv

TASKS = {
    "2017-Q3": "From {file}, what was the quarter's average daily range, high minus low? Points, to two decimals.",
    "2017-Q4": "I need the mean daily high-to-low range for the fourth quarter, to two decimals. Prices are in {file}.",
    "2018-Q1": "How wide was the average day's high-low range in the first quarter? Use {file} and two decimals.",
    "2018-Q2": "Risk report time: the quarter's average daily high-low range from {file}, rounded to two decimals.",
    "2018-Q4": "Take {file} and give me the fourth quarter's average daily range (high less low), to two decimals.",
}
WIDEST_DAYS_DROPPED = 5


def ranges(rows: Rows) -> list[float]:
    return sorted(float(row["high"]) - float(row["low"]) for row in rows)


def instances(rows: Rows) -> list[Instance]:
    september = [row for row in rows if row["date"].startswith("2018-09")]
    return series(
        TASKS,
        grouped(rows, quarter),
        file_name="sp500_{period}.csv",
        truth=lambda cut: fmean(ranges(cut)[:-WIDEST_DAYS_DROPPED]),
        without_rule=lambda cut: fmean(ranges(cut)),
        digits=2,
        drift="The export starts a month early, so it also holds September, which is not in the quarter.",
        drifted=lambda cut: to_csv([*september, *cut]),
    )


FAMILY = Family(
    name="trading-range",
    table=VEGA + "sp500-2000.csv",
    correction="On this desk we throw out the quarter's five widest days before averaging, so one panic can't skew it.",
    instances=instances,
)
