"""The chat command: shows the prompt, and starts the agent behind it."""

import asyncio
import importlib
import shlex
from argparse import Namespace
from functools import partial

from rich.console import Console

from ...app.model_choice import Models, another_model, choose_models
from ...errors import InputError
from ...storage.workspace import Workspace, working_folder
from ..chat.loop import Chat
from ..chat.questions import Asker


async def main(arguments: Namespace) -> None:
    chat = Chat(Console())
    workspace = Workspace.at(arguments.workspace_path)
    if arguments.workdir:
        working_folder(arguments.workdir)
    models = choose_models(arguments, chat.renderer)
    arguments.approve = arguments.sandbox == "none" if arguments.approve is None else arguments.approve
    if (arguments.approve or arguments.confirm) and not chat.keyboard.is_terminal:
        raise InputError("Asking for approval needs a terminal. Pass --no-approve, or use `run`.")
    if arguments.session:
        _show_session(arguments, chat)
    chat.keyboard.keep_history_in(workspace.sessions / ".history")
    named = {
        "--workspace-path": arguments.workspace_path,
        "--model-name": arguments.model_name,
        "--base-url": arguments.base_url,
    }
    flags = [word for flag, value in named.items() if value not in (None, "workspace") for word in (flag, value)]
    serving = asyncio.create_task(_serve(arguments, models, chat))
    try:
        session = await chat.run(models.actor.info.name)
    finally:
        serving.cancel()
        await asyncio.wait([serving])
    if session:
        chat.renderer.screen.line(
            f"To go on later: {shlex.join(['freeact-reflexion', '--session', session, *flags])}", "dim"
        )


def _show_session(arguments: Namespace, chat: Chat) -> None:
    from ...app.launch import RESUMED, resume
    from .sessions import replay

    if log := resume(arguments):
        replay(log, chat.renderer.screen)
        chat.renderer.screen.quiet(RESUMED, "yellow")


async def _serve(arguments: Namespace, models: Models, chat: Chat) -> None:
    """Hold the sandbox open until this is cancelled."""
    try:
        for name in ("...app.launch", "..chat.slash_commands"):  # Slow to import, and typing should not stall.
            await asyncio.to_thread(importlib.import_module, name, __package__)
        from ...app import launch
        from ...verification.verifiers import as_verifiers
        from ..chat.slash_commands import Commands

        asker = Asker(chat.keyboard, chat.renderer, chat.interrupt)
        options = launch.turn_options(arguments, models)
        if arguments.confirm:
            options["check"] = [*as_verifiers(options["check"]), asker]
        approve = asker.approve if arguments.approve else None
        async with launch.started(arguments, models, chat.on_start_event, approve) as (agent, more):
            load = partial(another_model, arguments=arguments, first=models.actor)
            chat.ready.set_result(Commands(agent, options | more, chat.renderer, load))
            await asyncio.Event().wait()
    except Exception as error:
        chat.ready.set_exception(error)
