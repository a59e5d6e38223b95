"""Ends an action that has run out of time or was cancelled, so that the next finds the kernel idle."""

import asyncio
import contextlib
from collections.abc import Coroutine
from typing import Any

from ..common.cancelling import uninterrupted
from .kernel_client import SandboxClient
from .transport import Json

INTERRUPTS = 4
INTERRUPT_SECONDS = 0.5
KILL_SECONDS = 3


async def within_timeout(
    client: SandboxClient, run: Coroutine[Any, Any, Json], timeout: float | None
) -> tuple[Json, bool]:
    """Return the reply, and whether it came in time. Waiting for the user's approval does not count."""
    running = asyncio.create_task(run)
    try:
        while True:
            waited = client.gate.seconds_waited
            in_time, _ = await asyncio.wait([running], timeout=timeout)
            timeout = client.gate.seconds_waited - waited
            if in_time or not timeout:
                break
    finally:
        if not running.done():
            await uninterrupted(_stop(client, running))
    return running.result(), bool(in_time)


async def _stop(client: SandboxClient, running: asyncio.Task[Json]) -> None:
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
