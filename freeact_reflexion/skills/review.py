"""Marks the skills that were made under a rule that has since been replaced."""

import asyncio
from collections.abc import Callable, Collection
from functools import partial

from ..common.text import one_line
from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.prompt import Prompt
from ..core.results import AttemptResult
from ..errors import InputError
from ..events import Notice, RuleKept, SkillSaved, Step
from ..memory.protocol import LessonStore, Record
from ..memory.store_access import StoreAccess
from .library import Library


class ReviewHook(Hooks):
    """It looks before every attempt, since a rule may have been replaced from another folder or by a program."""

    def __init__(self, library: Library, store: StoreAccess) -> None:
        self._library = library
        self._store = store

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> None:
        await self._mark(ctx)

    async def after_step(self, ctx: RunContext, step: Step) -> None:
        if any(isinstance(event, RuleKept) and event.replaced for event in ctx.events):
            await self._mark(ctx)

    async def _mark(self, ctx: RunContext) -> None:
        for notice in await self._store.try_call(ctx, partial(mark_for_review, self._library)) or ():
            ctx.emit(Notice(notice))


class MadeUnderHook(Hooks):
    """Records the rules and taught lessons that a turn followed, for the skills that it has saved."""

    def __init__(self, library: Library, followed: Callable[[], Collection[int]]) -> None:
        self._library = library
        self._followed = followed

    async def on_verdict(self, ctx: RunContext, result: AttemptResult) -> None:
        await self.record(ctx)

    async def record(self, ctx: RunContext) -> None:
        saved, rules = [event.name for event in ctx.events if isinstance(event, SkillSaved)], self._followed()
        if not saved:
            return
        try:
            for skill in filter(None, map((await asyncio.to_thread(self._library.skills)).get, saved)):
                if rules or skill.review:
                    await asyncio.to_thread(self._library.record.made_under, skill, rules)
        except (InputError, OSError) as error:
            ctx.emit(Notice(f"It was not recorded which rules the skill follows: {error}"))


def mark_for_review(library: Library, store: LessonStore) -> list[str]:
    """Return a sentence for each skill that is newly marked. It blocks."""
    if not (library.saved and (replaced := store.replaced())):
        return []
    before, records = library.skills(), library.record.read()
    for skill in before.values():  # One that version 1 saved has the words of its lessons, and not their ids.
        taught = skill.metadata.get("taught", "")
        rules = [old.lesson.id for old in replaced if one_line(old.lesson.text, 1000) in taught]
        if rules and not (skill.name in records and records[skill.name].rules):
            library.record.made_under(skill, rules)
    library.record.mark_for_review({old.lesson.id: (old.replaced_by, _reason(old)) for old in replaced})
    marked = (skill for name, skill in library.skills().items() if skill.review and not before.get(name, skill).review)
    return [
        f"{skill.name}: {skill.review} If it is still right, run `skills confirm {skill.name}`." for skill in marked
    ]


def _reason(old: Record) -> str:
    successor = f" by rule {old.replaced_by}" if old.replaced_by else ""
    return f"This skill needs review, since it was made under rule {old.lesson.id}, which was replaced{successor}."
