"""What the step loop and the attempt loop give back."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from ..events import Finding, Step, Verdict


@dataclass(frozen=True)
class StepLoopResult:
    """How an attempt's steps ended. `reason` explains every kind but `answered`."""

    kind: Literal["answered", "out_of_steps", "stuck"]
    steps: tuple[Step, ...]
    answer: str = ""
    value: Any = None
    reason: str = ""


@dataclass(frozen=True)
class AttemptResult:
    """An attempt that has ended.

    `findings` describe the files that it read. `is_revision` is set when the user gives this verdict later,
    in place of the one that the turn ended with.
    """

    number: int
    answer: str
    steps: tuple[Step, ...]
    verdict: Verdict
    value: Any = None
    findings: tuple[Finding, ...] = ()
    is_revision: bool = False

    def with_findings(self, findings: tuple[Finding, ...]) -> "AttemptResult":
        """This result, with other findings."""
        return replace(self, findings=findings)
