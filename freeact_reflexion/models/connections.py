"""Lets a task that makes one call after another keep its connection, and so spare a handshake for each."""

import contextlib
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any

# The task's HTTP clients, by their server. `wire/http_client.py` fills it.
kept_clients: ContextVar[dict[str | None, Any] | None] = ContextVar("kept_clients", default=None)


@contextlib.asynccontextmanager
async def keeping_connections() -> AsyncIterator[None]:
    clients: dict[str | None, Any] = {}
    token = kept_clients.set(clients)
    try:
        yield
    finally:
        kept_clients.reset(token)
        for client in clients.values():
            await client.close_at_last()
