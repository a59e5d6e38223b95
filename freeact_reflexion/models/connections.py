"""Lets a task that makes one call after another keep its connection, and so spare a handshake for each."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass
class _Kept:
    """A task or a thread that is started meanwhile inherits this, and may outlive it or have another loop."""

    loop: asyncio.AbstractEventLoop | None
    clients: dict[str | None, Any] = field(default_factory=dict)


_kept: ContextVar[_Kept | None] = ContextVar("kept_clients", default=None)


def kept_clients() -> dict[str | None, Any] | None:
    """The task's HTTP clients by their server, if it keeps them. `wire/http_client.py` fills this."""
    kept = _kept.get()
    return kept.clients if kept and kept.loop is asyncio.get_running_loop() else None


@contextlib.asynccontextmanager
async def keeping_connections() -> AsyncIterator[None]:
    token = _kept.set(kept := _Kept(asyncio.get_running_loop()))
    try:
        yield
    finally:
        _kept.reset(token)
        kept.loop = None
        for client in kept.clients.values():
            await client.close_at_last()
