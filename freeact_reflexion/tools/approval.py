"""The hook that asks a person before an action or a host tool's call is run."""

import inspect
from collections.abc import Awaitable, Callable

from ..common.decisions import Approver, Decision, Proposal
from ..core.context import RunContext
from ..core.hooks import Hooks
from ..errors import InputError

Ask = Callable[[RunContext, Proposal], Awaitable[Decision | bool]]


class ApprovalHook(Hooks):
    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    async def before_action(self, ctx: RunContext, code: str) -> Decision | bool:
        return await self._ask(ctx, Proposal("action", code))

    async def before_tool_call(self, ctx: RunContext, call: str) -> Decision | bool:
        return await self._ask(ctx, Proposal("tool", call))


def asking(approve: Approver) -> Ask:
    """Ask a program's own function."""

    async def ask(ctx: RunContext, proposal: Proposal) -> Decision | bool:
        answer = approve(proposal)
        answer = await answer if inspect.isawaitable(answer) else answer
        if not isinstance(answer, Decision | bool):  # Truthiness would let "no" approve.
            raise InputError(f"approve= must return a Decision, True or False, not {answer!r}.")
        return answer

    return ask
