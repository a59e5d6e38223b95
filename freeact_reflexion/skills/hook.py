"""The hook for skills: it offers those that bear on the task, counts their use, and saves new ones."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.prompt import Prompt
from ..core.results import AttemptResult
from ..events import Response, Step
from ..prompts import prompt as template
from ..small_models.profile import profile_of
from .extraction.proposing import Trajectory
from .extraction.saving import Saver
from .library import Library
from .offering import Offer, offer_skills, written_out
from .usage import count_uses


class TurnRecord(Protocol):
    """What the session has recorded of a turn. `steps` are those whose effects stand."""

    steps: list[Step]
    response: Response | None


class SkillsHook(Hooks):
    """`earlier_steps` are those of the session's earlier turns. `taught` gives the user's lessons that this one saw."""

    def __init__(
        self, library: Library, turn: TurnRecord, earlier_steps: tuple[Step, ...], taught: Callable[[], tuple[str, ...]]
    ) -> None:
        self._library = library
        self._turn = turn
        self._earlier_steps = earlier_steps
        self._taught = taught
        self._offer = Offer()
        self._writes_out = False

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> Prompt:
        profile = profile_of(ctx.model)
        if self._writes_out and self._offer.skill:
            self._offer = await asyncio.to_thread(written_out, self._offer.skill)
        elif profile.repeats_what_failed and prompt.retry_message:
            self._offer = Offer()
        else:
            self._offer = await offer_skills(ctx, self._library, profile.skills_offered)
        self._writes_out = False
        if ctx.sandbox.spec.skills and profile.searches_skills:
            prompt = replace(prompt, system=(*prompt.system[:1], template("find_skills"), *prompt.system[1:]))
        return replace(prompt, notes=(*prompt.notes, *self._offer.notes), example=self._offer.example)

    async def on_verdict(self, ctx: RunContext, result: AttemptResult) -> None:
        saver, outcome = Saver(ctx, self._library), result.verdict.outcome
        trajectory = self._trajectory(ctx, result.answer, verified=outcome == "verified")
        if result.is_revision:
            saved = self._turn.response.skills_saved if self._turn.response else ()
            await saver.record_verdict(saved, right=outcome != "failed")
            if saved:
                return
        else:
            failing = await count_uses(self._library, self._earlier_steps, self._turn.steps, result.verdict, ctx.emit)
            trajectory = replace(trajectory, failing=failing)
        if outcome != "failed":
            await saver.save(trajectory)

    async def save_on_request(self, ctx: RunContext, response: Response, name: str | None) -> None:
        trajectory = self._trajectory(ctx, response.text, verified=response.status == "verified")
        await Saver(ctx, self._library).save(trajectory, name, asked=True)

    async def signatures_of(self, name: str) -> Sequence[str] | None:
        skill = (await asyncio.to_thread(self._library.skills)).get(name)
        return skill.signatures if skill else None

    def write_out_example(self) -> None:
        self._writes_out = True

    def _trajectory(self, ctx: RunContext, answer: str, verified: bool) -> Trajectory:
        steps, files = tuple(self._turn.steps), ctx.checkpointer.files
        return Trajectory(
            ctx.task, answer, ctx.session, self._earlier_steps, steps, verified, files, ctx.start.files, self._taught()
        )
