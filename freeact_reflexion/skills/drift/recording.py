"""Profiles the inputs of a skill's stored cases, by running each again while the guest watches what it takes in."""

import asyncio
import contextlib
import json
import re
from pathlib import Path

from ...errors import InputError, SandboxError
from ...sandbox import drift_jobs
from ..library import Library
from ..replays import Replay, Trial, read_replays
from ..skill import Skill, read_source, script_of
from .store import Entry, ProfileStore, case_key

MAX_ENTRY_BYTES = 2**20
_ABSOLUTE_PATH = re.compile(r"""['"]/\w""")


async def record_profile(trial: Trial, library: Library, name: str) -> None:
    """Bring the skill's profile up to date with its code and its stored cases. It resets the trial's kernel.

    The skill is saved by now, so a case that cannot be profiled is no error here. Each later call is told of it.
    """
    skill, store = await asyncio.to_thread(library.get, name), ProfileStore(library)
    await asyncio.to_thread(store.drop_if_damaged, skill)
    with contextlib.suppress(InputError):  # A profile that cannot be read is reported when the skill is called.
        if entries := await profile_cases(trial, store, skill):
            await asyncio.to_thread(store.add_cases, skill, entries)


def cases_to_profile(store: ProfileStore, skill: Skill) -> dict[str, Replay]:
    """The stored cases that read files, and have not been profiled with the skill's present code."""
    script, known = script_of(Path(skill.path)), store.of(skill).cases
    source = read_source(script) if script.is_file() else ""
    cases = {}
    for replay in read_replays(Path(skill.path)):
        entry = known.get(case_key(replay))
        # Files outside the working folder are not stored, so only their first profile shows what the case read.
        is_done = entry and entry.inputs and (entry.digest == skill.digest or not replay.inputs)
        if not is_done and (replay.inputs or _ABSOLUTE_PATH.search(replay.call + source)):
            cases[case_key(replay)] = replay
    return cases


async def profile_cases(trial: Trial, store: ProfileStore, skill: Skill) -> dict[str, Entry]:
    """A case whose inputs are no longer to be had keeps the entry that it has."""
    known, entries = (await asyncio.to_thread(store.of, skill)).cases, {}
    for key, replay in (await asyncio.to_thread(cases_to_profile, store, skill)).items():
        entry = await _profile_case(trial, skill, replay)
        if entry.inputs or replay.inputs:
            entries[key] = entry if entry.inputs or key not in known else known[key]
    return entries


async def has_drifted(trial: Trial, library: Library, skill: Skill, case: Replay, caller: tuple[str, ...] = ()) -> bool:
    """Whether the guard would have stopped the saved skill in this case. `caller` is a module's name and code."""
    profile = await asyncio.to_thread(ProfileStore(library).of, skill)
    if not profile.inputs:
        return False
    await trial.begin(*caller)
    await drift_jobs.watch(trial.sandbox, [skill.name])
    await trial.repeat(case)
    if skill.name not in await drift_jobs.stop_watching(trial.sandbox):
        return False
    return bool((await drift_jobs.check_watched(trial.sandbox, skill.name, profile.inputs, has_failed=True)).drift)


async def _profile_case(trial: Trial, skill: Skill, replay: Replay) -> Entry:
    try:
        await trial.begin()
        await drift_jobs.watch(trial.sandbox, [skill.name])
        await trial.repeat(replay)
        called = await drift_jobs.stop_watching(trial.sandbox)
        inputs = await drift_jobs.watched_inputs(trial.sandbox, skill.name, replay.inputs)
    except SandboxError as error:
        return Entry([], skill.digest, f"its inputs could not be profiled ({error})")
    if len(json.dumps(inputs)) > MAX_ENTRY_BYTES:
        return Entry([], skill.digest, "its inputs have too many columns")
    problem = (
        "it was not seen to take in a file or a table" if called else "its stored case could not be run again here"
    )
    return Entry(inputs, skill.digest, "" if inputs else problem)
