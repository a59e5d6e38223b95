"""Answers the editor, and sends each request to the process that serves its folder.

Settings, `.env` and relative paths all belong to a process's current folder. So this process serves the first folder
that gets a session, and each other folder gets a copy of the server. No key can then cross from one to another.
"""

import asyncio
import contextlib
import os
import traceback
from argparse import Namespace
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any, cast

import acp
from acp import Client, RequestError, schema

from ...errors import InputError
from ...storage import trust
from .front_end import FrontEnd
from .handshake import PROTOCOL_VERSION, introduction
from .past_sessions import not_found
from .pipes import Pipes
from .this_folder import ThisFolder

MAX_FOLDERS = 32
# A copy saves its sessions' variables before it ends.
CLOSING_SECONDS = 120

_WRONG_INPUT, _FAULT = -32602, -32603


async def serve(pipes: Pipes, arguments: Namespace, front: FrontEnd) -> None:
    """Return once the editor has gone, and every sandbox has ended."""
    server = Server(arguments, front)
    try:
        await acp.run_agent(cast(acp.Agent, server), pipes)
    finally:
        await server.close()


class Server:
    """The library calls the methods that the protocol names."""

    def __init__(self, arguments: Namespace, front: FrontEnd) -> None:
        self._arguments = arguments
        self._front = front
        self._own_folder: Path | None = None
        self._copies: dict[Path, tuple[ThisFolder, contextlib.AsyncExitStack]] = {}
        self._served_by: dict[str, ThisFolder] = {}
        self._choosing = asyncio.Lock()

    def on_connect(self, client: Client) -> None:
        self._client = client
        self._own = ThisFolder(self._arguments, client, self._front)

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse.model_validate(introduction())

    async def new_session(self, cwd: str, mcp_servers: list[Any], **_: Any) -> schema.NewSessionResponse:
        async with self._server_of(cwd) as (server, folder):
            response = await server.new_session(cwd=folder, mcp_servers=mcp_servers)
            self._served_by[response.session_id] = server
            return response

    async def load_session(self, cwd: str, session_id: str, mcp_servers: list[Any], **_: Any) -> Any:
        async with self._server_of(cwd) as (server, folder):
            response = await server.load_session(cwd=folder, session_id=session_id, mcp_servers=mcp_servers)
            self._served_by[session_id] = server
            return response

    async def resume_session(self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_: Any) -> Any:
        async with self._server_of(cwd) as (server, folder):
            response = await server.resume_session(cwd=folder, session_id=session_id, mcp_servers=mcp_servers or [])
            self._served_by[session_id] = server
            return response

    async def list_sessions(self, cwd: str | None = None, cursor: str | None = None, **_: Any) -> Any:
        async with self._server_of(cwd) as (server, folder):
            return await server.list_sessions(cwd=cwd and folder, cursor=cursor)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        with self._explaining_errors():
            return await self._server_with(session_id).prompt(session_id=session_id, prompt=prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if server := self._served_by.get(session_id):
            with contextlib.suppress(ConnectionError):
                await server.cancel(session_id=session_id)

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        with self._explaining_errors():
            await self._server_with(session_id).set_session_mode(session_id=session_id, mode_id=mode_id)

    async def close_session(self, session_id: str, **_: Any) -> None:
        server = self._server_with(session_id)
        del self._served_by[session_id]
        with contextlib.suppress(ConnectionError):
            await server.close_session(session_id=session_id)
        async with self._choosing:
            await self._end_unused_copies()

    async def close(self) -> None:
        await asyncio.gather(self._own.close(), *(exits.aclose() for _, exits in self._copies.values()))

    def _server_with(self, session: str) -> ThisFolder:
        if session not in self._served_by:
            raise not_found(session, "open here. Start a new one, or load it")
        return self._served_by[session]

    @contextlib.asynccontextmanager
    async def _server_of(self, cwd: str | None) -> AsyncIterator[tuple[ThisFolder, str]]:
        """Also yield the folder's real path. One request at a time opens a session, or moves this process."""
        async with self._choosing:
            try:
                with self._explaining_errors():
                    folder = Path.cwd() if cwd is None else _checked(cwd)
                    if self._own_folder not in (None, folder):
                        yield await self._copy_for(folder), str(folder)
                        return
                    yield self._own, str(folder)
                    if self._own in self._served_by.values():
                        self._own_folder = folder
            finally:
                await self._end_unused_copies()

    async def _copy_for(self, folder: Path) -> ThisFolder:
        if folder not in self._copies:
            if len(self._copies) + 1 >= MAX_FOLDERS:
                raise InputError(f"Sessions are open in {MAX_FOLDERS} folders, which is the limit. Close some.")
            # `--trust-settings` covers the folder that a server starts in, so that must not be the new one.
            start = getattr(self._arguments, "trusted_folder", folder.anchor)
            options = {"shutdown_timeout": CLOSING_SECONDS}
            exits = contextlib.AsyncExitStack()
            editor = cast(Client, _Relay(self._client))
            spawning = acp.spawn_agent_process(
                editor, *self._front.words, env=os.environ, cwd=start, transport_kwargs=options
            )
            connection, process = await exits.enter_async_context(spawning)
            copy = cast(ThisFolder, connection)  # It has the same methods, and passes each on.
            self._copies[folder] = copy, exits
            watching = asyncio.create_task(process.wait())
            watching.add_done_callback(lambda _: self._forget(folder, copy))
            await connection.initialize(PROTOCOL_VERSION)
        return self._copies[folder][0]

    def _forget(self, folder: Path, copy: ThisFolder) -> None:
        """If it has crashed, loading one of its sessions starts another."""
        self._served_by = {session: server for session, server in self._served_by.items() if server is not copy}
        if folder in self._copies and self._copies[folder][0] is copy:
            del self._copies[folder]

    async def _end_unused_copies(self) -> None:
        for folder, (copy, exits) in list(self._copies.items()):
            if copy not in self._served_by.values():
                self._forget(folder, copy)
                await exits.aclose()

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """An editor shows an error's message, and seldom its data."""
        try:
            yield
        except RequestError:
            raise
        except ConnectionError as error:
            raise RequestError(_FAULT, "The process for this folder has ended. Open the session again.") from error
        except Exception as error:
            if self._arguments.debug:
                traceback.print_exc()
            code = _WRONG_INPUT if isinstance(error, InputError) else _FAULT
            raise RequestError(code, self._front.describe_error(error)) from error


class _Relay:
    """The editor, as a copy of the server sees it."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        with contextlib.suppress(ConnectionError):  # A turn still winds up after the editor has gone.
            await self._client.session_update(session_id=session_id, update=update)

    async def request_permission(self, session_id: str, tool_call: Any, options: Any, **_: Any) -> Any:
        return await self._client.request_permission(session_id=session_id, tool_call=tool_call, options=options)


def _checked(cwd: str) -> Path:
    if "\0" in cwd or not Path(cwd).is_absolute():
        raise InputError(f"A session's cwd must be an absolute path, not {cwd[:200]!r}.")
    if not os.path.isdir(cwd):
        raise InputError(f"The editor's folder {cwd[:1000]} does not exist here, or is a file.")
    return trust.resolve(Path(cwd))
