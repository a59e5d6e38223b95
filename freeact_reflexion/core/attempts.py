"""The attempt loop: run the steps, verify, go back to the checkpoint, and try again."""

import asyncio
import itertools
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import Protocol

from ..checkpoints.checkpointer import Checkpoint
from ..common.cancelling import uninterrupted
from ..common.notes import Note
from ..errors import InputError, ModelError
from ..events import AttemptFinished, AttemptStarted, Notice, Step, TurnStatus, Verdict
from ..models.base import Model
from ..models.model_client import BudgetExceededError
from .context import RunContext
from .continuation import Continuation
from .prompt import Instructions, build_prompt, put_prompt
from .results import AttemptResult
from .steps import run_steps, take_step

_RANK = {"failed": 0, "unverified": 1, "verified": 2}


class Verification(Protocol):
    """How one turn's attempts are judged and reset. `StrategyRunner` does that with a strategy and its checks."""

    attempts: int
    next_model: Model | None

    @property
    def runs_every_attempt(self) -> bool: ...

    @property
    def notes(self) -> tuple[Note, ...]:
        """What the model should know of the checks, once they are `prepared`."""

    def prepared(self, ctx: RunContext) -> AbstractAsyncContextManager[None]:
        """Entered before the first attempt, and left after the last."""

    async def verify(self, result: AttemptResult) -> Verdict:
        """Judge an attempt that gave an answer."""

    async def require_checks(self, result: AttemptResult) -> None:
        """For an attempt that fails without its checks: raise if they cannot run, since no other could pass."""

    async def reset(self, result: AttemptResult) -> str:
        """Undo an attempt, and return what the next one is told about it."""


@dataclass(frozen=True)
class RankedAttempt:
    """An attempt that the turn could end with. `saved` leads back to it, once a later one has begun.

    `messages_read` counts what the model had read of the user's steering.
    """

    result: AttemptResult
    status: TurnStatus
    reason: str = ""
    saved: Checkpoint | None = None
    messages_read: int = 0


def rank(verdict: Verdict, answer: str) -> tuple[int, bool, float]:
    """The attempt that ranks highest is the one that is kept."""
    return _RANK[verdict.outcome], bool(answer), verdict.score or 0.0


async def run_attempts(
    ctx: RunContext, instructions: Instructions, verification: Verification, continuation: Continuation | None = None
) -> RankedAttempt:
    """Return the best attempt, whose files, variables and conversation are left in place."""
    best: RankedAttempt | None = None
    retry_message = ""
    try:
        for number in itertools.count(continuation.attempt if continuation else 1):
            ctx = replace(ctx, model=verification.next_model or ctx.model)
            last = await _run_attempt(ctx, instructions, verification, number, retry_message, continuation)
            best, continuation = await _better(ctx, best, last), None

            goes_on = last.result.verdict.outcome == "failed" or verification.runs_every_attempt
            if number >= verification.attempts or not goes_on or not await _may_reset(ctx):
                break
            ctx.budget.check()
            if best is last:
                best = replace(last, saved=ctx.checkpointer.start_checkpoint(f"the end of attempt {number}", ctx.start))
            retry_message = await verification.reset(last.result)
    except BudgetExceededError as error:
        if best is None:
            raise
        if best.status == "failed":
            best = replace(best, status="limit", reason=str(error))
    except ModelError as error:  # A provider's fault must not cost the user an attempt that passed.
        if best is None or best.status == "failed":
            raise
        ctx.emit(Notice(f"There is no further attempt. {error}"))
    assert best
    ctx.inbox.close()
    if best.saved:
        await uninterrupted(_return_to(ctx, best.saved, best.result.number))
        ctx.inbox.delivered = best.messages_read
    return best


async def _run_attempt(
    ctx: RunContext,
    instructions: Instructions,
    verification: Verification,
    number: int,
    retry_message: str,
    continuation: Continuation | None,
) -> RankedAttempt:
    prompt = build_prompt(ctx, instructions, number, retry_message)
    prompt = replace(prompt, notes=(*prompt.notes, *verification.notes))
    earlier_history = await put_prompt(ctx, prompt)  # This calls the `before_attempt` hooks.
    if continuation:
        earlier_history, steps = ctx.start.history, await _continue(ctx, continuation)
    else:
        steps = ()
        ctx.emit(AttemptStarted(number, verification.attempts))

    while True:
        ending = await run_steps(ctx, prompt, earlier_history, instructions.answers, steps)
        steps = ending.steps
        # It has failed, unless it gave an answer and the verifier says otherwise.
        result = AttemptResult(number, ending.answer, steps, Verdict("failed", ending.reason), ending.value)
        if ending.kind == "answered":
            result = replace(result, verdict=await verification.verify(result))
        else:
            await verification.require_checks(result)
        if result.verdict.outcome == "failed" or not ctx.inbox.has_news:  # The user may have spoken during the check.
            break
    verdict = result.verdict
    ctx.emit(AttemptFinished(number, verdict, result.answer))
    result = await ctx.hooks.after_attempt(ctx, result)

    hit_the_limit = ending.kind == "out_of_steps" and verification.attempts == 1
    reason = verdict.evidence if verdict.outcome == "failed" else ""
    return RankedAttempt(result, "limit" if hit_the_limit else verdict.outcome, reason, None, ctx.inbox.delivered)


async def _continue(ctx: RunContext, continuation: Continuation) -> tuple[Step, ...]:
    """Go back to where the attempt stopped, and take the step that waited. Return the attempt's steps so far."""
    ctx.conversation.history, ctx.inbox.delivered = continuation.history, continuation.delivered
    for event in continuation.closing:
        ctx.emit(event)
    step = await take_step(ctx, continuation.reply, continuation.attempt) if continuation.reply else None
    if continuation.remark and continuation.reply:
        ctx.conversation.append(continuation.remark)
    elif continuation.remark:
        ctx.conversation.tell(continuation.remark)
    return (*continuation.steps, step) if step else continuation.steps


async def _better(ctx: RunContext, best: RankedAttempt | None, last: RankedAttempt) -> RankedAttempt:
    """Of two equals the later wins, since it is already in place. So does one that has read more of the user's."""
    is_current = best is not None and best.messages_read == last.messages_read
    if (
        best
        and is_current
        and rank(best.result.verdict, best.result.answer) > rank(last.result.verdict, last.result.answer)
    ):
        return best
    if best and best.saved:
        await ctx.checkpointer.release(best.saved)
    return last


async def _may_reset(ctx: RunContext) -> bool:
    """Not if another session is working in the same folder."""
    try:
        await asyncio.to_thread(ctx.checkpointer.require_alone)
    except InputError as error:
        ctx.emit(Notice(f"There is no further attempt. {error}"))
        return False
    return True


async def _return_to(ctx: RunContext, saved: Checkpoint, number: int) -> None:
    await asyncio.to_thread(ctx.checkpointer.require_alone)
    ctx.emit(replace(await ctx.checkpointer.restore(saved, "best"), attempt=number))
