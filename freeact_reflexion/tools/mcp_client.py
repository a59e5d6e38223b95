"""Turns the tools of MCP servers into host tools. All use of the `mcp` package is in this file."""

import asyncio
import contextlib
import inspect
import keyword
import re
import tempfile
from collections.abc import AsyncIterator
from typing import IO, Any

import httpx
from mcp import ClientSession, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from ..common.text import one_line
from ..errors import InputError
from ..sandbox.host_tools import HostTool
from .mcp_config import Server

START_SECONDS = 60
_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict, "null": None}


@contextlib.asynccontextmanager
async def connected(server: Server) -> AsyncIterator[list[HostTool]]:
    """The client lives in a task of its own, since its failures cancel the task that holds it."""
    ready: asyncio.Future[list[HostTool]] = asyncio.get_running_loop().create_future()
    leave = asyncio.Event()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        task = asyncio.create_task(_hold(server, log, ready, leave))
        try:
            waits: list[asyncio.Future[Any]] = [ready, task]
            await asyncio.wait(waits, timeout=START_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if not ready.done():
                log.seek(0)
                said = log.read(2**16).strip().rpartition("\n")[2]
                cause = said or (_cause(task.exception()) if task.done() else f"no answer in {START_SECONDS} s")
                raise InputError(f"The MCP server {server.name} did not start: {one_line(cause)}")
            yield ready.result()
        finally:
            leave.set() if ready.done() else task.cancel()
            await asyncio.gather(task, return_exceptions=True)


async def _hold(server: Server, log: IO[str], ready: asyncio.Future[list[HostTool]], leave: asyncio.Event) -> None:
    async with contextlib.AsyncExitStack() as exits:
        transport: Any
        if server.command:
            start = StdioServerParameters(command=server.command, args=server.args, env=server.env, cwd=server.cwd)
            transport = stdio_client(start, errlog=log)  # type: ignore[arg-type]
        elif server.type == "sse":
            transport = sse_client(server.url, headers=server.headers)
        else:
            http = httpx.AsyncClient(headers=server.headers, timeout=httpx.Timeout(30, read=600), follow_redirects=True)
            transport = streamable_http_client(server.url, http_client=await exits.enter_async_context(http))
        reader, writer, *_ = await exits.enter_async_context(transport)
        session = await exits.enter_async_context(ClientSession(reader, writer))
        await session.initialize()
        page = await session.list_tools()
        tools = list(page.tools)
        while page.nextCursor:
            page = await session.list_tools(params=types.PaginatedRequestParams(cursor=page.nextCursor))
            tools += page.tools
        ready.set_result([_as_host_tool(server.name, session, tool) for tool in tools])
        await leave.wait()


def _as_host_tool(server: str, session: ClientSession, tool: types.Tool) -> HostTool:
    properties: dict[str, Any] = tool.inputSchema.get("properties") or {}
    required = tool.inputSchema.get("required") or []
    keys = {_identifier(key): key for key in sorted(properties, key=lambda key: key not in required)}
    parameters = [_parameter(name, properties[key], key in required) for name, key in keys.items()]
    signature = inspect.Signature(parameters)

    async def call(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        arguments = {keys[name]: value for name, value in given.items() if value is not None or keys[name] in required}
        result = await session.call_tool(tool.name, arguments)
        text = "\n".join(getattr(part, "text", f"[{part.type}]") for part in result.content)
        if result.isError:
            raise RuntimeError(text)
        value = result.structuredContent
        return text if value is None else value["result"] if list(value) == ["result"] else value

    remarks = [f"{name}: {_remark(properties[key])}" for name, key in keys.items() if _remark(properties[key])]
    call.__name__ = _identifier(f"{server}_{tool.name}")
    call.__doc__ = "\n".join([(tool.description or tool.name).strip(), *remarks])
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    vars(call)["__signature__"] = signature
    return HostTool(call, "search")


def _parameter(name: str, schema: Any, required: bool) -> inspect.Parameter:
    schema = schema if isinstance(schema, dict) else {}
    kind: Any = _TYPES.get(str(schema.get("type"))) or Any
    default = inspect.Parameter.empty if required else schema.get("default")
    annotation = kind | None if default is None and kind is not Any else kind
    return inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=annotation)


def _remark(schema: Any) -> str:
    if not isinstance(schema, dict):
        return ""
    return f"{schema.get('description', '')} {'One of ' + repr(schema['enum']) if 'enum' in schema else ''}".strip()


def _identifier(text: str) -> str:
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    return f"{name}_" if keyword.iskeyword(name) else name if name.isidentifier() else f"n{name}"


def _cause(error: BaseException | None) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
