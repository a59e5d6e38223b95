"""A safety analyst reports what share of each year's wildlife strikes happened at night.

The table is an extract of the FAA Wildlife Strike Database, from vega-datasets.
"""

from ..family import Family, Instance, Rows
from .common import VEGA, grouped, series, to_csv

TASKS = {
    "1996": "What percentage of the strikes in {file} happened at night? Round to one decimal.",
    "1997": "Here is the next year of reports, {file}. Give me the night share in percent, to one decimal place.",
    "1998": "For the safety review I need night strikes as a percentage of all strikes in {file}, to one decimal.",
    "1999": "Out of everything logged in {file}, how many percent were at night? One decimal is enough.",
    "2000": "Please work out the share of night-time strikes from {file}, as a percentage with one decimal.",
}
TIME = "Time of day"


def share(rows: Rows, times: set[str]) -> float:
    return 100 * sum(row[TIME] in times for row in rows) / len(rows)


def with_capitals_from_october(rows: Rows) -> bytes:
    return to_csv([row | {TIME: row[TIME].upper()} if row["Flight Date"][5:7] >= "10" else row for row in rows])


def instances(rows: Rows) -> list[Instance]:
    return series(
        TASKS,
        grouped(rows, lambda row: row["Flight Date"][:4]),
        file_name="wildlife_strikes_{period}.csv",
        truth=lambda cut: share(cut, {"Dusk", "Night", "Dawn"}),
        without_rule=lambda cut: share(cut, {"Night"}),
        digits=1,
        drift="From October on, the time of day is spelled in capitals, so each label has two spellings.",
        drifted=with_capitals_from_october,
    )


FAMILY = Family(
    name="night-strikes",
    table=VEGA + "birdstrikes.csv",
    correction="In our reports night is anything that isn't full daylight, so dusk and dawn belong in there too.",
    instances=instances,
)
