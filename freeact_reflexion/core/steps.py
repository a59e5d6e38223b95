"""The step loop: ask the model, run its action, show it the result, until it answers."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from ..common.text import as_on_screen, counted, fenced, one_line, paragraphs, shorten
from ..errors import ModelError
from ..events import ActionFinished, ActionStarted, ExecutionResult, Failure, Notice, OutputChunk, Remark, Replied, Step
from ..models.base import TOOL_NAME
from ..models.conversation import History
from ..models.images import load_images
from ..models.model_client import Reply
from ..prompts import prompt as template
from ..sandbox.capture import SHOWN_CHARACTERS
from ..sandbox.replies import INTERRUPTED_ACTION
from .answers import AnswerFormat
from .compaction import ask_within_window
from .context import RunContext
from .describing import findings_text
from .limits import why_stuck
from .operations import Operation
from .prompt import Prompt, put_prompt
from .results import StepLoopResult

MAX_UNUSABLE_REPLIES = 3
MAX_WITHDRAWN_REPLIES = 5


async def run_steps(
    ctx: RunContext, prompt: Prompt, earlier_history: History, answers: AnswerFormat, taken: Sequence[Step] = ()
) -> StepLoopResult:
    """Run one attempt, whose prompt is already in the conversation, as are any steps that it has `taken`."""
    steps = list(taken)
    proposed, unusable = len(steps), 0
    while True:
        reply = await _next_reply(ctx, prompt, earlier_history, steps)
        if reply is None:
            failure = steps[-1].result.failure if steps else None
            error = f" The last error was {one_line(failure.summary)}" if failure else ""
            reason = f"{MAX_WITHDRAWN_REPLIES} replies were withdrawn.{error}"
            return StepLoopResult("stuck", tuple(steps), reason=reason)
        ctx.conversation.add_reply(reply.message)

        if objection := _why_unusable(reply, answers):
            unusable += 1
            ctx.conversation.tell(objection)
            ctx.emit(Notice(f"Told the model: {objection}"))
            if unusable == MAX_UNUSABLE_REPLIES:
                return _give_up(ctx, reply, objection, tuple(steps))
            continue
        unusable = 0

        if not reply.message.actions and ctx.inbox.has_news:
            continue  # The user has said more since this answer was asked for.
        if not reply.message.actions:
            return StepLoopResult("answered", tuple(steps), reply.message.text, answers.read(reply.message.text))
        if proposed >= ctx.limits.max_steps:
            reason = f"There was no answer after {counted(proposed, 'step')}."
            ctx.conversation.tell(f"Not run. {reason}")
            return StepLoopResult("out_of_steps", tuple(steps), reason=reason)

        proposed += 1
        if step := await take_step(ctx, reply, prompt.attempt):
            steps.append(step)
        if stuck := why_stuck(steps):
            return StepLoopResult("stuck", tuple(steps), reason=stuck)


async def _next_reply(ctx: RunContext, prompt: Prompt, earlier_history: History, steps: list[Step]) -> Reply | None:
    """Ask the model until a reply comes that no hook withdraws. None if there are too many that one does."""
    for _ in range(MAX_WITHDRAWN_REPLIES):
        ctx.inbox.deliver(ctx.conversation)
        reply = await ask_within_window(ctx)
        withdrawal = await ctx.hooks.after_reply(ctx, reply, tuple(steps))
        if withdrawal and withdrawal.restart:
            ctx.conversation.history = earlier_history
            await put_prompt(ctx, prompt)
        elif withdrawal and withdrawal.advice:
            ctx.conversation.append(withdrawal.advice)
        ctx.emit(Replied(reply.message.text, withdrawn=withdrawal is not None))
        if withdrawal is None:
            return reply
    return None


async def take_step(ctx: RunContext, reply: Reply, attempt: int) -> Step | None:
    """Run the reply's action, and tell the model what came of it. There is no step if a hook vetoes it."""
    conversation, warnings = ctx.conversation, list[str]()
    if ctx.hooks.any_overrides("before_action"):  # Whoever decides should first know what cannot be undone.
        async with ctx.checkpointer.acting():  # This waits for the checkpoint, which finds that out.
            warnings += _announce_missing_checkpoints(ctx)
    decision = await ctx.hooks.before_action(ctx, reply.code)
    if not decision.run:
        conversation.tell(f"Not run: the user rejected this action. {decision.reason}".strip())
        ctx.emit(Notice("The action was rejected."))
        return None

    async with ctx.checkpointer.acting():  # What happens to files in here can be undone.
        warnings += _announce_missing_checkpoints(ctx)
        code = reply.code if decision.code is None else decision.code
        async with ctx.hooks.around(ctx, Operation("action", TOOL_NAME, ctx.mask(code))) as operation:
            step = await _execute(ctx, code, attempt)
            operation.result = step.result

    if warnings:
        conversation.append(f"[{' '.join(warnings)}]")
    if decision.code not in (None, reply.code):
        conversation.append(f"[The user edited the code. This is what ran:]\n{fenced(step.code)}")
    if reply.dropped_more:
        conversation.append("[Only the first code block was run.]")
        ctx.emit(Notice("Only the first code block of the reply was run."))
    if step.result.images and ctx.model.info.vision:
        conversation.append("", await asyncio.to_thread(load_images, step.result.images))
    notes, failure = await ctx.hooks.after_step(ctx, step), step.result.failure
    if notes or failure:  # Findings are surer than any note, so they come last.
        advice = paragraphs(findings_text(failure.findings), template("after_failure")) if failure else ""
        conversation.append(advice, notes=notes)
    conversation.close_actions("Not run: only the first call of a reply is run.")
    return step


