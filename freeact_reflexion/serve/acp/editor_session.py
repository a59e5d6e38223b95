"""One thread in the editor. Its sandbox starts with its first prompt, and may be stopped between prompts."""

import asyncio
import contextlib
import time
from argparse import Namespace
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from acp import Client
from acp.schema import Cost, PromptResponse, UsageUpdate

from ...agent import CodeActAgent
from ...errors import InputError
from ...events import INTERRUPTED, Response
from ...models import prices
from ...run_options import Options, RunOptions
from ...sessions.log import SessionLog
from ...storage.workspace import Workspace
from ...tools.mcp_config import Server
from . import attachments, starting
from .actions import Files
from .front_end import Commands, FrontEnd
from .outbox import Outbox
from .permissions import Permissions
from .slash_commands import command_in
from .view import View

_RESTORING = ("undo", "redo", "retry")

# Stops other sessions' idle sandboxes: all of them if this one needs the folder to itself, and else any too many.
MakeRoom = Callable[["EditorSession", bool], Awaitable[None]]


@dataclass(frozen=True)
class _Running:
    agent: CodeActAgent
    commands: Commands
    may_reset: bool


class EditorSession:
    """`notices` are shown with the first prompt, since an editor may drop what comes before it knows the session."""

    def __init__(
        self, id: str, settings: Namespace, servers: list[Server], client: Client, front: FrontEnd, make_room: MakeRoom
    ) -> None:
        self.id = id
        self.view = View(Outbox(client, id), front.describe)
        self.permissions = Permissions(self.view, settings.approve, self.cancel)
        self.notices: list[str] = list(settings.notices)
        self.last_used = 0.0
        self._settings = settings
        self._servers = servers
        self._front = front
        self._make_room = make_room
        self._holder: asyncio.Task[None] | None = None
        self._running: _Running | None = None
        self._jobs: set[asyncio.Task[Response | None]] = set()
        self._one_prompt = asyncio.Lock()
        self._has_started = False

    @property
    def has_log(self) -> bool:
        return SessionLog(Workspace.at(self._settings.workspace_path), self.id).path.exists()

    @property
    def is_idle_with_sandbox(self) -> bool:
        return bool(self._holder) and not self._jobs

    async def prompt(self, blocks: Sequence[Any]) -> PromptResponse:
        """A prompt that comes during another waits for it."""
        job = asyncio.create_task(self._in_turn(blocks))
        self._jobs.add(job)
        try:
            await asyncio.wait([job])
        finally:
            self._stop(job)
            await asyncio.wait([job])
            self._jobs.discard(job)
            self.last_used = time.monotonic()
        await self.view.outbox.flush()
        if job.cancelled():
            return PromptResponse(stop_reason="cancelled")
        if (response := job.result()) is None:
            return PromptResponse(stop_reason="end_turn")
        if response.reason == INTERRUPTED:
            return PromptResponse(stop_reason="cancelled")
        reason: Any = "max_turn_requests" if response.status == "limit" else "end_turn"
        return PromptResponse(stop_reason=reason, field_meta={"status": response.status})

    def cancel(self) -> None:
        for job in self._jobs:
            self._stop(job)

    async def stop_sandbox(self) -> None:
        """Its variables are saved first, and come back with the next prompt."""
        self._running = None
        if holder := self._holder:
            self._stop(holder)
            await asyncio.wait([holder])
            if self._holder is holder:
                self._holder = None

    async def close(self) -> None:
        self.cancel()
        if self._jobs:
            await asyncio.wait(self._jobs)
        await self.stop_sandbox()

    @staticmethod
    def _stop(task: asyncio.Task[Any]) -> None:
        if not task.cancelling():  # A second cancellation would cut its winding up short.
            task.cancel()

    async def _in_turn(self, blocks: Sequence[Any]) -> Response | None:
        """A command has no response, unless it runs a turn."""
        async with self._one_prompt:
            self.view.response = None
            while self.notices:
                self.view.outbox.note(self.notices.pop(0))
            try:
                await self._answer(blocks, self._running or await self._start())
            finally:
                self.view.end_prompt()
            return self.view.response

    async def _answer(self, blocks: Sequence[Any], running: _Running) -> None:
        executor = running.agent.executor
        folder = attachments.folder_for(executor.workspace, executor.turn_lock.workdir.folder)
        attached = attachments.Attachments(folder, executor)
        task = await asyncio.to_thread(attached.task_from, blocks)
        try:
            command = command_in(task, self._front.help)
            await self._make_room(self, command[0] in _RESTORING if command else running.may_reset)
            if command:
                self.view.mark_files()
                await running.commands.carry_out(*command)
        except InputError as error:  # "There is no turn to undo" is an answer, and no fault.
            self.view.outbox.note(str(error))
            return
        if not command:
            await running.commands.take_turn(task, attached.images)
        self._show_usage(running.agent)

    def _show_usage(self, agent: CodeActAgent) -> None:
        if self.view.response and (size := prices.context_window(agent.model.info)):
            cost = None if agent.usage.cost is None else Cost(amount=agent.usage.cost, currency="USD")
            used = self.view.context_tokens
            self.view.outbox.put(UsageUpdate(session_update="usage_update", used=used, size=size, cost=cost))

    async def _start(self) -> _Running:
        await self.stop_sandbox()  # One that is being stopped still holds the session's log.
        if not self._has_started:
            await starting.ask_before_first_start(self._settings, self.permissions)
        ready: asyncio.Future[_Running] = asyncio.get_running_loop().create_future()
        self._holder = holder = asyncio.create_task(self._hold(ready))
        try:
            either: list[asyncio.Future[Any]] = [ready, holder]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not ready.done():
                holder.result()
        except BaseException:
            await self.stop_sandbox()
            raise
        self._running, self._has_started = ready.result(), True
        return self._running

    async def _hold(self, ready: asyncio.Future[_Running]) -> None:
        """Keep the sandbox open until this is cancelled. MCP connections must end in the task that made them."""
        settings = self._settings
        settings.session = self.id if self.has_log else None
        async with starting.started(settings, self._servers, self.permissions, self.view) as (agent, options):
            agent.session = self.id  # The editor was given the id before there was an agent.
            self.view.files = lambda: _files_of(agent)
            for event in await agent.resume() if settings.session else ():
                self.view(event)
            ready.set_result(self._ready(agent, options))
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Event().wait()

    def _ready(self, agent: CodeActAgent, options: RunOptions) -> _Running:
        commands = self._front.commands(agent, options, self.view, self.permissions.agrees)
        return _Running(agent, commands, may_reset=Options.of(options).attempts > 1)


def _files_of(agent: CodeActAgent) -> Files | None:
    session = agent.executor.turn_lock.sessions.get(agent.session)
    return Files(session.checkpointer.files, agent.executor.mask) if session else None
