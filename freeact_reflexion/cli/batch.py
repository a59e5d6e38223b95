"""`run --batch`: many tasks, a few at a time. Each result is on disk when its task ends, so a run resumes."""

import asyncio
import contextlib
import copy
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console

from .. import jsonlines, trust
from ..errors import FreeactError, InputError
from ..events import Emit, Event, Notice, Progress, Response, TurnFinished
from ..jsonlines import Json
from ..options import RunOptions
from ..retry.verifiers import as_verifiers
from ..text import one_line
from ..workspace import Workspace
from . import launch
from .batch_file import Job, read_jobs
from .choosing import Models, choose_models
from .render import Renderer
from .results import EXIT_STATUS, as_json, print_json, print_table
from .screen import Screen

FORMAT = 1
CONCURRENCY = 4
# After this many faults in a row the cause is not in the tasks, and the rest would meet it too.
GIVE_UP_AFTER = 5


async def run_batch(arguments: Namespace) -> int:
    if arguments.task or arguments.session or arguments.events:
        raise InputError("--batch takes no TASK, --events or session. To resume, run the same command again.")
    source = Path(arguments.batch)
    jobs = read_jobs(source)
    output = trust.resolve(Path(arguments.output or source.with_name(f"{source.stem}.results.jsonl")))
    renderer, told = Renderer(Screen(Console(stderr=True))), set[str]()

    def show(event: Event) -> None:
        if not isinstance(event, Notice) or event.text not in told:
            renderer(event)
        told.add(event.text if isinstance(event, Notice) else "")

    models = choose_models(arguments, show)
    options = launch.turn_options(arguments, models)
    with _results(output) as done, renderer.screen.in_use():
        waiting = iter([job for job in jobs if done.get(job.key, {}).get("status", "error") == "error"])
        faults = 0

        def show_progress() -> None:
            show(Progress("Tasks", sum(job.key in done for job in jobs), len(jobs)))

        async def work() -> None:
            nonlocal faults
            while faults < GIVE_UP_AFTER and (job := next(waiting, None)):
                result = {
                    "key": job.key,
                    "id": job.id,
                    "task": job.task,
                    **await _do(job, arguments, models, options, show),
                }
                jsonlines.append(output, result)
                done[job.key] = result
                faults = faults + 1 if result["status"] == "error" else 0
                if faults:
                    show(Notice(result["reason"]))
                show_progress()

        show_progress()
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(arguments.concurrency or (1 if arguments.workdir else CONCURRENCY)):
                    group.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
    return _report(jobs, done, output, arguments.json, renderer.screen)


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
    async with launch.started(own, models, show) as (agent, more):
        try:
            async for event in agent.run(job.task, **options | more | {"check": checks}).stream():
                response = event.response if isinstance(event, TurnFinished) else response
        except FreeactError as error:
            response = response if response.session else Response("", "error", str(error))
    return {**as_json(response), "workdir": str(own.workdir)}


@contextlib.contextmanager
def _results(path: Path) -> Iterator[dict[str, Json]]:
    lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    try:
        lock.acquire()
        if not (path.exists() and path.stat().st_size):
            jsonlines.append(path, {"format": FORMAT})
        records = list(jsonlines.read(path, FORMAT))
        if not (records and all({"key", "status"} <= record.keys() for record in records[1:])):
            raise InputError(f"{path} does not hold a batch's results. Name another file with --output.")
        jsonlines.mend(path)
    except Timeout:
        raise InputError(f"Another batch is writing {path}.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file with --output.") from error
    try:
        yield {record["key"]: record for record in records[1:]}
    finally:
        lock.release()
