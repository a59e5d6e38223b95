"""The values with which a person or a hook decides whether something is run."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Proposal:
    """An action or a host tool's call that waits for approval.

    For a host tool, `code` is the call with its arguments written out.
    """

    kind: Literal["action", "tool"]
    code: str


@dataclass(frozen=True)
class Decision:
    """Whether an action or a host tool's call may run.

    `code` is run in place of the proposal's. The model is told the `reason` for a rejection.
    """

    run: bool
    code: str | None = None
    reason: str = ""


class Opinion:
    """The base of verifiers that only read an attempt, such as a judge or a person. They need no guarding."""


Approver = Callable[[Proposal], Awaitable[Decision | bool] | Decision | bool]
