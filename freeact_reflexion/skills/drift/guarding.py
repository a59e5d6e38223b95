"""Calls a skill with no model, under the drift guard."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...common.text import some_of
from ...events import ExecutionResult
from ...sandbox import drift_jobs, jobs
from ...sandbox.drift_jobs import DriftReport
from ...sandbox.protocol import Sandbox
from ..library import Library
from ..reach import reached_from
from ..skill import Skill
from .store import Profile, ProfileStore


@dataclass(frozen=True)
class GuardedCall:
    """If it was `stopped`, there is no reply, and the files are as they were. Any output then names what is not.

    `reports` has one for each profiled skill that took something in, which may be one that the called skill uses.
    """

    result: ExecutionResult
    reply: jobs.SkillReply
    reports: tuple[DriftReport, ...] = ()
    stopped: bool = False

    @property
    def worked(self) -> bool:
        return self.result.status == "ok" and bool(self.reply)

    @property
    def drift(self) -> list[str]:
        return [sentence for report in self.reports for sentence in report.drift]

    @property
    def unchecked(self) -> list[str]:
        return [sentence for report in self.reports for sentence in report.unchecked]


async def call_guarded(
    sandbox: Sandbox,
    library: Library,
    skill: Skill,
    function: str,
    words: Sequence[str],
    timeout: float,
    accept_drift: bool = False,
) -> GuardedCall:
    """Call a function of the skill with words from a command line. Drift stops it, unless that is accepted."""
    profiles = await asyncio.to_thread(_profiles_for, library, skill)
    cases = {name: profile.inputs for name, profile in profiles.items() if profile.inputs}
    reports = [without_inputs(name, p) for name, p in profiles.items() if name == skill.name and not p.inputs]
    if cases:
        await drift_jobs.guard(sandbox, cases, stops=not accept_drift)
    result, reply = await jobs.call_skill(sandbox, skill.name, function, words, skill.example, timeout)
    found, lost = await drift_jobs.finish_guard(sandbox, result.status != "ok") if cases else ([], [])
    call = GuardedCall(result, reply or {}, (*reports, *found))
    if accept_drift or not call.drift:
        return call
    output = f"The skill had begun, and this could not be taken back: {some_of(lost)}." if lost else ""
    return replace(call, result=ExecutionResult(output, "ok"), reply={}, stopped=True)


def without_inputs(name: str, profile: Profile) -> DriftReport:
    return DriftReport(name, unchecked=(f"Nothing was checked, since {name} has no profile: {profile.problem}.",))


def _profiles_for(library: Library, skill: Skill) -> dict[str, Profile]:
    """Its own profile, and those of the skills that its code names, at any depth."""
    store = ProfileStore(library)
    if not (profiled := store.names()):
        return {}
    skills = library.skills()  # Each `get` would look at every skill's files again.
    profiles = {name: store.of(skills[name]) for name in reached_from(library, skill) if name in profiled}
    return {name: profile for name, profile in profiles.items() if profile.cases}
