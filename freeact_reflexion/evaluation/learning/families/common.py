"""What the families share: where the tables are, how rows become a file, and how five cuts become instances."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Mapping

from ..family import Instance, Row, Rows

GITHUB = "https://raw.githubusercontent.com/"
SEABORN = GITHUB + "mwaskom/seaborn-data/71e2436a092d714350de0fc409ca8a8714e7e78f/"
VEGA = GITHUB + "vega/vega-datasets/cad85578e232704bb0453544742440038038c6a2/data/"


def to_csv(rows: Rows, delimiter: str = ",") -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def numbers(rows: Rows, column: str) -> list[float]:
    return [float(row[column]) for row in rows]


def grouped(rows: Rows, key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def quarter(row: Row) -> str:
    """The quarter of the row's ISO `date`, such as `2014-Q3`."""
    return f"{row['date'][:4]}-Q{(int(row['date'][5:7]) + 2) // 3}"


def series(
    tasks: Mapping[str, str],
    cuts: Mapping[str, Rows],
    *,
    file_name: str,
    truth: Callable[[Rows], float],
    without_rule: Callable[[Rows], float],
    digits: int,
    drift: str,
    drifted: Callable[[Rows], bytes],
) -> list[Instance]:
    """One instance for each period in `tasks`, in order. The last one's file is written by `drifted`.

    `file_name` has a `{period}` field and each task a `{file}` field. Both figures come from the cut's own rows,
    whatever the file looks like, and are rounded to `digits` decimals.
    """
    instances = []
    for position, (period, task) in enumerate(tasks.items(), start=1):
        rows = cuts[period]
        name = file_name.format(period=period)
        last = position == len(tasks)
        instances.append(
            Instance(
                task=task.format(file=name),
                file_name=name,
                content=drifted(rows) if last else to_csv(rows),
                truth=round(truth(rows), digits),
                without_rule=round(without_rule(rows), digits),
                drift=drift if last else "",
            )
        )
    return instances
