"""What ends a turn that would otherwise go on."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..common.signatures import signature
from ..common.syntax import without_layout
from ..errors import InputError
from ..events import Step

FAILING_REPEATS = 3
IDLE_REPEATS = 4
_WAITS = re.compile(r"\b(sleep|wait|poll)\b")


@dataclass(frozen=True)
class Limits:
    max_steps: int = 30
    step_timeout: float = 120
    max_cost: float | None = None
    max_total_tokens: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            whole = name in ("max_steps", "max_total_tokens")
            if value is not None and not (isinstance(value, int if whole else int | float) and 0 < value < math.inf):
                raise InputError(f"{name} must be a positive {'whole ' * whole}number, not {value!r}.")


def why_stuck(steps: Sequence[Step]) -> str | None:
    """Say why, if the last actions go round in a circle of one or two with nothing changing."""
    recent = steps[-2 * IDLE_REPEATS :]
    if len(recent) < FAILING_REPEATS:
        return None
    marks = [_mark(step) for step in recent]
    for period in (1, 2):
        circle = recent[-period:]
        failures = [step.result.failure.summary for step in circle if step.result.failure]
        if not failures and any(_WAITS.search(step.code) for step in circle):
            continue  # Waiting on a job may print the same thing many times.
        repeats = FAILING_REPEATS if failures else IDLE_REPEATS
        if marks[-period * repeats :] == marks[-period:] * repeats:
            what = "The same action was" if period == 1 else "The same two actions were"
            outcome = f"failing with {failures[-1].rstrip('.')}" if failures else "with the same output"
            return f"{what} run {repeats} times, {outcome}."
    return None


def _mark(step: Step) -> tuple[str, str]:
    """An action and its outcome, less comments, layout and addresses."""
    result = step.result
    if result.failure:  # What it printed before failing may show progress. A number in the error rarely does.
        outcome = result.output + signature(result.failure)
    else:  # The names of saved images and logs differ every time.
        outcome = result.output + " ".join(remark.kind for remark in result.remarks)
    return without_layout(step.code), re.sub(r"0x[0-9a-f]+", "", outcome)
