"""`Hooks`: the one way to join in a turn, for the agent's own features and for users' alike."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from ..common.decisions import Decision
from ..common.notes import Note
from ..common.text import one_line
from ..errors import InputError
from ..events import ApprovalDecided, ExecutionResult, Step, ToolCalled
from ..models.base import Request
from ..models.model_client import Reply
from .context import RunContext
from .operations import Operation
from .prompt import Prompt
from .results import AttemptResult

T = TypeVar("T")


@dataclass(frozen=True)
class Withdrawal:
    """Keeps a reply out of the conversation, and has the model asked again.

    `advice` is added to the last message. With `restart`, the attempt's prompt is built anew instead.
    """

    advice: str = ""
    restart: bool = False


class Hooks:
    """Lets a program observe and steer turns. Subclass it, and override any method.

    Each method does nothing by default, and returns None to change nothing. They are defined in the order in which a
    turn calls them.
    """

    @asynccontextmanager
    async def around_operation(self, ctx: RunContext, operation: Operation) -> AsyncIterator[None]:
        """Enclose a turn, a subagent, a model call, an action or a tool's call, as for timing or tracing it."""
        yield

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> Prompt | None:
        """Return a changed prompt, such as one with another note."""

    async def before_model_call(self, ctx: RunContext, request: Request) -> Request | None:
        """Return another request to send. It is called for every purpose, and does not change the conversation."""

    async def after_model_call(self, ctx: RunContext, request: Request, reply: Reply) -> None:
        """Observe a model's whole reply, for any purpose."""

    async def after_reply(self, ctx: RunContext, reply: Reply, steps: Sequence[Step]) -> Withdrawal | None:
        """Withdraw a reply of the acting model. `steps` are those of this attempt so far."""

    async def before_action(self, ctx: RunContext, code: str) -> Decision | bool | None:
        """Veto an action, or have other code run in its place."""

    async def before_tool_call(self, ctx: RunContext, call: str) -> Decision | bool | None:
        """Veto or edit a call of a host tool. `call` is written out with its arguments."""

    async def after_tool_call(self, ctx: RunContext, call: ToolCalled) -> None:
        """Observe a call of a host tool, whether or not it worked."""

    async def after_action(self, ctx: RunContext, result: ExecutionResult) -> ExecutionResult | None:
        """Return another result to record, and to show to the model."""

    async def after_step(self, ctx: RunContext, step: Step) -> Sequence[Note] | None:
        """Return notes for the model to read beside the step's output."""

    async def after_attempt(self, ctx: RunContext, result: AttemptResult) -> AttemptResult | None:
        """Look at an attempt that has its verdict, before any reset. Return it with findings for the next one."""

    async def on_verdict(self, ctx: RunContext, result: AttemptResult) -> None:
        """Learn the turn's verdict: at its end, and again whenever the user accepts or corrects it."""


class HookChain:
    """Calls hooks in order. Each sees what the ones before it have returned."""

    def __init__(self, hooks: Sequence[Hooks]) -> None:
        self._hooks = tuple(hooks)
        self._enclosing = [hook for hook in hooks if _overrides(hook, "around_operation")]

    def any_overrides(self, method: str) -> bool:
        return any(_overrides(hook, method) for hook in self._hooks)

    @asynccontextmanager
    async def around(self, ctx: RunContext, operation: Operation) -> AsyncIterator[Operation]:
        """The first hook is outermost. An exception goes on even if one of them swallows it."""
        raised: BaseException | None = None
        async with AsyncExitStack() as exits:
            for hook in self._enclosing:
                await exits.enter_async_context(hook.around_operation(ctx, operation))
            try:
                yield operation
            except BaseException as error:
                raised = error
                raise
        if raised:
            raise raised

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> Prompt:
        return await self._pass_along("before_attempt", ctx, prompt)

    async def before_model_call(self, ctx: RunContext, request: Request) -> Request:
        return await self._pass_along("before_model_call", ctx, request)

    async def after_model_call(self, ctx: RunContext, request: Request, reply: Reply) -> None:
        for hook in self._hooks:
            await hook.after_model_call(ctx, request, reply)

    async def after_reply(self, ctx: RunContext, reply: Reply, steps: Sequence[Step]) -> Withdrawal | None:
        """The first withdrawal ends the round."""
        for hook in self._hooks:
            if (withdrawal := await hook.after_reply(ctx, reply, steps)) is not None:
                return _checked(withdrawal, Withdrawal, hook, "after_reply")
        return None

    async def before_action(self, ctx: RunContext, code: str) -> Decision:
        return await self._decide("before_action", "action", ctx, code)

    async def before_tool_call(self, ctx: RunContext, call: str) -> Decision:
        return await self._decide("before_tool_call", "tool", ctx, call)

    async def after_tool_call(self, ctx: RunContext, call: ToolCalled) -> None:
        for hook in self._hooks:
            await hook.after_tool_call(ctx, call)

    async def after_action(self, ctx: RunContext, result: ExecutionResult) -> ExecutionResult:
        return await self._pass_along("after_action", ctx, result)

    async def after_step(self, ctx: RunContext, step: Step) -> tuple[Note, ...]:
        notes: list[Note] = []
        for hook in self._hooks:
            returned = await hook.after_step(ctx, step) or ()
            given = returned if isinstance(returned, list | tuple) else [returned]
            notes += [_checked(note, Note, hook, "after_step") for note in given]
        return tuple(notes)

    async def after_attempt(self, ctx: RunContext, result: AttemptResult) -> AttemptResult:
        """Only the findings are taken over. A verdict comes from a verifier, never from a hook."""
        for hook in self._hooks:
            if (returned := await hook.after_attempt(ctx, result)) is not None:
                result = result.with_findings(_checked(returned, AttemptResult, hook, "after_attempt").findings)
        return result

    async def on_verdict(self, ctx: RunContext, result: AttemptResult) -> None:
        for hook in self._hooks:
            await hook.on_verdict(ctx, result)

    async def _pass_along(self, method: str, ctx: RunContext, value: T) -> T:
        for hook in self._hooks:
            if (returned := await getattr(hook, method)(ctx, value)) is not None:
                value = _checked(returned, type(value), hook, method)
        return value

    async def _decide(self, method: str, kind: Literal["action", "tool"], ctx: RunContext, code: str) -> Decision:
        """The first veto ends the round."""
        for hook in self._hooks:
            if (returned := await getattr(hook, method)(ctx, code)) is None:
                continue
            decision = Decision(returned) if isinstance(returned, bool) else _checked(returned, Decision, hook, method)
            code = code if decision.code is None else decision.code
            ctx.emit(ApprovalDecided(kind, ctx.mask(code), decision.run, decision.reason, type(hook).__name__))
            if not decision.run:
                return decision
        return Decision(True, code)


def _overrides(hook: Hooks, method: str) -> bool:
    return getattr(getattr(hook, method), "__func__", None) is not getattr(Hooks, method)


def _checked(returned: Any, expected: type[T], hook: Hooks, method: str) -> T:
    if not isinstance(returned, expected):
        shown = one_line(repr(returned), 80)
        raise InputError(f"{type(hook).__name__}.{method} returned {shown}. Return a {expected.__name__} or None.")
    return returned
