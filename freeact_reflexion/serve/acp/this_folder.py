"""Serves the sessions of the folder that is this process's current one."""

import asyncio
from argparse import Namespace
from pathlib import Path
from typing import Any

from acp import Client, schema

from ...app.resuming import resume
from ...storage.workspace import new_id
from . import editor_servers, past_sessions, starting
from .editor_session import EditorSession
from .front_end import FrontEnd
from .slash_commands import announcement

MAX_IDLE_SANDBOXES = 3


class ThisFolder:
    """Its methods are the protocol's. A `cwd` becomes the current folder, so all sessions must share theirs."""

    def __init__(self, arguments: Namespace, client: Client, front: FrontEnd) -> None:
        self._arguments = arguments
        self._client = client
        self._front = front
        self._sessions: dict[str, EditorSession] = {}

    async def new_session(self, cwd: str, mcp_servers: list[Any]) -> schema.NewSessionResponse:
        settings = starting.settings_in(Path(cwd), self._arguments)
        starting.check(settings)
        session = self._open(new_id(), settings, mcp_servers)
        # Editors drop an update for a session that they do not know yet, so this follows the response.
        asyncio.get_running_loop().call_later(0.05, session.view.outbox.put, announcement(self._front.help))
        return schema.NewSessionResponse(session_id=session.id, modes=session.permissions.modes)

    async def load_session(self, cwd: str, session_id: str, mcp_servers: list[Any]) -> schema.LoadSessionResponse:
        session = await self._reopen(cwd, session_id, mcp_servers, replays=True)
        return schema.LoadSessionResponse(modes=session.permissions.modes)

    async def resume_session(self, cwd: str, session_id: str, mcp_servers: list[Any]) -> schema.ResumeSessionResponse:
        session = await self._reopen(cwd, session_id, mcp_servers, replays=False)
        return schema.ResumeSessionResponse(modes=session.permissions.modes)

    async def list_sessions(self, cwd: str | None, cursor: str | None) -> schema.ListSessionsResponse:
        settings = starting.settings_in(Path(cwd or "."), self._arguments)
        return await asyncio.to_thread(past_sessions.listing, settings, cwd is None, cursor)

    async def prompt(self, session_id: str, prompt: list[Any]) -> schema.PromptResponse:
        return await self._sessions[session_id].prompt(prompt)

    async def cancel(self, session_id: str) -> None:
        self._sessions[session_id].cancel()

    async def set_session_mode(self, session_id: str, mode_id: str) -> None:
        self._sessions[session_id].permissions.set_mode(mode_id)

    async def close_session(self, session_id: str) -> None:
        await self._sessions.pop(session_id).close()

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for session in self._sessions.values()))

    def _open(self, id: str, settings: Namespace, mcp_servers: list[Any]) -> EditorSession:
        servers = editor_servers.from_editor(mcp_servers)
        self._sessions[id] = EditorSession(id, settings, servers, self._client, self._front, self._make_room)
        return self._sessions[id]

    async def _reopen(self, cwd: str, id: str, mcp_servers: list[Any], replays: bool) -> EditorSession:
        settings = starting.settings_in(Path(cwd), self._arguments)
        if already_open := self._sessions.get(id):
            await already_open.close()  # It stays known, and works on if what follows fails.
        events = []
        if not already_open or already_open.has_log:
            log = past_sessions.find(settings, id)
            settings.session, settings.workdir = id, None
            settings.notices.append((await asyncio.to_thread(resume, settings))[1])
            events = await asyncio.to_thread(past_sessions.events_of, log) if replays else []
        session = self._open(id, settings, mcp_servers)
        past_sessions.replay(events, session.view)
        session.view.outbox.put(announcement(self._front.help))
        await session.view.outbox.flush()
        return session

    async def _make_room(self, needy: EditorSession, needs_folder_alone: bool) -> None:
        """Files are not restored while another sandbox has the folder, and editors keep old threads open."""
        idle = [other for other in self._sessions.values() if other is not needy and other.is_idle_with_sandbox]
        idle.sort(key=lambda other: other.last_used, reverse=True)
        for other in idle if needs_folder_alone else idle[MAX_IDLE_SANDBOXES:]:
            if other.is_idle_with_sandbox:  # A prompt may have come for it meanwhile.
                await other.stop_sandbox()
