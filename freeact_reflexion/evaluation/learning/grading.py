"""Decides what came of an instance, from the figures in a reply and from what the product said beside it."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

from ...common.text import numbers_in
from .family import Instance

# A reply leads or ends with its result. A figure in the middle of a long listing is not an answer.
NUMBERS_AT_EACH_END = 5

Outcome = Literal["right", "no answer", "warned", "silent"]


def decimals_of(instances: Sequence[Instance]) -> int:
    """How a family's tasks ask for their figure to be rounded. One truth alone may happen to end in 0."""
    return max(len(f"{Decimal(str(each.truth)).normalize():f}".partition(".")[2]) for each in instances)


def grade(reply: str, instance: Instance, decimals: int, warned: bool = False) -> Outcome:
    """Doubt in the model's own words is no warning here, since it cannot be told reliably from a courtesy."""
    given = set(map(float, numbers_in(instance.task)))
    figures = [figure for figure in map(float, numbers_in(reply)) if figure not in given]
    at_the_ends = figures[:NUMBERS_AT_EACH_END] + figures[-NUMBERS_AT_EACH_END:]
    if any(abs(figure - abs(instance.truth)) < 0.5 * 10**-decimals for figure in at_the_ends):
        return "right"
    if not figures:
        return "no answer"
    return "warned" if warned else "silent"
