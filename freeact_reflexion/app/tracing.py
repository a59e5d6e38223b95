"""Traces the turns of a command that was given `--otel-endpoint`."""

import asyncio
import contextlib
import importlib
import sys
from collections.abc import AsyncIterator, Callable

from ..common.optional import require_opentelemetry
from ..core.hooks import Hooks
from ..events import Emit, Notice


@contextlib.asynccontextmanager
async def tracing(url: str, emit: Emit) -> AsyncIterator[Callable[[], list[Hooks]]]:
    """Yield a function that gives the agent's hooks. Call it late, when a dead collector has had time to show."""
    require_opentelemetry("sdk.trace", "exporter.otlp.proto.http")
    await asyncio.to_thread(importlib.import_module, "..telemetry.collector", __package__)  # Typing should not stall.
    from ..telemetry.collector import collector_at

    collector = collector_at(url)

    def hooks() -> list[Hooks]:
        if complaint := collector.new_complaint():
            emit(Notice(complaint))
        return [collector.hook]

    try:
        yield hooks
    finally:
        await collector.flush()
        if complaint := collector.new_complaint():  # No event may follow a turn's last.
            print(complaint, file=sys.stderr)
