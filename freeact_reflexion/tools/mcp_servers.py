"""Starts all the MCP servers of a file side by side, and goes on with those that answer."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Sequence

from ..common.cancelling import uninterrupted
from ..common.text import as_on_screen, one_line, some_of
from ..errors import InputError
from ..events import Emit, Notice
from ..sandbox.host_tools import HostTool
from .mcp_client import Connection
from .mcp_config import Server
from .mcp_functions import host_tools

# `npx` and `uvx` first download the server.
START_SECONDS = 60
QUIET_SECONDS = 10


@contextlib.asynccontextmanager
async def started(
    servers: Sequence[Server], taken: Iterable[str], emit: Emit, mask: Callable[[str], str]
) -> AsyncIterator[tuple[list[HostTool], tuple[str, ...]]]:
    """Yield the servers' tools, under names that are not `taken`, and the names of the servers that failed.

    The user is told why each failed. If all did, that is an error.
    """
    connections = [Connection(server) for server in servers if not server.problem]
    stopping: list[asyncio.Task[None]] = []
    try:
        if late := await _unsettled_after(min(QUIET_SECONDS, START_SECONDS), connections):
            emit(Notice(f"Waiting up to {START_SECONDS} s for these MCP servers to start: {some_of(late)}."))
            await _unsettled_after(START_SECONDS - QUIET_SECONDS, connections)
        running = [connection for connection in connections if connection.has_started]
        failures = {server.name: server.problem for server in servers if server.problem}
        for connection in connections:
            if connection not in running:
                failures[connection.server.name] = _did_not_start(connection, mask)
                stopping.append(asyncio.create_task(connection.close()))
        if not running:
            raise InputError("\n".join(failures.values()))
        for failure in failures.values():
            emit(Notice(f"{failure} Going on without it."))
        for connection in running:
            for remark in _remarks(connection):
                emit(Notice(f"The MCP server {connection.server.name} {remark}"))
        names = set(taken)
        yield [tool for connection in running for tool in host_tools(connection, names)], tuple(failures)
    finally:
        await uninterrupted(asyncio.gather(*stopping, *(connection.close() for connection in connections)))


async def _unsettled_after(seconds: float, connections: list[Connection]) -> list[str]:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            for connection in connections:
                await connection.settled.wait()
    return [connection.server.name for connection in connections if not connection.settled.is_set()]


def _did_not_start(connection: Connection, mask: Callable[[str], str]) -> str:
    silence = "" if connection.settled.is_set() else f"no answer in {START_SECONDS} s. "
    cause = one_line(mask(as_on_screen(silence + connection.failure())), 400)
    return f"The MCP server {connection.server.name} did not start: {cause.removesuffix('.')}."


def _remarks(connection: Connection) -> list[str]:
    remarks = []
    if not connection.tools:
        remarks.append("has no tools." + " Its resources can be read." * connection.has_resources)
    if connection.server.has_env_file:
        remarks.append('has an "envFile", which is not read. List its variables in "env", each as ${env:NAME}.')
    return remarks
