"""Asking a person before an action or a host tool's call is run."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from ..errors import InputError


@dataclass(frozen=True)
class Proposal:
    """For a host tool, `code` is the call with its arguments written out."""

    kind: Literal["action", "tool"]
    code: str


@dataclass(frozen=True)
class Decision:
    """`code` is run in place of the proposal's. The model is told the `reason` for a rejection."""

    run: bool
    code: str | None = None
    reason: str = ""


class Opinion:
    """The base of verifiers that only read an attempt, such as a judge or a person. They need no guarding."""


Approver = Callable[[Proposal], Awaitable[Decision | bool] | Decision | bool]


async def decide(approve: Approver, proposal: Proposal) -> Decision:
    answer = approve(proposal)
    answer = await answer if inspect.isawaitable(answer) else answer
    if not isinstance(answer, Decision | bool):  # Truthiness would let "no" approve.
        raise InputError(f"approve= must return a Decision, True or False, not {answer!r}.")
    return Decision(answer) if isinstance(answer, bool) else answer
