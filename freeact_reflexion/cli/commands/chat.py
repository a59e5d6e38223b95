"""The chat command: shows the prompt, and starts the agent behind it."""

import asyncio
import importlib
import shlex
from argparse import Namespace
from functools import partial

from rich.console import Console

from ...app.exposure import ask_about_private_files
from ...app.model_choice import Models, another_model, choose_models
from ...errors import InputError
from ...storage.workspace import Workspace, working_folder
from ..chat.loop import Chat
from ..chat.questions import Asker
from ..terminal.yes_or_no import agrees, can_ask

QUIET_CLOSING_SECONDS = 2


async def main(arguments: Namespace) -> None:
    chat = Chat(Console())
    workspace = Workspace.at(arguments.workspace_path)
    resuming_flags = ["--workspace-path", arguments.workspace_path] if "workspace_path" in arguments.flags else []
    if arguments.session:
        _show_session(arguments, chat)
    workdir = working_folder(arguments.workdir) if arguments.workdir else workspace.files
    models = choose_models(arguments, chat.renderer)
    arguments.approve = arguments.sandbox == "none" if arguments.approve is None else arguments.approve
    if (arguments.approve or arguments.confirm) and not chat.keyboard.is_terminal:
        raise InputError("Asking for approval needs a terminal. Pass --no-approve, or use `run`.")
    if can_ask():
        await ask_about_private_files(arguments, agrees)
        chat.renderer.screen.quiet(f"Working in {workdir}. Rules, skills and sessions are kept in {workspace.root}.")
    chat.keyboard.keep_history_in(workspace.sessions / ".history")
    serving = asyncio.create_task(_serve(arguments, models, chat))
    try:
        session = await chat.run(models.actor.info.name)
    finally:
        serving.cancel()
        await asyncio.wait([serving], timeout=QUIET_CLOSING_SECONDS)
        if not serving.done() and chat.ready.done() and chat.keyboard.is_terminal:
            chat.renderer.screen.quiet("Saving the variables, and closing the sandbox.")
        await asyncio.wait([serving])
    if session:
        chat.renderer.screen.line(
            f"To go on later: {shlex.join(['freeact-reflexion', '--session', session, *resuming_flags])}", "dim"
        )


def _show_session(arguments: Namespace, chat: Chat) -> None:
    from ...app.resuming import resume
    from .sessions import replay

    log, resumed = resume(arguments)
    replay(log, chat.renderer.screen)
    chat.renderer.screen.quiet(resumed, "yellow")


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
        at_terminal = chat.keyboard.is_terminal
        options["on_timeout"] = asker.may_go_on if at_terminal else None
        options["confirm_cost"] = asker.confirm_cost if at_terminal else None
        remember = asker.confirm_rule if at_terminal else True
        async with launch.started(arguments, models, chat.renderer, approve, remember) as (agent, more):
            for event in await agent.resume() if arguments.session else ():
                chat.renderer(event)
            load = partial(another_model, arguments=arguments, first=models.actor)
            chat.ready.set_result(
                Commands(agent, options | more, chat.renderer, load, asker.agrees if at_terminal else None)
            )
            await asyncio.Event().wait()
    except Exception as error:
        chat.ready.set_exception(error)
