"""The hook for rules: it puts them into every request, and keeps those that the user states."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace

from ..common.notes import Note
from ..common.text import counted, paragraphs, shorten
from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.prompt import Prompt
from ..core.results import AttemptResult
from ..errors import ModelError
from ..events import Lesson, Notice, RulesShown, Step
from ..memory.retriever import Retriever
from ..memory.store import MAX_TEXT
from ..memory.store_access import StoreAccess, TurnNotices
from ..models import prices
from ..models.base import Request
from ..models.model_client import BudgetExceededError
from ..prompts import prompt as template
from ..reflection.learning import Learning
from ..reflection.lesson_notes import lesson_named_by
from ..small_models.profile import profile_of
from .keeping import RuleKeeper, keep_rule, report
from .showing import Choice, as_note, as_paragraph, budget_for, choose
from .users_words import is_typed, sentences_like, sounds_like_a_rule

_STATED = re.compile(r"RULE:[\s*]*(.*)")


class RulesHook(Hooks):
    """`functions` names the kernel's memory functions that the model may call.

    `judges_corrections` is set if the user's reason for a bad verdict is kept only where it states a rule. Without
    `reflect`, no model decides that.
    """

    def __init__(
        self,
        store: StoreAccess,
        learning: Learning,
        keeper: RuleKeeper,
        functions: Sequence[str],
        judges_corrections: bool,
        reflect: bool,
    ) -> None:
        self._store = store
        self._learning = learning
        self._keeper = keeper
        self._functions = functions
        self._judges_corrections = judges_corrections
        self._reflect = reflect

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> Prompt | None:
        """Rules end the system prompt, which compaction never touches and which changes only when they do."""
        if (rules := await self._store.call(ctx, lambda store: store.rules())) is None:
            return None
        await self._withdraw_outdated_notes(ctx)
        choice, profile = await self._choose(ctx, rules), profile_of(ctx.model)
        functions = [template(name) for name in self._functions] if profile.uses_memory_functions else []
        system = [*prompt.system[:1], *functions, *prompt.system[1:]]
        in_system = choice.fixed if profile.heeds_system_prompt else ()
        if in_system:
            system.append(as_paragraph(in_system, choice.shown))
        after_task = profile.rules_beside(prompt.example, choice.shown[len(in_system) :])
        notes = (as_note(rule, choice.shown) for rule in after_task)
        return replace(prompt, system=tuple(system), reminders=(*prompt.reminders, *notes))

    async def before_model_call(self, ctx: RunContext, request: Request) -> Request | None:
        """Without the rules, a judge or a critic would take it for a mistake that they were followed."""
        if request.purpose not in ("judge", "critique") or not self._learning.rules:
            return None
        rules = await self._store.try_call(ctx, lambda store: store.rules()) or []
        followed = [rule for rule in rules if rule.id in self._learning.rules]
        return (
            replace(request, system=paragraphs(request.system, as_paragraph(followed, followed))) if followed else None
        )

    async def after_step(self, ctx: RunContext, step: Step) -> list[Note]:
        kept, self._keeper.unreported = self._keeper.unreported, []
        for event in kept:
            self._learning.note_rules(event)
        return list(map(report, kept))

    async def on_verdict(self, ctx: RunContext, result: AttemptResult) -> None:
        why, episode = result.verdict.evidence, self._learning.correction
        if not (self._judges_corrections and result.is_revision and why and episode and self._store.is_on):
            return
        if len(text := await self._rule_in(ctx, why)) > MAX_TEXT:
            ctx.emit(Notice(f"That is not kept as a rule, since a rule can have {MAX_TEXT:,} characters at most."))
        elif text and (kept := await self._store.try_call(ctx, lambda s: keep_rule(s, text, None, None, episode))):
            ctx.emit(kept)

    async def _choose(self, ctx: RunContext, rules: Sequence[Lesson]) -> Choice:
        if not rules:
            return Choice(())
        budget = budget_for(prices.context_window(ctx.model.info))
        choice = await asyncio.to_thread(choose, rules, ctx.task, budget, Retriever(TurnNotices(ctx), loosely=True))
        shown = RulesShown(tuple(rule.id for rule in choice.shown))
        if shown not in ctx.events:
            ctx.emit(shown)
            if left_out := len(rules) - len(shown.ids):
                ctx.emit(
                    Notice(
                        f"The rules take more than {budget:,} characters, so the model is shown the newest and the "
                        f"most relevant, and not the other {counted(left_out, 'rule')}. Forget any that are old."
                    )
                )
        self._learning.note_rules(shown)
        return choice

    async def _withdraw_outdated_notes(self, ctx: RunContext) -> None:
        """Earlier turns may have shown a rule or a taught lesson that has since been replaced or forgotten."""
        notes = {note for message in ctx.conversation.history.messages for note in message.notes}
        if named := {note: lesson_id for note in notes if (lesson_id := lesson_named_by(note))}:
            in_force = await self._store.call(ctx, lambda store: store.in_force(set(named.values()))) or set()
            ctx.conversation.withdraw({note for note, lesson_id in named.items() if lesson_id not in in_force})

    async def _rule_in(self, ctx: RunContext, why: str) -> str:
        """The part of the user's complaint that will hold next time, if any does. It is always in their words."""
        reply = ""
        if self._reflect and profile_of(ctx.reflector).judges_well:
            question = f"Task: {shorten(ctx.task, 2_000)}\n\nThe user's complaint: {shorten(why, 4_000)}"
            try:
                reply = await ctx.ask(template("stated_rule"), question, "rule")
            except (ModelError, BudgetExceededError) as error:
                ctx.emit(Notice(f"No model could say whether that is a rule, so its wording decides. {error}"))
        if not (found := _STATED.search(reply)):
            return why if sounds_like_a_rule(why) else ""
        quoted = found[1].strip(' *`"\u201c\u201d')
        if re.match(r"none\b(?! of)|$", quoted, re.IGNORECASE):
            return ""
        return quoted if is_typed(quoted, [why]) else sentences_like(quoted, why)
