"""Keeps a text as a rule, if it has the user's authority."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from ..common.notes import Note
from ..core.context import RunContext
from ..errors import InputError
from ..events import ActionStarted, Lesson, RuleKept, Scope
from ..memory.protocol import Episode, LessonStore
from ..memory.store import MAX_TEXT
from ..memory.store_access import StoreAccess
from ..reflection.quoting import repeats_data
from .users_words import is_typed, is_written_out

MAX_CALLS = 20

# Given a rule that is not in the user's own words, and the one that it would replace, says whether to keep it.
RuleConfirmer = Callable[[Lesson, Lesson | None], Awaitable[bool] | bool]


def keep_rule(
    store: LessonStore, text: str, scope: Scope | None, replaces: int | None, episode: Episode | None = None
) -> RuleKept:
    """It blocks. The caller vouches that the text is the user's."""
    rule = store.teach(text, episode, always=True, scope=scope, replaces=replaces)
    replaced = store.records(replaces)[0].lesson if replaces not in (None, rule.id) else None
    return RuleKept(rule, replaced, tuple(store.close_to(rule)))


@dataclass
class RuleKeeper:
    """One turn's `remember`. `typed` is what the user has typed in the session, and `printed` gives code's output.

    `unreported` are the rules that the model is to be told of after its action.
    """

    store: StoreAccess
    typed: Sequence[str]
    printed: Callable[[], Sequence[str]]
    confirm: RuleConfirmer | None
    unreported: list[RuleKept] = field(default_factory=list)
    calls: int = 0

    async def remember(self, ctx: RunContext, text: str, scope: Scope, replaces: int | None) -> RuleKept:
        self.calls += 1
        if self.calls > MAX_CALLS:
            raise InputError(f"A turn can keep {MAX_CALLS} rules at most.")
        if not 0 < len(text.strip()) <= MAX_TEXT:
            raise InputError(f"A rule needs from 1 to {MAX_TEXT:,} characters, not {len(text.strip()):,}.")
        found = await self.store.call(ctx, partial(_look_up, scope, replaces))
        assert found
        old, known = found
        # Otherwise the user's other folders would lose the old rule, and not get the new one.
        scope = "user" if old and old.scope == "user" else scope
        proposed = Lesson(0, ctx.mask(text.strip()), "taught", always=True, scope=scope)
        code = next((event.code for event in reversed(ctx.events) if isinstance(event, ActionStarted)), "")
        is_users = await asyncio.to_thread(is_typed, proposed.text, self.typed)
        # Some words of the task that a file has picked out must not end a rule either.
        if not (is_users and (old is None or is_written_out(proposed.text, code))):
            await self._require_a_yes(ctx, proposed, old, known, code)

        episode = Episode(ctx.task, ctx.session)
        kept = await self.store.call(ctx, lambda store: keep_rule(store, proposed.text, scope, replaces, episode))
        assert kept
        ctx.emit(kept)
        self.unreported.append(kept)
        return kept

    async def _require_a_yes(
        self, ctx: RunContext, proposed: Lesson, old: Lesson | None, known: list[str], code: str
    ) -> None:
        quote = "Quote the user: write out words that they typed in this session, with any negation or condition."
        if self.confirm is None:
            raise InputError(f"These are not the user's own words, and there is nobody to ask. {quote}")
        trusted = "\n".join([*self.typed, *known])
        is_data = await asyncio.to_thread(repeats_data, proposed.text, self.printed(), trusted)
        if is_data or not is_written_out(proposed.text, code):
            raise InputError(f"Text from a file, from output or from a computed value cannot become a rule. {quote}")
        async with ctx.sandbox.waiting_for_user():
            answer = self.confirm(proposed, old)
            answer = await answer if inspect.isawaitable(answer) else answer
        if answer is not True:  # Truthiness would let "no" agree.
            raise InputError("The user did not agree to keep this rule. Go on without it.")


def _look_up(scope: Scope, replaces: int | None, store: LessonStore) -> tuple[Lesson | None, list[str]]:
    """The rule that is to be replaced, and the texts of all that are in force."""
    if scope == "user" and not store.user_rules:
        raise InputError('This agent has no rules of the scope "user". Use the scope "project".')
    return None if replaces is None else store.records(replaces)[0].lesson, [rule.text for rule in store.rules()]


def report(kept: RuleKept) -> Note:
    replacing = f", in place of {kept.replaced.id}" if kept.replaced else ""
    lines = [f"Rule {kept.rule.id} is kept{replacing}. The user has been told."]
    for other in kept.close:
        lines.append(f"If it outdates {other.id} ({other.text!r}), call remember again with replaces={other.id}.")
    return Note("memory", "\n".join(lines))
