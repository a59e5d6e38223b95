"""Runs a candidate in a fresh kernel, and holds its result against the session's. If they differ, it finds out why."""

import asyncio
import itertools
import re
from dataclasses import dataclass, replace

from ...common.text import one_line, some_of
from ...core.context import RunContext
from ...events import ExecutionResult
from ...small_models.profile import profile_of
from ..replays import MAX_KEPT_BYTES, SECONDS, Replay, Trial, comparable, why_failed
from .candidate import Candidate
from .file_use import last_writers_in, written_by
from .job import Job
from .statements import Statement

_VARIES = re.compile(r"environ|getenv|\b(now|today|time|time_ns|uuid\d)\(|random|['\"]/\w|https?:|subprocess|socket")


@dataclass(frozen=True)
class Reproduction:
    """Either the `case` that it passed, and its `output`, or the `problem` with it."""

    case: Replay | None = None
    output: str = ""
    problem: str = ""
    failed: bool = False


@dataclass(frozen=True)
class Explanation:
    """If the code `needs_outside` things, such as the network, it may be right although it cannot be replayed."""

    text: str
    needs_outside: bool


async def reproduce(ctx: RunContext, trial: Trial, job: Job, candidate: Candidate) -> Reproduction:
    """A candidate with no source is a call of a skill as it is saved."""
    before = await asyncio.to_thread(_earlier_contents, job)
    stand_in = (candidate.name, candidate.source) if candidate.source else ()
    await trial.begin(*stand_in)
    result, case = await trial.record(candidate.call, before)
    if result.status != "ok":
        return Reproduction(problem=f"fails with {why_failed(result)}", failed=True)
    if problem := _other_output(ctx, result, candidate, case) or _other_files(job, candidate, case):
        return Reproduction(problem=problem)
    theirs = await trial.cells_in_workdir([path for path in case.cells if path in _final_files(job)])
    if differing := [path for path, digest in theirs.items() if digest != case.cells[path]]:
        await trial.begin(*stand_in)
        _, again = await trial.record(candidate.call, before)
        # Cells that differ in every run hold the time, and cannot be compared.
        steady = {path: digest for path, digest in case.cells.items() if again.cells.get(path) == digest}
        if steady.keys() & set(differing) and not _VARIES.search(candidate.source):
            return Reproduction(problem=f"writes other values to {differing[0]}")
        case = replace(case, cells={path: digest for path, digest in steady.items() if path not in differing})
    if not (comparable(result) or case.written):
        return Reproduction(problem="has no result to compare")
    await trial.keep_inputs(case, before)
    return Reproduction(replace(case, turn=job.work.id), "" if result.images else result.text)


def _other_output(ctx: RunContext, result: ExecutionResult, candidate: Candidate, case: Replay) -> str:
    output, expected = comparable(result), "\n".join(filter(None, map(comparable, candidate.expected)))
    as_shown = comparable(replace(result, text=profile_of(ctx.model).shown_output(result.text)))
    if expected in (output, as_shown) or (case.written and not expected):
        return ""
    got, wanted = ([line for line in text.split("\n") if line != "[image]"] for text in (output, expected))
    # A rewrite may leave out a first look at the data, and the earlier turns' code may print more.
    rest = iter(got)
    is_within = all(line.strip() in map(str.strip, rest) for line in wanted)
    if is_within or (output and expected.endswith(f"\n{output}")):
        return ""
    then = next((line for line in wanted if line not in got), "")
    now = next((line for line in reversed(got) if line not in wanted), "")
    return f"prints {one_line(now, 80) or 'nothing'} where the session printed {one_line(then, 80) or 'nothing'}"


def _other_files(job: Job, candidate: Candidate, case: Replay) -> str:
    work, final = job.work, _final_files(job)
    made = {path: after.content for path, (_, after) in work.files.changes(work.turns[0].position).items() if after}
    for path, digest in case.written.items():
        entry = work.files.entry(path)
        content = made.get(path, entry.content if entry else None)
        if path in job.written - final:
            continue
        if content is None:
            return f"writes {path}, which the session did not"
        if digest not in ("", content):
            return f"writes other values to {path}"
    changes = work.files.changes(work.turn.position)
    own = {path for path, (_, after) in changes.items() if after and after.is_file and "/." not in f"/{path}"}
    missing = sorted((own | final) - case.written.keys() - case.inputs.keys()) if candidate.whole else []
    return f"does not write {some_of(missing)}" if missing else ""


