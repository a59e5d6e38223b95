"""The hook for skills: it offers those that bear on the task and saves new ones."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from ..checkpoints.checkpointer import Checkpoint
from ..common import memory_calls
from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.prompt import Prompt
from ..core.results import AttemptResult
from ..errors import InputError
from ..events import DriftFound, Response, Step
from ..prompts import prompt as template
from ..small_models.profile import profile_of
from .extraction.trajectory import Trajectory, TurnWork
from .library import Library
from .offering import Offer, offer_skills, written_out


class TurnRecord(Protocol):
    """What the session has recorded of a turn. `steps` are those whose effects stand."""

    id: str
    task: str
    start: Checkpoint
    steps: list[Step]
    response: Response | None


class SkillsHook(Hooks):
    """`earlier` are the session's earlier turns. `taught` gives the user's lessons that this one saw."""

    def __init__(
        self, library: Library, turn: TurnRecord, earlier: Sequence[TurnRecord], taught: Callable[[], tuple[str, ...]]
    ) -> None:
        self._library = library
        self._turn = turn
        self._earlier = earlier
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
        from .extraction.saving import Saver  # Much code, which no turn needs before its end.
        from .extraction.verdicts import accept, reject

        verdict = result.verdict
        verified_by = (verdict.by or "check") if verdict.outcome == "verified" else ""
        saver = Saver(ctx, self._library, self._trajectory(ctx, result.answer, verified_by))
        if result.is_revision:
            saved = self._turn.response.skills_saved if self._turn.response else ()
            await (reject if verdict.outcome == "failed" else accept)(saver, saved)
            return
        if verdict.outcome != "failed":
            await saver.save()

    async def save_on_request(self, ctx: RunContext, response: Response, name: str | None) -> None:
        from .extraction.saving import Saver

        work = self._trajectory(ctx, response.text, _verified_by(response))
        # After "thanks", or a question about the result, the work to save is that of the turn before.
        while len(work.turns) > 1 and not work.turn.steps:
            before = self._earlier[len(work.turns) - 2].response
            work = replace(work, turns=work.turns[:-1], verified_by=work.verified_by or _verified_by(before))
        if work.turn.rejected and len(work.turns) <= len(self._earlier):
            raise InputError("The last turn ran no code, and the one before it counts as failed.")
        await Saver(ctx, self._library, work, asked=True, name=name or "").save()

    async def signatures_of(self, name: str) -> Sequence[str] | None:
        skill = (await asyncio.to_thread(self._library.skills)).get(name)
        return skill.signatures if skill else None

    def write_out_example(self) -> None:
        self._writes_out = True

    def _trajectory(self, ctx: RunContext, answer: str, verified_by: str) -> Trajectory:
        code = "\n".join(step.code for turn in (*self._earlier, self._turn) for step in turn.steps)
        ours = [tool.name for tool in ctx.sandbox.spec.tools if tool.harmless and f"def {tool.name}(" not in code]
        names = [name for name in memory_calls.NAMES if name in ours]
        turns = (
            *(_work_of(turn, names) for turn in self._earlier),
            replace(_work_of(self._turn, names), answer=answer),
        )
        drifted = frozenset(event.skill for event in ctx.events if isinstance(event, DriftFound))
        return Trajectory(ctx.session, turns, ctx.checkpointer.files, verified_by, self._taught(), drifted)


def _work_of(turn: TurnRecord, memory_functions: Sequence[str]) -> TurnWork:
    answer, status = (turn.response.text, turn.response.status) if turn.response else ("", "")
    steps = tuple(memory_calls.without_memory_calls(step, memory_functions) for step in turn.steps)
    return TurnWork(turn.id, turn.task, steps, turn.start.files, answer, rejected=status == "failed")


def _verified_by(response: Response | None) -> str:
    if response is None or response.status != "verified":
        return ""
    return (response.verdict and response.verdict.by) or "check"
