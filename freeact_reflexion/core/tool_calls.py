"""Connects the calls that a run's code makes of host tools with that run's hooks and events."""

from contextlib import AbstractAsyncContextManager
from functools import partial

from ..events import ToolCalled
from .context import RunContext
from .operations import Operation


def serving_tool_calls(ctx: RunContext) -> AbstractAsyncContextManager[None]:
    async def report(call: ToolCalled) -> None:
        ctx.emit(call)
        await ctx.hooks.after_tool_call(ctx, call)

    def around(name: str, call: str) -> AbstractAsyncContextManager[Operation]:
        return ctx.hooks.around(ctx, Operation("tool_call", name, call))

    decide = partial(ctx.hooks.before_tool_call, ctx) if ctx.hooks.any_overrides("before_tool_call") else None
    return ctx.sandbox.screening_tool_calls(decide, report, around, ctx)
