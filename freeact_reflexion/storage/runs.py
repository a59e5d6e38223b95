"""Does many jobs, here or on a Dask cluster. Each result is on disk when its job ends, so a run resumes."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..common.optional import needs_install
from ..common.text import one_line
from ..errors import InputError
from ..events import Emit, Notice, Progress
from . import jsonlines
from .jsonlines import Json

FORMAT = 1
# After this many faults in a row the cause is not in the jobs, and the rest would meet it too.
GIVE_UP_AFTER = 5

Job = Callable[[], Coroutine[Any, Any, Json]]


def read_results(path: Path) -> dict[str, Json]:
    """The last result under each key."""
    records = list(jsonlines.read(path, FORMAT))
    if not (records and all({"key", "status"} <= record.keys() for record in records[1:])):
        raise InputError(f"{path} does not hold a run's results. Name another with --output.")
    return {record["key"]: record for record in records[1:]}


async def run_jobs(
    jobs: Mapping[str, Job],
    output: Path,
    concurrency: int,
    scheduler: str | None,
    emit: Emit,
    is_stale: Callable[[Json], bool] = lambda result: False,
) -> dict[str, Json]:
    """A result has a `status`. One whose status is "error" has a `reason`. Such and stale ones are done again."""
    with _results(output) as done:
        settled = {key for key, result in done.items() if result["status"] != "error" and not is_stale(result)}
        waiting = {key: job for key, job in jobs.items() if key not in settled}
        finished, faults = len(jobs) - len(waiting), 0
        emit(Progress("Tasks", finished, len(jobs)))
        results = _on_cluster(waiting, scheduler) if scheduler else _here(waiting, concurrency)
        async with contextlib.aclosing(results):
            async for key, result in results:
                done[key] = {"key": key, **result}
                jsonlines.append(output, done[key])
                finished, faults = finished + 1, faults + 1 if result["status"] == "error" else 0
                if faults:
                    emit(Notice(result["reason"]))
                emit(Progress("Tasks", finished, len(jobs)))
                if faults == GIVE_UP_AFTER:
                    break
        return done


async def _here(jobs: Mapping[str, Job], concurrency: int) -> AsyncGenerator[tuple[str, Json]]:
    waiting = iter(jobs.items())
    running: dict[asyncio.Task[Json], str] = {}
    try:
        while True:
            while len(running) < concurrency and (entry := next(waiting, None)):
                running[asyncio.create_task(entry[1]())] = entry[0]
            if not running:
                return
            ended, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in sorted(ended, key=lambda task: task.exception() is not None):
                yield running.pop(task), task.result()
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


async def _on_cluster(jobs: Mapping[str, Job], address: str) -> AsyncGenerator[tuple[str, Json]]:
    """Dask gives a dead worker's jobs to another. Only this process writes results."""
    try:
        import distributed
    except ImportError:
        raise InputError(needs_install("--scheduler", "cluster")) from None
    try:
        client = await distributed.Client(address, asynchronous=True, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {one_line(str(error))}") from error
    async with client:
        keys = {client.submit(_to_the_end, job, pure=False): key for key, job in jobs.items()}
        async for future, result in distributed.as_completed(keys, loop=client.loop, with_results=True):
            yield keys.pop(future), result


def _to_the_end(job: Job) -> Json:
    return asyncio.run(job())


@contextlib.contextmanager
def _results(path: Path) -> Iterator[dict[str, Json]]:
    with contextlib.ExitStack() as exits:
        try:
            exits.enter_context(FileLock(path.with_name(f".{path.name}.lock"), blocking=False))
            if not (path.exists() and path.stat().st_size):
                jsonlines.append(path, {"format": FORMAT})
            done = read_results(path)
            jsonlines.repair(path)
        except Timeout:
            raise InputError(f"Another run is writing {path}.") from None
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Name another with --output.") from error
        yield done
