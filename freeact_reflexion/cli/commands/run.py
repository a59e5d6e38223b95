"""`run`: one task. Standard output gets the answer and nothing else."""

import asyncio
import signal
import sys
from argparse import Namespace
from functools import partial

from rich.console import Console

from ...app import launch
from ...app.model_choice import choose_models
from ...app.patch_file import PatchFile, omissions, patch_of
from ...app.resuming import resume
from ...checkpoints.patches import Patch
from ...common.text import decoded
from ...errors import InputError
from ...events import INTERRUPTED, Emit, Event, Notice, Response, TurnFinished
from ...run_options import MAX_TASK_CHARACTERS, checked_task
from ...sessions.records import encode
from ...verification.verifiers import asking
from ..terminal.error_messages import describe
from ..terminal.printing import EXIT_STATUS, as_json, print_json, say
from ..terminal.render import Renderer, show_turn
from ..terminal.screen import Screen
from ..terminal.yes_or_no import agrees, can_ask


async def main(arguments: Namespace) -> int:
    if arguments.batch:
        from .batch import run_batch

        return await run_batch(arguments)
    response = Response("", "error", INTERRUPTED)
    renderer = Renderer(Screen(Console(stderr=True)))

    def show(event: Event) -> None:
        nonlocal response
        if isinstance(event, TurnFinished):
            response = event.response
        print_json(encode(event)) if arguments.events else renderer(event)

    try:
        with renderer.screen.in_use():
            await _run(arguments, show, renderer)
    except Exception as error:
        response = response if response.session else Response("", "error", describe(error))
        raise
    finally:
        if arguments.json:
            print_json(as_json(response))
    already_shown = sys.stdout.isatty() and sys.stderr.isatty()
    if response.text and not (arguments.json or arguments.events or already_shown):
        say(response.text)
    return EXIT_STATUS[response.status]


async def _run(arguments: Namespace, show: Emit, renderer: Renderer) -> None:
    if arguments.json and arguments.events:
        raise InputError("--json and --events both take standard output. Choose one.")
    if arguments.output or arguments.concurrency or arguments.scheduler:
        raise InputError("--output, --concurrency and --scheduler belong to --batch.")
    task = checked_task(_task(arguments))
    patch_file = PatchFile(arguments.diff) if arguments.diff is not None else None
    if arguments.session:
        show(Notice(resume(arguments)[1]))
    models = choose_models(arguments, show, on_screen=renderer)
    options = launch.turn_options(arguments, models)
    if can_ask():
        options["check"] = asking(options["check"], partial(_ask, renderer.screen))
    async with launch.started(arguments, models, show, wait_for_kernel=False) as (agent, more):
        try:
            await show_turn(agent.run(task, **options | more), show)
        except BaseException:
            # What was done before the error is in the folder. If that is nothing, an earlier patch stays.
            if patch_file and (patch := await patch_of(agent)).files:
                _write_patch(patch, patch_file, show)
            raise
        if patch_file:
            _write_patch(await patch_of(agent), patch_file, show)


async def _ask(screen: Screen, question: str) -> bool:
    await asyncio.sleep(0.01)  # Let the events so far be shown.
    screen.pause()
    # The event loop's own handler would only note a Ctrl-C, and go on waiting for a line.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return agrees(question)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, handler)
        signal.raise_signal(signal.SIGINT)
        await asyncio.Event().wait()
        raise
    finally:
        signal.signal(signal.SIGINT, handler)


def _write_patch(patch: Patch, file: PatchFile, show: Emit) -> None:
    for text in (file.write(patch), *omissions(patch)):
        show(Notice(text))


def _task(arguments: Namespace) -> str:
    if arguments.task is None and sys.stdin.isatty():
        raise InputError('There is no task. Write it as: run "TASK", or pipe it in.')
    if arguments.task in (None, "-"):
        return decoded(sys.stdin.buffer.read(4 * MAX_TASK_CHARACTERS + 4))
    return str(arguments.task)
