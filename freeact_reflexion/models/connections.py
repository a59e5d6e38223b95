"""Lets a task that makes one call after another keep its connection, and so spare a handshake for each."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any

# A task that is started meanwhile inherits this, and may outlive the clients. So the owner is named.
_kept: ContextVar[tuple[object, dict[str | None, Any]] | None] = ContextVar("kept_clients", default=None)


def kept_clients() -> dict[str | None, Any] | None:
    """The task's HTTP clients by their server, if it keeps them. `wire/http_client.py` fills this."""
    kept = _kept.get()
    return kept[1] if kept and kept[0] is asyncio.current_task() else None


@contextlib.asynccontextmanager
async def keeping_connections() -> AsyncIterator[None]:
    clients: dict[str | None, Any] = {}
    token = _kept.set((asyncio.current_task(), clients))
    try:
        yield
    finally:
        _kept.reset(token)
        for client in clients.values():
            await client.close_at_last()
