"""`run`: one task. Standard output gets the answer and nothing else."""

import sys
from argparse import Namespace

from rich.console import Console

from ...app import launch
from ...app.model_choice import choose_models
from ...common.text import decoded
from ...errors import InputError
from ...events import INTERRUPTED, Emit, Event, Notice, Response, TurnFinished
from ...run_options import MAX_TASK_CHARACTERS, checked_task
from ...sessions.records import encode
from ..terminal.error_messages import describe
from ..terminal.printing import EXIT_STATUS, as_json, print_json, say
from ..terminal.render import Renderer, show_turn
from ..terminal.screen import Screen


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
            await _run(arguments, show)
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


async def _run(arguments: Namespace, show: Emit) -> None:
    if arguments.json and arguments.events:
        raise InputError("--json and --events both take standard output. Choose one.")
    if arguments.output or arguments.concurrency or arguments.scheduler:
        raise InputError("--output, --concurrency and --scheduler belong to --batch.")
    task = checked_task(_task(arguments))
    if launch.resume(arguments):
        show(Notice(launch.RESUMED))
    models = choose_models(arguments, show)
    options = launch.turn_options(arguments, models)
    async with launch.started(arguments, models, show) as (agent, more):
        await show_turn(agent.run(task, **options | more), show)


def _task(arguments: Namespace) -> str:
    if arguments.task is None and sys.stdin.isatty():
        raise InputError('There is no task. Write it as: run "TASK", or pipe it in.')
    if arguments.task in (None, "-"):
        return decoded(sys.stdin.buffer.read(4 * MAX_TASK_CHARACTERS + 4))
    return str(arguments.task)
