"""Ends an action that has run out of time or was cancelled, so that the next finds the kernel idle."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Any

from ..common.cancelling import uninterrupted
from .kernel_client import SandboxClient
from .protocol import OnTimeout
from .transport import Json

INTERRUPTS = 4
INTERRUPT_SECONDS = 0.5
KILL_SECONDS = 3


async def within_timeout(
    client: SandboxClient, run: Awaitable[Json], timeout: float | None, on_timeout: OnTimeout = None
) -> tuple[Json, float | None]:
    """Return the reply and, if it did not come in time, after how many seconds the code was stopped.

    Waiting for the user or for a model does not count.
    """
    running, exceeded = asyncio.ensure_future(run), None
    try:
        left = timeout
        while True:
            waited = client.gate.seconds_waited
            await asyncio.wait([running], timeout=left)
            left = client.gate.seconds_waited - waited
            if running.done() or not left:
                break
        if timeout and not running.done():
            exceeded = await _ask_to_go_on(client, running, timeout, on_timeout) if on_timeout else timeout
    finally:
        if not running.done():
            await uninterrupted(_stop(client, running))
    return running.result(), exceeded


async def _ask_to_go_on(
    client: SandboxClient, running: asyncio.Future[Json], timeout: float, on_timeout: Callable[[float], Awaitable[bool]]
) -> float | None:
    """The action runs on meanwhile, and its end withdraws the question. After a no, return how long it has run."""

    async def ask() -> bool:
        async with client.gate.waiting_for_user():
            return await on_timeout(timeout)

    asking, since = asyncio.create_task(ask()), time.monotonic()
    try:
        either: list[asyncio.Future[Any]] = [running, asking]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    finally:
        asking.cancel()
        await asyncio.wait([asking])
    if not running.done() and not asking.result():
        return timeout + round(time.monotonic() - since)
    await asyncio.wait([running])
    return None


async def _stop(client: SandboxClient, running: asyncio.Future[Json]) -> None:
    """Interrupt, then kill the kernel, then drop the whole sandbox, until the action has ended."""
    # An interrupt that arrives before the action has begun is ignored, hence the repeats.
    for name, patience in [("SIGINT", INTERRUPT_SECONDS)] * INTERRUPTS + [("SIGKILL", KILL_SECONDS)]:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await client.signal(name)
                client.cancel_tool_calls()
                await asyncio.wait([running])
                return
    await client.disconnect()
    await asyncio.wait([running])