def _final_files(job: Job) -> set[str]:
    """Those that the job wrote, and that are still as it left them."""
    last_writers = last_writers_in(job.session)
    entries = {path: job.work.files.entry(path) for path in job.written if last_writers[path] in job.statements}
    return {path for path, entry in entries.items() if entry and entry.is_file and "/." not in f"/{path}"}


def _earlier_contents(job: Job) -> dict[str, bytes | None]:
    """The files that the job changed, as they were before it. None stands for no file."""
    work, files = job.work, job.work.files
    entries = {path: before for path, (before, _) in files.changes(work.turn.position).items()}
    for statement in reversed(job.statements):
        changes = files.changes(work.turns[work.turn_of(statement.step)].position) if written_by(statement) else {}
        entries.update((path, changes[path][0]) for path in written_by(statement) & changes.keys())
    contents: dict[str, bytes | None] = {}
    room = MAX_KEPT_BYTES * 4
    for path, entry in entries.items():
        room -= entry.stored_bytes if entry else 0
        contents[path] = (
            files.content(entry.content) if entry and entry.is_file and entry.content and room > 0 else None
        )
    return contents


async def explain(ctx: RunContext, trial: Trial, job: Job, outcome: Reproduction) -> Explanation:
    """Say which step would not replay, and what to do."""
    code = "\n".join(statement.text for statement in job.statements)
    failure = await _first_failure(trial, job) if outcome.failed else None
    if failure is None:
        place = _place(
            job, next(s for s in reversed(job.statements) if s.step == job.shown[-1] or s is job.statements[0])
        )
        if outcome.failed:
            advice = "Ask for the job as one function that takes its files as arguments, and save again."
        elif varies := _VARIES.search(code):
            advice = f"It depends on more than its files (`{varies[0].strip('(')}`). Ask for that to be an argument."
            return Explanation(f"run afresh, {place} {outcome.problem}. {advice}", needs_outside=True)
        else:
            advice = "Ask for the whole job to be run again from its input files, in Python only, and save again."
        return Explanation(f"run afresh, {place} {outcome.problem}. {advice}", outcome.problem.startswith("has no"))
    statement, result = failure
    summary, tools = why_failed(result), [tool.name for tool in ctx.sandbox.spec.tools]
    needs_outside = False
    if summary.startswith("NameError") and not any(f"'{tool}'" in summary for tool in tools):
        advice = "That was made by a magic, a failed action or other work. Ask for it to be made again, and save again."
    elif summary.startswith("FileNotFoundError") and not _is_out_of_reach(job, summary):
        advice = "That file is gone, or a shell command made it. Put it back or ask for Python only, and save again."
    else:
        needs_outside = True
        advice = (
            f"A replay has {SECONDS} s, and no network, host tools, subagents or writable mounts. "
            "To have a test, ask for the data to be fetched into a file first, and save the work on that file."
        )
    return Explanation(
        f"run afresh, {_place(job, statement)} fails with {summary.rstrip('.')}. {advice}", needs_outside
    )


def _is_out_of_reach(job: Job, summary: str) -> bool:
    """Whether the missing file is outside the working folder, or was there but is too large to copy."""
    work = job.work
    return "'/" in summary or any(
        f"'{p}'" in summary for p in {*work.files.paths()} - work.changed_in(len(work.turns) - 1)
    )


async def _first_failure(trial: Trial, job: Job) -> tuple[Statement, ExecutionResult] | None:
    await trial.begin()
    await trial.copy_folder("\n".join(s.text for s in job.statements), await asyncio.to_thread(_earlier_contents, job))
    for _, group in itertools.groupby(job.statements, key=lambda statement: statement.step):
        statements = list(group)
        result = await trial.execute("\n".join(statement.text for statement in statements))
        if result.status != "ok":
            ends = itertools.accumulate(statement.text.count("\n") + 1 for statement in statements)
            line = result.failure.line if result.failure else 0
            return next((s for s, end in zip(statements, ends, strict=True) if line <= end), statements[-1]), result
    return None


def _place(job: Job, statement: Statement) -> str:
    work, turn = job.work, job.work.turn_of(statement.step)
    step = sum(work.turn_of(number) == turn for number in range(statement.step + 1))
    return f"step {step} of turn {turn + 1} (`{one_line(statement.text, 80)}`)"
