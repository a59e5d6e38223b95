"""The hook that tells model and user when a skill's job is done on inputs that have drifted."""

import asyncio
from collections.abc import Sequence

from ...common.notes import Note
from ...core.context import RunContext
from ...core.hooks import Hooks
from ...errors import InputError
from ...events import DriftFound, Notice, Step
from ...models.model_client import Reply
from ...sandbox import drift_jobs
from ...sandbox.drift_jobs import DriftReport
from ...sandbox.jobs import JobError
from ..library import Library
from .guarding import without_inputs
from .same_job import SameJob
from .store import ProfileStore

_DRIFT = (
    "The inputs of {skill} differ from those that it was made for, so its result here may be wrong. Its status, even "
    "`verified`, does not vouch for this call. Look into each change before you use the result, and tell the user."
)
_WITHOUT_CALL = (
    "The file that this code read differs from those that the skill {skill} was made for. Look into each change "
    "before you answer, and tell the user."
)
_UNCHECKED = "The inputs of {skill} were not all compared with those that it was made for."


class DriftHook(Hooks):
    """The guest watches the profiled skills during each action. A library with no profile costs the guest nothing."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._store = ProfileStore(library)
        self._profiled: set[str] | None = None
        self._told: set[tuple[str, ...]] = set()
        self._same_job = SameJob(library)

    async def after_reply(self, ctx: RunContext, reply: Reply, steps: Sequence[Step]) -> None:
        """Before each action, since the kernel may have been replaced or restored since the last."""
        if not reply.message.actions:
            return
        if self._profiled is None:
            self._profiled = await asyncio.to_thread(self._store.names)
        if self._profiled:
            try:
                await drift_jobs.watch(ctx.sandbox, self._profiled)
            except JobError as error:
                ctx.emit(Notice(f"The inputs of skills are not checked in this action: {error}"))

    async def after_step(self, ctx: RunContext, step: Step) -> list[Note]:
        try:
            called = await drift_jobs.stop_watching(ctx.sandbox) if self._profiled else []
        except JobError as error:
            ctx.emit(Notice(f"The inputs of skills were not checked in this action: {error}"))
            return []
        notes = []
        for report in [await self._check(ctx, name, step.result.status != "ok") for name in called]:
            if report.drift:
                notes += _tell(ctx, report, _DRIFT)
            if report.unchecked and report.unchecked not in self._told:
                self._told.add(report.unchecked)
                said = " ".join([_UNCHECKED.format(skill=report.skill), *report.unchecked])
                ctx.emit(Notice(said))
                notes.append(Note("drift", said))
        if self._profiled and (found := await self._same_job.drift_in(ctx, step, self._profiled, called)):
            notes += _tell(ctx, found, _WITHOUT_CALL)
        return notes

    async def _check(self, ctx: RunContext, name: str, has_failed: bool) -> DriftReport:
        try:
            skill = await asyncio.to_thread(self._library.get, name)
            profile = await asyncio.to_thread(self._store.of, skill)
            if profile.inputs:
                return await drift_jobs.check_watched(ctx.sandbox, name, profile.inputs, has_failed)
        except (InputError, JobError) as error:
            return DriftReport(name, unchecked=(str(error),))
        return without_inputs(name, profile) if profile.cases else DriftReport(name)


def _tell(ctx: RunContext, report: DriftReport, lead: str) -> list[Note]:
    if (event := DriftFound(report.skill, report.drift)) not in ctx.events:
        ctx.emit(event)
    return [Note("drift", text) for text in (lead.format(skill=report.skill), *report.drift)]
