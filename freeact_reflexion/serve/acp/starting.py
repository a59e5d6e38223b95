"""A session's settings, and the start of its agent and its sandbox."""

import asyncio
import contextlib
import io
from argparse import Namespace
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from ...agent import CodeActAgent
from ...app import launch
from ...app.exposure import ask_about_private_files
from ...app.folders import enter_folder
from ...app.model_choice import choose_models
from ...app.project_files import is_project
from ...errors import InputError
from ...events import Emit, Notice
from ...run_options import RunOptions
from ...storage.workspace import Workspace, working_folder
from ...tools.mcp_config import Server
from . import attachments, editor_servers
from .permissions import Permissions


def settings_in(folder: Path, server: Namespace) -> Namespace:
    """An editor's user is asked before code runs, unless the settings say otherwise."""
    with contextlib.redirect_stderr(io.StringIO()):  # The session shows their `notices`.
        settings = enter_folder(server, folder)
        if settings.approve is None:
            # Read again, since a folder's commands count as powerful where the user approves whatever runs.
            settings = enter_folder(Namespace(**vars(server) | {"flags": server.flags | {"approve": True}}), folder)
            settings.flags = dict(server.flags)
    settings.session = None
    return settings


def check(settings: Namespace) -> None:
    """Raise what can be found without a sandbox, such as a missing key. An ignored file may be the cause."""
    try:
        working_folder(settings.workdir)
        launch.turn_options(settings, choose_models(settings, lambda event: None))
    except InputError as error:
        raise InputError(" ".join([str(error), *settings.notices])) from error


async def ask_before_first_start(settings: Namespace, permissions: Permissions) -> None:
    workdir, questions = working_folder(settings.workdir), []
    if not is_project(workdir) and "workdir" not in settings.flags:
        question = f"{workdir} is or holds your home folder. The agent could read and change all of it. Work here?"
        if not await permissions.agrees(question):
            raise InputError("Nothing was started. Open the folder with your files in the editor.")

    def note_and_refuse(question: str) -> bool:
        questions.append(question)
        return False

    # That function cannot wait for an answer, so the first call finds out its question.
    try:
        await ask_about_private_files(settings, note_and_refuse)
    except InputError:
        if not (questions and await permissions.agrees(questions[0])):
            raise
        await ask_about_private_files(settings, lambda question: question == questions[0])


@contextlib.asynccontextmanager
async def started(
    settings: Namespace, servers: Sequence[Server], permissions: Permissions, emit: Emit
) -> AsyncIterator[tuple[CodeActAgent, RunOptions]]:
    """An editor gives every agent its MCP `servers`, so the session goes on without them if they fail."""
    models = choose_models(settings, emit, on_screen=lambda event: None)
    options = launch.turn_options(settings, models)
    options |= {"on_timeout": permissions.may_go_on, "confirm_cost": permissions.confirm_cost}
    approve = permissions.approve if permissions.approves else None
    mounts = [*settings.mount, f"{await asyncio.to_thread(_make_attachments_folder, settings)}:ro"]

    async with contextlib.AsyncExitStack() as exits:

        async def start(mcp_config: Path | None) -> tuple[CodeActAgent, RunOptions]:
            chosen = Namespace(**vars(settings) | {"mount": mounts, "mcp_config": mcp_config})
            starting = launch.started(chosen, models, emit, approve, permissions.confirm_rule)
            agent, more = await exits.enter_async_context(starting)
            return agent, options | more

        async def start_with_servers() -> tuple[CodeActAgent, RunOptions]:
            own = editor_servers.from_settings(settings)
            file = exits.enter_context(editor_servers.as_file([*servers, *(s for s in own if not s.problem)]))
            try:
                agent, options = await start(file)
            finally:
                file.write_text("")
            for server in own:
                for name, value in server.secrets():
                    agent.executor.mask.add(name, value)
                if server.problem:
                    emit(Notice(f"{server.problem} Going on without it."))
            return agent, options

        try:
            running = await (start_with_servers() if servers else start(settings.mcp_config))
        except InputError as error:
            if not servers:
                raise
            running = await start(settings.mcp_config)  # If the servers were not the cause, this fails too.
            emit(Notice(f"Going on without the editor's MCP servers. {error}"))
        yield running


def _make_attachments_folder(settings: Namespace) -> Path:
    workspace = Workspace.at(settings.workspace_path)
    workspace.create()
    folder = attachments.folder_for(workspace, working_folder(settings.workdir))
    folder.mkdir(parents=True, exist_ok=True)
    return folder
