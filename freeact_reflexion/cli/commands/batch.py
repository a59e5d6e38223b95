"""`run --batch`: many tasks, each with a sandbox and a session of its own."""

import copy
from argparse import Namespace
from collections import Counter
from functools import partial
from json import dumps
from pathlib import Path

from rich.console import Console

from ...app import launch
from ...app.batch_file import Job, read_jobs
from ...app.model_choice import Models, choose_models
from ...common.text import one_line
from ...errors import FreeactError, InputError
from ...events import Emit, Progress, Response, TurnFinished
from ...run_options import RunOptions
from ...storage import trust
from ...storage.jsonlines import Json
from ...storage.runs import run_jobs
from ...storage.workspace import Workspace
from ...verification.verifiers import as_verifiers
from ..terminal.printing import EXIT_STATUS, as_json, print_json, print_table
from ..terminal.render import Renderer, without_repeats
from ..terminal.screen import Screen

CONCURRENCY = 4
# With other values of these, an old result would answer another question.
CIRCUMSTANCES = (
    *("workdir", "mount", "env", "check", "judge", "lint", "protect", "strategy", "attempts"),
    *("temperature", "skill_modules", "no_reflect", "no_memory", "no_skills", "python", "setup"),
    *("reasoning_effort", "request_option"),
)
# With other values of these, only a task that met a limit could end differently.
LIMITS = ("max_steps", "max_cost", "max_total_tokens", "max_tokens")


async def run_batch(arguments: Namespace) -> int:
    if arguments.task or arguments.session or arguments.events:
        raise InputError("--batch takes no TASK, --events or session. To resume, run the same command again.")
    if arguments.diff:
        raise InputError("--diff is for one task, and --batch has many. Drop one of them.")
    source = Path(arguments.batch)
    arguments.workdir = arguments.workdir and Path(arguments.workdir).absolute()
    output = trust.resolve(Path(arguments.output or source.with_name(f"{source.stem}.results.jsonl")))
    renderer = Renderer(Screen(Console(stderr=True)))
    show = without_repeats(renderer)
    models = choose_models(arguments, show)
    given = {key: value for key in CIRCUMSTANCES if (value := getattr(arguments, key)) or key == "temperature"}
    jobs = read_jobs(source, dumps([models.actor.info.name, given, launch.system_extension(arguments)], default=str))
    options = launch.turn_options(arguments, models)
    arguments.workspace_path = Workspace.at(arguments.workspace_path).root
    if arguments.workdir and arguments.scheduler:
        raise InputError("On a cluster each task has its own working folder. Hand over data with --mount.")
    work = {
        job.key: partial(_do, job, arguments, models, options, print if arguments.scheduler else show) for job in jobs
    }
    concurrency = arguments.concurrency or (1 if arguments.workdir else CONCURRENCY)

    def is_stale(result: Json) -> bool:
        return result["status"] == "limit" and result.get("limits") != _limits(arguments)

    with renderer.screen.in_use():
        done = await run_jobs(work, output, concurrency, arguments.scheduler, show, is_stale)
    return _report(jobs, done, output, arguments.json, renderer.screen)


def _limits(arguments: Namespace) -> Json:
    return {key: getattr(arguments, key) for key in LIMITS}


def _report(jobs: list[Job], done: dict[str, Json], output: Path, json: bool, screen: Screen) -> int:
    results = [done[job.key] for job in jobs if job.key in done]
    if json:
        print_json(results)
    else:
        print_table(((r["id"], r["status"], one_line(r["answer"] or r["reason"])) for r in results), "No result.")
    counts = Counter(done[job.key]["status"] if job.key in done else "not run" for job in jobs)
    screen.quiet(f"{', '.join(f'{n} {status}' for status, n in counts.items())}. The results are in {output}.")
    return max(EXIT_STATUS.get(status, 3) for status in counts)


async def _do(job: Job, arguments: Namespace, models: Models, options: RunOptions, show: Emit) -> Json:
    """A fault in the turn is that task's result. One in starting a sandbox ends the batch."""
    own = copy.copy(arguments)
    if not own.workdir:
        own.workdir = Workspace.at(own.workspace_path).root / "batches" / job.key
        own.workdir.mkdir(parents=True, exist_ok=True)
    checks = [*as_verifiers(options.get("check")), *as_verifiers(job.check or None)]
    response = Response("", "error")
    # These tasks come from a file, so their words cannot become rules.
    async with launch.started(own, models, show, remember=False) as (agent, more):
        try:
            async for event in agent.run(job.task, **options | more | {"check": checks}).stream():
                response = event.response if isinstance(event, TurnFinished) else response
                if isinstance(event, Progress) and not own.scheduler:
                    show(event)
        except FreeactError as error:
            response = response if response.session else Response("", "error", str(error))
    return {"id": job.id, "task": job.task, **as_json(response), "workdir": str(own.workdir), "limits": _limits(own)}
