"""A family is one user's recurring job: the same question about a new cut of a public table each time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

Row = dict[str, str]
Rows = Sequence[Row]


@dataclass(frozen=True)
class Instance:
    """One time that the job is done.

    `truth` is the right figure. `without_rule` is the figure of someone who does not know the user's rule.
    `drift` says how the file differs from the earlier ones, if it does. The agent sees none of the three.
    """

    task: str
    file_name: str
    content: bytes
    truth: float
    without_rule: float
    drift: str = ""


@dataclass(frozen=True)
class Family:
    """`instances` cuts the rows of the CSV file at the URL `table`. The user says `correction` after the first."""

    name: str
    table: str
    correction: str
    instances: Callable[[Rows], Sequence[Instance]]
