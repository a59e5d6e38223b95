"""Reports drift in the skills that a client's own code calls."""

from collections.abc import Sequence

from ...common.notes import Note
from ...core.context import RunContext
from ...core.hooks import Hooks
from ...events import ExecutionResult, Step
from ...models.model_client import Reply
from ...skills.drift.hook import DriftHook
from ...skills.library import Library


class DriftNotes(Hooks):
    """The usual drift hook, for an agent whose own library is switched off.

    What the guest has watched can be collected once. The agent's hook would take it after the step, and not find the
    skill, so this one takes it straight after the action.
    """

    def __init__(self, library: Library) -> None:
        self._hook = DriftHook(library)
        self._notes: list[Note] = []

    async def after_reply(self, ctx: RunContext, reply: Reply, steps: Sequence[Step]) -> None:
        await self._hook.after_reply(ctx, reply, steps)

    async def after_action(self, ctx: RunContext, result: ExecutionResult) -> None:
        if not any(remark.kind == "interrupted" for remark in result.remarks):
            self._notes = await self._hook.after_step(ctx, Step(1, "", result))

    async def after_step(self, ctx: RunContext, step: Step) -> list[Note]:
        return self._notes
