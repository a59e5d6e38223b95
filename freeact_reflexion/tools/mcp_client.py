"""A connection to one MCP server. All use of the `mcp` package is in this file, which hands on plain JSON."""

import asyncio
import contextlib
import logging
import re
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

import anyio
import httpx
from mcp import ClientSession, McpError, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import AnyUrl, BaseModel

from ..common.addresses import is_local
from .mcp_config import Server
from .mcp_results import Json

T = TypeVar("T")

MAX_PAGES = 1_000
# An SSE stream is silent between calls, and losing it would end the session.
SSE_IDLE_SECONDS = 30 * 24 * 3600
_LOG_TAIL = 2**16
# How the package reports a 404.
_NOT_FOUND = "Session terminated"

# Without a handler, the package prints a traceback for each stray line of a server's.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class Connection:
    """It starts at once, and lives in a task of its own, since the package's failures cancel the task that holds it.

    `settled` is set when the server `has_started` or has failed to.
    """

    def __init__(self, server: Server) -> None:
        self.server = server
        self.tools: list[Json] = []
        self.has_resources = self.has_started = False
        self.settled = asyncio.Event()
        self._session: ClientSession
        self._error: BaseException | None = None
        self._leave = asyncio.Event()
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._task = asyncio.create_task(self._hold())

    async def close(self) -> None:
        if not self.has_started and not self._leave.is_set():
            self._task.cancel()
        self._leave.set()
        await asyncio.wait([self._task])
        self._log.close()

    def failure(self) -> str:
        """Why it has stopped or has not started, as far as is known."""
        return ". ".join(filter(None, [_explained(self._error) if self._error else "", self._last_words()]))

    async def call_tool(self, name: str, arguments: Json) -> Json:
        result = await self._ask(self._session.call_tool(name, arguments))
        return {**_as_json(result), "structuredContent": result.structuredContent}

    async def read_resource(self, uri: str) -> list[Json]:
        return list(map(_as_json, (await self._ask(self._session.read_resource(AnyUrl(uri)))).contents))

    async def list_resources(self) -> list[Json]:
        return await self._ask(_all_pages(self._session.list_resources, "resources"))

    async def _ask(self, request: Coroutine[Any, Any, T]) -> T:
        """The package would wait for ever for the answer of a connection that has broken."""
        answer = asyncio.create_task(request)
        try:
            await asyncio.wait([answer, self._task], return_when=asyncio.FIRST_COMPLETED)
            if answer.done() and not _is_hang_up(answer.exception()):
                return answer.result()
        finally:
            answer.cancel()
        raise ConnectionError(f"The MCP server {self.server.name} has stopped. {self.failure()}".strip())

    async def _hold(self) -> None:
        try:
            if self.server.command:
                await self._serve(self._standard_input())
            elif self.server.type == "sse":
                await self._serve(self._sse())
            else:
                await self._serve_either_http()
        except Exception as error:
            self._error = _first(error)
        finally:
            self.settled.set()

    async def _serve_either_http(self) -> None:
        """As the protocol advises: a server that turns down the first POST may speak the older SSE."""
        try:
            await self._serve(self._streamable_http())
        except Exception as error:
            if self.has_started or _status(_first(error)) not in (400, 404, 405, 406, 415):
                raise
            try:
                await self._serve(self._sse())
            except Exception as second:
                raise second if self.has_started or _status(_first(second)) in (401, 403) else error from None

    async def _serve(self, transport: contextlib.AbstractAsyncContextManager[Any]) -> None:
        async with transport as (reader, writer, *_), ClientSession(reader, writer) as self._session:
            offers = (await self._session.initialize()).capabilities
            self.has_resources = offers.resources is not None
            try:
                self.tools = await _all_pages(self._session.list_tools, "tools")
            except McpError as error:  # Some have tools and do not say so, hence the question to all.
                if offers.tools is not None and error.error.code != types.METHOD_NOT_FOUND:
                    raise
            self.has_started = True
            self.settled.set()
            await self._leave.wait()

    def _standard_input(self) -> contextlib.AbstractAsyncContextManager[Any]:
        server = self.server
        start = StdioServerParameters(
            command=server.command, args=server.args, env=server.env, cwd=server.cwd, encoding_error_handler="replace"
        )
        return stdio_client(start, errlog=self._log)  # type: ignore[arg-type]

    def _sse(self) -> contextlib.AbstractAsyncContextManager[Any]:
        url, headers = self.server.url, self.server.headers
        client = partial(httpx.AsyncClient, trust_env=not is_local(url))
        return sse_client(url, headers, timeout=30, sse_read_timeout=SSE_IDLE_SECONDS, httpx_client_factory=client)

    @contextlib.asynccontextmanager
    async def _streamable_http(self) -> AsyncIterator[Any]:
        timeout, proxied = httpx.Timeout(30, read=600), not is_local(self.server.url)
        async with (
            httpx.AsyncClient(
                headers=self.server.headers, timeout=timeout, follow_redirects=True, trust_env=proxied
            ) as http,
            streamable_http_client(self.server.url, http_client=http) as streams,
        ):
            yield streams

    def _last_words(self) -> str:
        """The last line of its standard error that names an error, or else the very last. Node ends on its version."""
        self._log.seek(max(0, self._log.seek(0, 2) - _LOG_TAIL))
        lines = [line.strip() for line in self._log.read().decode(errors="replace").splitlines() if line.strip()]
        errors = [line for line in lines if re.match(r"(?i)[\w.]*(error|exception)\b.*:", line)]
        return f"It said: {(errors or lines)[-1]}" if lines else ""


async def _all_pages(ask: Callable[..., Awaitable[Any]], key: str) -> list[Json]:
    items: list[Json] = []
    params = None
    for _ in range(MAX_PAGES):
        page = await ask(params=params)
        items += map(_as_json, getattr(page, key))
        if not page.nextCursor:
            return items
        params = types.PaginatedRequestParams(cursor=page.nextCursor)
    raise RuntimeError(f"its list of {key} has over {MAX_PAGES:,} pages")


def _as_json(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def _first(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _status(error: BaseException) -> int | None:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code
    return 404 if isinstance(error, McpError) and error.error.message == _NOT_FOUND else None


def _is_hang_up(error: BaseException | None) -> bool:
    if isinstance(error, McpError):
        return error.error.message in ("Connection closed", _NOT_FOUND)
    return isinstance(error, anyio.ClosedResourceError | anyio.BrokenResourceError)


def _explained(error: BaseException) -> str:
    """Without the URL, which may hold a key."""
    if status := _status(error):
        advice = '. Give it a valid token in "headers"; signing in with OAuth is not supported'
        return f"it answered HTTP {status} {httpx.codes.get_reason_phrase(status)}{advice * (status in (401, 403))}"
    if isinstance(error, httpx.TransportError):
        return f"it cannot be reached ({str(error) or type(error).__name__})"
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {error.filename}"
    return "it closed the connection" if _is_hang_up(error) else str(error) or type(error).__name__
