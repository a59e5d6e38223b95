"""A verified use of a skill: it becomes a further case, and vouches for the skill."""

import asyncio
from dataclasses import replace
from pathlib import Path

from ...core.context import RunContext
from ...events import Notice
from ...storage.workspace import write_whole
from .. import skill_files
from ..drift.recording import record_profile
from ..library import Library
from ..replays import MAX_CASES, Replay, Trial, read_replays, replays_text
from ..skill import Skill, read_source
from ..track_record import library_lock
from .candidate import Candidate, holds_secret
from .fragments import is_ours
from .job import Job
from .reproducing import reproduce
from .trajectory import Trajectory


def vouches_for(work: Trajectory, skill: Skill, library: Library) -> bool:
    """Only the user can say that a skill is right on inputs that it was not made for."""
    is_enough = work.verified_by == "user" or (work.verified and skill.name not in work.drifted)
    return is_enough and is_ours(skill, library)


async def add_use(ctx: RunContext, library: Library, trial: Trial, job: Job, skill: Skill, call: Candidate) -> bool:
    """Return whether the skill, as it is saved, gives the job's result."""
    case = (await reproduce(ctx, trial, job, replace(call, source=""))).case
    if case is None:
        return False
    if not holds_secret(case.call, ctx.mask) and await asyncio.to_thread(_add_case, skill, case):
        await record_profile(trial, library, skill.name)
    if skill.status != "verified" and (job.work.verified_by == "user" or not await _misses_repair(trial, skill, case)):
        facts = {"confirmed-in": job.work.id, "status": "verified", "digest": skill.digest}
        await asyncio.to_thread(skill_files.set_metadata, skill, **facts)
        if (await asyncio.to_thread(library.get, skill.name)).status != "verified":
            if job.work.verified_by != "user":  # Only the user overrules the user.
                return True
            await asyncio.to_thread(library.record.judge, skill, True)
        ctx.emit(Notice(f"The skill {skill.name} is now verified."))
    return True


async def _misses_repair(trial: Trial, skill: Skill, case: Replay) -> bool:
    """Whether the skill is a repair, and this case says nothing of it, since the version before gives the same."""
    before = (await asyncio.to_thread(skill_files.version_folders, Path(skill.path))).get(skill.version - 1)
    if before is None or skill.metadata.get("repair") != skill.digest:
        return False
    await trial.begin(skill.name, await asyncio.to_thread(read_source, before / f"scripts/{skill.name}.py"))
    ran = await trial.run_again(case)
    return ran is not None and ran[0].status == "ok" and not ran[1].difference_from(case)


def _add_case(skill: Skill, case: Replay) -> bool:
    folder = Path(skill.path)
    with library_lock(folder.parent):
        cases = read_replays(folder)
        is_known = any(
            (old.inputs, old.output, old.written) == (case.inputs, case.output, case.written) for old in cases
        )
        if is_known or len(cases) >= MAX_CASES:
            return False
        write_whole(folder / "tests/replays.json", replays_text([*cases, case]))
    return True


def take_back_use(skill: Skill, turn: str) -> bool:
    """Remove what a turn's use added to the skill. Return whether that was a case."""
    folder = Path(skill.path)
    if skill.metadata.get("confirmed-in") == turn:
        skill_files.set_metadata(skill, **{"status": "unverified", "confirmed-in": ""})
    with library_lock(folder.parent):
        cases = read_replays(folder)
        if all(case.turn != turn for case in cases):
            return False
        write_whole(folder / "tests/replays.json", replays_text([case for case in cases if case.turn != turn]))
    return True
