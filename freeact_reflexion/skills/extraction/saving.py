"""Saves a session's work as a skill, once it has reproduced the session's result in a fresh kernel."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

from ...common.text import some_of
from ...core.context import RunContext
from ...errors import InputError, SandboxError
from ...events import Notice, Outcome
from ...sandbox import jobs
from ...small_models.profile import profile_of
from .. import skill_files
from ..drift.recording import has_drifted
from ..library import Library
from ..replays import Replay, Trial
from ..skill import Skill
from .candidate import Candidate, valid_name
from .fragments import calling_skills, dependents_of, fragments_of, is_ours, is_relied_on
from .job import Job, job_of, session_statements
from .lifting import only_calls
from .matching import earlier_version, has_name
from .proposing import is_worth_saving, last_function, new_function, skills_called, whole_job
from .reproducing import Reproduction, explain, reproduce
from .requests import corrects
from .rewriting import rewrite
from .statements import joined, without_repeated_imports
from .trajectory import Trajectory
from .uses import add_use, vouches_for
from .versioning import NotSavedError, Versioning
from .writing import Writer


@dataclass
class Saver:
    """Saves once. If the user `asked`, what goes wrong is an error. Otherwise the turn's own work is done."""

    ctx: RunContext
    library: Library
    work: Trajectory
    asked: bool = False
    name: str = ""
    _skills: dict[str, Skill] = field(default_factory=dict)
    _exits: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)
    _open_trial: Trial | None = None

    async def save(self) -> str:
        """Return the name of the skill that does the turn's work, if there is one."""
        try:
            async with self._exits:
                return await self._save()
        except NotSavedError as error:
            problem = str(error)
        except Exception as error:
            if self.asked and not isinstance(error, SandboxError | InputError | OSError):
                raise
            problem = f"No skill was saved: {error}"
        if self.asked:
            raise InputError(problem or "The last turn ran no code that could become a skill.")
        if problem and self.library.saved:
            self.ctx.emit(Notice(problem))
        return ""

    async def _save(self) -> str:
        work, is_accepted = self.work, self.asked or self.work.verified
        if not self.library.saved:
            raise NotSavedError("Skills are switched off.")
        if not any(is_accepted or "def " in step.code for step in work.turn.steps):
            raise NotSavedError
        self._skills = await asyncio.to_thread(self.library.skills)
        job = await asyncio.to_thread(lambda: job_of(work, session_statements(work, self._skills)))
        if job is None:
            raise NotSavedError
        if is_accepted and (used := await self._as_use(job)):
            return used
        if self.asked or (is_accepted and is_worth_saving(job, self._skills)):
            return await self._save_job(job)
        candidate = new_function(job)
        if candidate is None or self._twin_of(candidate):
            raise NotSavedError
        return await self._store(job, candidate, self._earlier_version(job, candidate, by_name_only=True))

    async def _as_use(self, job: Job) -> str:
        """If the job is only a call of a skill, that skill's name."""
        called = skills_called(job, self._skills)
        if len(set(called.values())) != 1 or not only_calls(job.statements, list(called)):
            return ""
        skill = self._skills[next(iter(called.values()))]
        call = Candidate(skill.name, "", joined(without_repeated_imports(job.statements)), job.expected)
        if self.asked:
            raise NotSavedError(f"That work is already the skill {skill.name}.")
        if vouches_for(self.work, skill, self.library) and not call.objection(self.ctx.mask):
            await add_use(self.ctx, self.library, await self._trial(), job, skill, call)
        return skill.name

    async def _save_job(self, job: Job) -> str:
        fragments = await asyncio.to_thread(fragments_of, job, self._skills, self.library)
        candidate = whole_job(job)
        twin = self._twin_of(candidate) if candidate else None
        if not twin:
            own = last_function(job) if corrects(self.work.turn.task) else ""
            job = calling_skills(job, [s for s in self._skills.values() if s not in fragments and s.name != own])
            candidate = whole_job(job)
            twin = self._twin_of(candidate) if candidate else None
        if candidate is None:
            raise NotSavedError("No skill was saved: its code cannot go into a function. Ask for the job as one.")
        is_draft = twin is None or (twin in fragments and twin.status != "verified")
        old = self._earlier_version(job, candidate, [*fragments, *filter(None, [twin])]) if is_draft else None
        if twin and not old and not self._renames(twin):
            return await self._keep(job, candidate, twin, [skill for skill in fragments if skill is not twin])
        fragments += [twin] if twin and twin not in fragments else []
        name = await self._store(job, candidate, old, [skill for skill in fragments if skill is not old])
        if job.left_out:
            self.ctx.emit(
                Notice(
                    f"{name} does not write {some_of(job.left_out)}, which was made before a later correction. "
                    "If it should, ask for that again, and save again."
                )
            )
        return name

    def _twin_of(self, candidate: Candidate) -> Skill | None:
        mark = candidate.fingerprint
        twins = [skill for skill in self._skills.values() if skill.fingerprint == mark]
        rewritten = [
            s for s in self._skills.values() if s.metadata.get("job") == mark and s.metadata["digest"] == s.digest
        ]
        return next(iter([*twins, *rewritten]), None)

    def _renames(self, twin: Skill) -> bool:
        """`/save NAME` may name what this session has just saved under a name of its own choice."""
        is_new = is_ours(twin, self.library) and twin.metadata.get("session") == self.work.session and twin.version == 1
        is_free = is_new and "kept" not in twin.metadata and not is_relied_on(twin, self._skills)
        return bool(self.name) and valid_name(self.name) != twin.name and is_free

    def _earlier_version(
        self, job: Job, new: Candidate, parts: list[Skill] | None = None, by_name_only: bool = False
    ) -> Skill | None:
        """`parts` are fragments of the job. One that was never more than a draft is not an earlier version of it."""
        given = valid_name(self.name) if self.name else ""
        names = [given] if given else [valid_name(new.function)] if new.function else []
        callers = set(skills_called(job, self._skills).values())
        skills = [
            skill
            for skill in self._skills.values()
            if is_ours(skill, self.library)
            and skill.fingerprint != new.fingerprint
            and (not (given or by_name_only) or any(has_name(skill, name) for name in names))
            and not (
                skill in (parts or ())
                and skill.metadata.get("status") != "verified"
                and "job" not in skill.metadata
                and (new.wrapped or skill.name not in names)
            )
        ]
        while old := earlier_version(job, new, names, skills):
            if not callers or callers.isdisjoint(
                s.name for s in [old, *dependents_of(old.name, self._skills.values())]
            ):
                return old
            skills.remove(old)  # A skill cannot call itself.
        return None

    async def _keep(self, job: Job, candidate: Candidate, twin: Skill, fragments: list[Skill]) -> str:
        """The job is a skill already."""
        if twin.metadata.get("turn") != self.work.id and vouches_for(self.work, twin, self.library):
            await add_use(self.ctx, self.library, await self._trial(), job, twin, candidate.renamed(twin.name))
        if self.asked and is_ours(twin, self.library):
            await asyncio.to_thread(skill_files.set_metadata, twin, kept="by the user")
        await self._fold(fragments, twin.name)
        if self.asked and not fragments:
            raise NotSavedError(f"That work is already the skill {twin.name}.")
        return twin.name

    async def _store(self, job: Job, first: Candidate, old: Skill | None, fragments: list[Skill] | None = None) -> str:
        if objection := first.objection(self.ctx.mask):
            raise NotSavedError(f"No skill was saved: {objection}.")
        writer = Writer(self.ctx, self.library, await self._trial(), job)
        facts = {
            "job": first.fingerprint if first.wrapped and first.whole else "",
            "function": first.function if first.wrapped else "",
            "kept": "by the user" if self.asked else "",
        }
        if old:
            candidate = first.renamed(old.name)
            versioning = Versioning(writer, old, self.asked)
            versioning.require_permission(candidate)
            outcome = await self._tested(job, candidate, await reproduce(self.ctx, writer.trial, job, candidate))
            if await versioning.add(candidate, outcome, self._status(candidate, outcome), facts):
                await self._fold(fragments or [], old.name)
                return old.name
        candidate, outcome = await self._best(job, first, fragments or [])
        outcome = await self._tested(job, candidate, outcome)
        moved = await self._remove([skill for skill in fragments or () if skill.name == candidate.name])
        try:
            await writer.create(candidate, outcome, self._status(candidate, outcome), facts)
        except BaseException:
            for place in moved:
                place.rename(Path(self._skills[candidate.name].path))
            raise
        await self._fold([skill for skill in fragments or () if skill.name != candidate.name], candidate.name)
        return candidate.name

    async def _best(self, job: Job, first: Candidate, fragments: list[Skill]) -> tuple[Candidate, Reproduction]:
        """The first form of the job that reproduces its result, or else the one that needed no model."""
        fallback = None
        async for form in self._forms(job, first):
            candidate = form.renamed(await self._free_name(valid_name(self.name or form.name), fragments))
            outcome = await reproduce(self.ctx, await self._trial(), job, candidate)
            if outcome.case:
                return candidate, outcome
            fallback = (candidate, outcome) if form.wrapped or not first.wrapped else fallback
        assert fallback
        return fallback

    async def _forms(self, job: Job, first: Candidate) -> AsyncIterator[Candidate]:
        if not (first.wrapped and first.whole):
            yield first
            return
        rewrites_well = profile_of(self.ctx.reflector).rewrites_well
        if not rewrites_well:
            yield first
        rewritten = await rewrite(self.ctx, job, set(skills_called(job, self._skills).values()))
        if rewritten.candidate and not rewritten.candidate.objection(self.ctx.mask):
            yield rewritten.candidate
        if rewrites_well:
            yield first.renamed(rewritten.name or first.name)

    async def _tested(self, job: Job, candidate: Candidate, outcome: Reproduction) -> Reproduction:
        """Code that a replay cannot run, since it needs the network or the like, is saved only on request."""
        if outcome.case:
            await self._require_usual_inputs(job, candidate, outcome.case)
            return outcome
        trial = await self._trial()
        why = await explain(self.ctx, trial, job, outcome)
        if self.asked and why.needs_outside:
            await trial.begin(candidate.name, candidate.source)
            if (await trial.sandbox.execute(f"import {candidate.name}")).status == "ok":
                self.ctx.emit(Notice(f"{candidate.name} has no test: {why.text}"))
                return outcome
        way_out = " /save keeps it with no test." if why.needs_outside and not self.asked else ""
        raise NotSavedError(f"{candidate.name} was not saved as a skill: {why.text}{way_out}")

    async def _require_usual_inputs(self, job: Job, candidate: Candidate, case: Replay) -> None:
        """The new skill's profile takes the place of those that it calls, so it would hide their drift."""
        if self.work.verified_by == "user":
            return
        trial, caller = await self._trial(), (candidate.name, candidate.source)
        for name in sorted(set(skills_called(job, self._skills).values())):
            if await has_drifted(trial, self.library, self._skills[name], case, caller):
                raise NotSavedError(
                    f"{candidate.name} was not saved as a skill: it calls {name} on inputs that {name} was not made "
                    "for. If the result is right, say /good."
                )

    def _status(self, candidate: Candidate, outcome: Reproduction) -> Outcome:
        vouched = self.work.verified_by in ("check", "user") or (self.work.verified and not self.work.drifted)
        return "verified" if vouched and outcome.case and candidate.gave_result else "unverified"

    async def _free_name(self, wanted: str, fragments: list[Skill]) -> str:
        if any(skill.name == wanted for skill in fragments):
            return wanted
        trial = await self._trial()
        await trial.begin()
        for name in itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2))):
            in_workdir = f"{name}.py" in self.work.files.paths()
            if not (name in self._skills or in_workdir or await jobs.is_importable(trial.sandbox, name)):
                return name
        raise AssertionError

    async def _fold(self, fragments: list[Skill], name: str) -> None:
        if await self._remove(fragments):
            names, place = some_of([skill.name for skill in fragments]), self.library.workspace.recovered
            self.ctx.emit(Notice(f"{name} takes the place of {names}. The earlier files are in {place}."))

    async def _remove(self, skills: list[Skill]) -> list[Path]:
        return [await asyncio.to_thread(skill_files.remove, Path(s.path), self.library.workspace) for s in skills]

    async def _trial(self) -> Trial:
        """It is started at its first use, since most turns need none."""
        if self._open_trial is None:
            sandbox = await self._exits.enter_async_context(self.ctx.sandbox.trial())
            self._open_trial = Trial(sandbox, self.library.workspace, self.ctx.sandbox.spec.workdir)
        return self._open_trial
