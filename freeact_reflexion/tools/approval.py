"""The hook that asks a person before an action or a host tool's call is run."""

import inspect

from ..common.decisions import Approver, Decision, Proposal
from ..core.context import RunContext
from ..core.hooks import Hooks
from ..errors import InputError


class ApprovalHook(Hooks):
    def __init__(self, approve: Approver) -> None:
        self._approve = approve

    async def before_action(self, ctx: RunContext, code: str) -> Decision | bool:
        return await self._ask(Proposal("action", code))

    async def before_tool_call(self, ctx: RunContext, call: str) -> Decision | bool:
        return await self._ask(Proposal("tool", call))

    async def _ask(self, proposal: Proposal) -> Decision | bool:
        answer = self._approve(proposal)
        answer = await answer if inspect.isawaitable(answer) else answer
        if not isinstance(answer, Decision | bool):  # Truthiness would let "no" approve.
            raise InputError(f"approve= must return a Decision, True or False, not {answer!r}.")
        return answer
