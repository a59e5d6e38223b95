"""The hook that enters a turn's uses of skills in their track record, and revises them at the user's verdict."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.results import AttemptResult
from ..errors import InputError
from ..events import DriftFound, Notice, SkillUsed, Step, Verdict
from .library import Library, is_bundled
from .skill import Skill
from .track_record import Use
from .usage import uses_in


class SkillCreditHook(Hooks):
    """`turn` is the turn's id, and `earlier_steps` are those of the session's earlier turns."""

    def __init__(self, library: Library, turn: str, earlier_steps: Sequence[Step]) -> None:
        self._library = library
        self._turn = turn
        self._earlier_steps = earlier_steps

    async def on_verdict(self, ctx: RunContext, result: AttemptResult) -> None:
        if not result.steps:
            return
        try:
            if result.is_revision:
                for notice in await asyncio.to_thread(self._revise, result.verdict):
                    ctx.emit(Notice(notice))
                return
            skills = await asyncio.to_thread(self._library.skills)
            uses = uses_in(self._earlier_steps, result.steps, skills)
            for name in uses:
                ctx.emit(SkillUsed(name))
            drifted = {event.skill for event in ctx.events if isinstance(event, DriftFound)}
            for name, ran in uses.items():
                if self._library.saved and name not in drifted:  # A call on drifted inputs says nothing of the skill.
                    await asyncio.to_thread(self._count, skills[name], Use(self._turn, ran, result.verdict.outcome))
        except (InputError, OSError) as error:
            ctx.emit(Notice(f"The use of skills was not counted: {error}"))

    def _count(self, skill: Skill, use: Use) -> None:
        """A bundled skill fails by what it is given."""
        if use.worked or not is_bundled(skill.path):
            self._library.record.add_use(skill, use)

    def _revise(self, verdict: Verdict) -> list[str]:
        """Return what the user is to be told of skills whose status has changed."""
        before, rejected = self._library.skills(), verdict.outcome == "failed"

        def revised(name: str, use: Use) -> Use:
            if name in before and is_bundled(before[name].path):
                return replace(use, undone=rejected)
            return replace(use, outcome=verdict.outcome, rejected=rejected)

        self._library.record.revise(self._turn, revised)
        changed = (
            skill for name, skill in self._library.skills().items() if skill.status != before.get(name, skill).status
        )
        return [f"The skill {skill.name} is now {skill.status}." for skill in changed]
