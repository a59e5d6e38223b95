"""One turn, from its task to its response; and the user's later verdict on it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..checkpoints.history import work_paths
from ..common.text import some_of
from ..events import (
    AWAITING_APPROVAL,
    INTERRUPTED,
    ApprovalClosed,
    ApprovalRequested,
    FilesChanged,
    Notice,
    Response,
    Steered,
    TurnFinished,
    TurnJudged,
)
from ..models.base import Image
from ..models.images import load_images
from ..models.model_client import BudgetExceededError
from ..storage.start_up import start_up_modules
from .attempts import Verification, run_attempts
from .context import RunContext
from .continuation import Continuation
from .operations import Operation
from .prompt import Instructions
from .response import with_totals
from .results import AttemptResult
from .tool_calls import serving_tool_calls


async def run_turn(
    ctx: RunContext, instructions: Instructions, verification: Verification, continuation: Continuation | None = None
) -> None:
    """Run a turn whose checkpoint has been started. Whatever happens, its last event is `TurnFinished`."""
    response = Response("", "error", INTERRUPTED)
    modules_before = start_up_modules(ctx.checkpointer.files.folder.root)
    ctx.inbox.open(lambda text: ctx.emit(Steered(ctx.mask(text))))
    try:
        async with ctx.hooks.around(ctx, Operation("turn", ctx.model.info.name, ctx.task)) as operation:
            try:
                instructions = replace(instructions, images=await _load_images(ctx, instructions.image_files))
                async with serving_tool_calls(ctx), verification.prepared(ctx):
                    best = await run_attempts(ctx, instructions, verification, continuation)
                result = best.result
                response = Response(result.answer, best.status, best.reason, result.value, result.verdict)
                await ctx.hooks.on_verdict(ctx, result)
            except BudgetExceededError as error:
                response = Response("", "limit", str(error))
            operation.result = replace(response, usage=ctx.usage)
    except Exception as error:
        response = replace(response, status="error", reason=ctx.mask(str(error)))
        raise
    finally:
        _warn_of_start_up_modules(ctx, modules_before)
        _finish(ctx, response)


async def revise_verdict(ctx: RunContext, result: AttemptResult) -> None:
    """Replace a finished turn's verdict by the user's. The hooks hear of it as they do of a check's."""
    ctx.emit(TurnJudged(result.verdict))
    if result.verdict.outcome == "failed":
        ctx.conversation.tell(f"That was wrong. {result.verdict.evidence}".strip())
    await ctx.hooks.on_verdict(ctx, replace(result, is_revision=True))


async def _load_images(ctx: RunContext, files: Sequence[Path]) -> tuple[Image, ...]:
    images = await asyncio.to_thread(load_images, files) if files else ()
    if len(images) < len(files) or (images and not ctx.model.info.vision):
        ctx.emit(Notice("The model is not shown every image: it cannot see, or they are unreadable or over four."))
    return images


def _warn_of_start_up_modules(ctx: RunContext, before: dict[str, object]) -> None:
    now = start_up_modules(ctx.checkpointer.files.folder.root)
    if names := [name for name, stamps in now.items() if before.get(name) != stamps]:
        ctx.emit(
            Notice(
                f"This turn left {some_of(names)} in the working folder. Any `python -m` command that you start "
                "there would run it, outside the sandbox. Read it or remove it first."
            )
        )


def _awaits_approval(ctx: RunContext) -> bool:
    closed = {event.id for event in ctx.events if isinstance(event, ApprovalClosed)}
    return any(isinstance(event, ApprovalRequested) and event.id not in closed for event in ctx.events)


def _finish(ctx: RunContext, response: Response) -> None:
    files = ctx.checkpointer.files
    ctx.inbox.close()
    if _awaits_approval(ctx):
        response = replace(response, reason=AWAITING_APPROVAL)
    if response.status in ("error", "limit"):
        ctx.conversation.tell(f"[The turn was stopped. {response.reason}]")
    if ctx.inbox.has_news:
        ctx.inbox.deliver(ctx.conversation)
        ctx.emit(
            Notice("The turn ended before the model had read your last message. It will when the session goes on.")
        )
    if changed := work_paths(files.changes(ctx.start.files)):
        ctx.emit(FilesChanged(changed))
    if files.problem:
        ctx.emit(Notice(f"Changes to files are not tracked, and cannot be undone: {files.problem}."))
    if ctx.log.problem:
        ctx.emit(Notice(ctx.log.problem))
    ctx.emit(TurnFinished(with_totals(replace(response, session=ctx.session), ctx.events)))
