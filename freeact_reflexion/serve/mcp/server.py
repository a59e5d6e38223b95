"""The MCP server: it answers at once, runs tool calls one after another, and interrupts those that are cancelled."""

import asyncio
import contextlib
import itertools
import traceback
from argparse import Namespace
from dataclasses import replace
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from mcp.server.lowlevel import Server
from mcp.types import CallToolResult, Tool

from ...errors import FreeactError
from .results import ToolResult
from .stdio import protocol_streams
from .tools import TOOLS, checked_arguments, instructions

if TYPE_CHECKING:
    from .session import ClientSession

NAME = "freeact-reflexion"
PROGRESS_SECONDS = 2


async def serve(settings: Namespace) -> None:
    """Return once the client has left and the sandbox has ended."""
    server: Server[Any, Any] = Server(NAME, version(NAME), instructions(settings))
    calls = CallQueue(settings)

    @server.list_tools()  # type: ignore[no-untyped-call, untyped-decorator]
    async def list_tools() -> list[Tool]:
        return TOOLS

    @server.call_tool(validate_input=False)  # type: ignore[untyped-decorator]
    async def call_tool(name: str, arguments: dict[str, Any]) -> CallToolResult:
        request, call = server.request_context, calls.start(name, arguments)
        token = request.meta.progressToken if request.meta else None
        try:
            for count in itertools.count(1):
                if (await asyncio.wait([call], timeout=PROGRESS_SECONDS))[0]:
                    break
                if token is not None:  # Many hosts wait longer for a call that shows signs of life.
                    await request.session.send_progress_notification(token, count, message=calls.activity(call))
            return call.result().encoded()
        finally:
            # The library repeats its cancellation at every await, which would cut the clean-up short.
            # So the call is a task of its own, which is cancelled once and holds up the queue until it has ended.
            call.cancel()

    try:
        async with protocol_streams() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    finally:
        await calls.close()


class CallQueue:
    """Runs calls in the order in which they came. The session is made by the first, so that the start is quick."""

    def __init__(self, settings: Namespace) -> None:
        self._settings = settings
        self._session: ClientSession | None = None
        self._lock = asyncio.Lock()
        self._calls: set[asyncio.Task[ToolResult]] = set()
        self._running: asyncio.Task[Any] | None = None

    def start(self, name: str, arguments: dict[str, Any]) -> asyncio.Task[ToolResult]:
        call = asyncio.create_task(self._call(name, arguments))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        return call

    def activity(self, call: asyncio.Task[ToolResult]) -> str:
        """A line on what the call is doing now."""
        if call is not self._running or not self._session:
            return "Waiting for an earlier call"
        return self._session.activity

    async def close(self) -> None:
        for call in self._calls:
            if not call.cancelling():
                call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        if self._session:
            await self._session.close()

    async def _call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        from .session import ClientSession

        async with self._lock:
            self._running = asyncio.current_task()
            session = self._session = self._session or ClientSession(self._settings)
            try:
                checked = checked_arguments(name, arguments)
                result: ToolResult = await getattr(session, name)(**checked)
            except FreeactError as error:
                result = ToolResult(session.mask(str(error)), is_error=True)
            except Exception as error:
                if self._settings.debug:
                    with contextlib.suppress(OSError):
                        traceback.print_exc()
                text = f"Unexpected {type(error).__name__}: {error}. The server's flag --debug shows where."
                result = ToolResult(session.mask(text), is_error=True)
            return replace(result, notices=(*result.notices, *session.take_notices()))