async def _execute(ctx: RunContext, code: str, attempt: int) -> Step:
    """Run code in the kernel. It becomes a step even if the turn is interrupted."""
    printed: list[str] = []
    interrupted: list[ExecutionResult] = []

    def on_output(text: str) -> None:
        printed.append(text)
        ctx.emit(OutputChunk(text))

    def on_remarks(text: str) -> None:
        ctx.emit(OutputChunk(text, is_remarks=True))

    ctx.emit(ActionStarted(ctx.mask(code)))
    try:
        result = await ctx.sandbox.run_action(
            code, ctx.limits.step_timeout, on_output, on_remarks, ctx.on_timeout, on_interrupt=interrupted.append
        )
    except asyncio.CancelledError:
        await _make_step(ctx, attempt, code, interrupted[0] if interrupted else _from_output(printed))
        raise
    return await _make_step(ctx, attempt, code, result)


def _from_output(printed: list[str]) -> ExecutionResult:
    """The result of an action that was interrupted while the sandbox was replacing its kernel, or was closing."""
    so_far = shorten(as_on_screen("".join(printed)), SHOWN_CHARACTERS).rstrip("\n")
    remark = Remark("interrupted", f"[{INTERRUPTED_ACTION}.]")
    text = "\n".join(filter(None, [so_far, remark.text]))
    return ExecutionResult(text, "error", failure=Failure(INTERRUPTED_ACTION), remarks=(remark,))


async def _make_step(ctx: RunContext, attempt: int, code: str, result: ExecutionResult) -> Step:
    """The step is recorded even if a hook raises."""
    try:
        result = await ctx.hooks.after_action(ctx, result)
    except BaseException:  # The hook may have been about to hide something, so the model gets no output.
        _record(ctx, attempt, code, replace(result, text="[The action ran, but its output was not kept.]", remarks=()))
        raise
    return _record(ctx, attempt, code, result)


def _record(ctx: RunContext, attempt: int, code: str, result: ExecutionResult) -> Step:
    step = Step(attempt, ctx.mask(code), result)
    ctx.conversation.add_result(result.text or "(No output. Print what you need to see.)")
    ctx.emit(ActionFinished(step))
    return step


def _announce_missing_checkpoints(ctx: RunContext) -> list[str]:
    warnings = ctx.checkpointer.new_warnings()
    for warning in warnings:
        ctx.emit(Notice(warning))
    return warnings


def _why_unusable(reply: Reply, answers: AnswerFormat) -> str | None:
    """What to tell the model, if its reply is neither an action nor an answer."""
    message = reply.message
    if reply.cut:
        return "Your reply was cut off by the token limit, so nothing was run. Write a shorter one."
    if reply.broken:
        return "Your code block was not closed and is incomplete, so it was not run."
    if message.actions:
        return None if message.actions[0].code else "Not run: call run_python with `code`, a string."
    if not message.text:
        return "Your reply was empty. Run code, or give your answer."
    return answers.objection(message.text)


def _give_up(ctx: RunContext, reply: Reply, objection: str, steps: tuple[Step, ...]) -> StepLoopResult:
    count = MAX_UNUSABLE_REPLIES
    if reply.cut:
        reason = f"{count} replies in a row were cut off by the token limit. Raise --max-tokens."
        return StepLoopResult("out_of_steps", steps, reason=reason)
    if not (reply.broken or reply.message.actions or reply.message.text):
        raise ModelError(f"{ctx.model.info.name} sent {count} empty replies in a row. Try again, or use another model.")
    return StepLoopResult("stuck", steps, reason=f"{count} replies in a row were unusable. {objection}")
