"""The chat's commands for rules and lessons."""

import asyncio
import re
from collections.abc import Awaitable, Callable

from ...agent import CodeActAgent
from ...errors import InputError
from ...events import RuleKept, Scope
from ...memory.store import Memory
from ...rules.keeping import keep_rule
from ...rules.users_words import sounds_like_a_rule
from ...skills.library import Library
from ...skills.review import mark_for_review
from ...small_models.profile import profile_of
from ..terminal.render import Renderer
from ..terminal.rule_lines import both_lines, reach_of

Question = Callable[[str], Awaitable[bool]]

_USAGE = "/remember [--scope user] [--replaces ID] TEXT"
_FLAG = r"--(scope|replaces)[ =]+(\S+)|--always"


class MemoryCommands:
    """`ask` is None without a terminal."""

    def __init__(self, agent: CodeActAgent, renderer: Renderer, ask: Question | None) -> None:
        self._agent = agent
        self._render = renderer
        self._screen = renderer.screen
        self._ask = ask
        self._has_offered_remember = False

    @property
    def _memory(self) -> Memory:
        if (memory := self._agent.memory) is None:
            raise InputError("Memory is switched off. Start without --no-memory to keep lessons.")
        return memory

    def _offer_remember(self, message: str) -> None:
        """A small model keeps no rule by itself. The wording is only a guess, so this is said once."""
        cannot_keep = self._agent.memory and not profile_of(self._agent.model).uses_memory_functions
        if cannot_keep and not self._has_offered_remember and sounds_like_a_rule(message):
            self._has_offered_remember = True
            self._screen.quiet("A small model keeps no rule by itself. If that should always hold, use /remember.")

    async def lessons(self, rest: str) -> None:
        lessons = await asyncio.to_thread(self._memory.lessons)
        for lesson in lessons:
            reach = f" [a rule for {reach_of(lesson)}]" if lesson.always and lesson.status == "taught" else ""
            self._screen.quiet(f"{lesson.id} ({lesson.status}): {lesson.text}{reach}", "")
        if not lessons:
            self._screen.quiet("No lessons yet.", "")

    async def remember(self, rest: str) -> None:
        text, scope, replaces = _parsed(rest)
        memory = self._memory
        if scope == "user" and not memory.user_rules:
            raise InputError("This agent does not read your own rules. Leave out --scope user.")
        kept = await asyncio.to_thread(keep_rule, memory, self._agent.executor.mask(text), scope, replaces)
        self._render(kept)
        await self.settle(kept)

    async def forget(self, rest: str) -> None:
        ids = rest.replace(",", " ").split()
        if not (ids and all(map(_is_id, ids))):
            raise InputError("Say which to forget: /forget ID. /lessons shows the ids.")
        await asyncio.to_thread(self._memory.forget, map(int, ids))
        self._screen.quiet(f"Forgot {', '.join(ids)}.")

    async def settle(self, kept: RuleKept) -> None:
        """Offer to replace what a new rule is close to, and mark the skills that a replacement outdates."""
        memory, executor = self._memory, self._agent.executor
        for old in kept.close:
            if await asyncio.to_thread(memory.in_force, [old.id, kept.rule.id]) != {old.id, kept.rule.id}:
                continue
            self._screen.quiet(both_lines(kept.rule, old), "yellow")
            if self._ask is None:
                self._screen.quiet(f"Both are kept. To replace the older: /remember --replaces {old.id} TEXT")
            elif await self._ask(f"Replace {old.id}, which holds for {reach_of(old)}?"):
                await asyncio.to_thread(memory.link_replacement, old, kept.rule)
                self._screen.quiet(f"{old.id} is replaced.")
        for sentence in await asyncio.to_thread(mark_for_review, Library.of(executor.spec, executor.workspace), memory):
            self._screen.quiet(sentence, "yellow")


def _parsed(rest: str) -> tuple[str, Scope | None, int | None]:
    """Flags stand before or after the text. In the middle they are part of it."""
    flags, text = {}, rest.strip()
    while match := re.match(rf"(?:{_FLAG})(?:\s|$)", text) or re.search(rf"\s(?:{_FLAG})$", text):
        flags[match[1]] = match[2]
        text = (text[: match.start()] + text[match.end() :]).strip()
    scope, replaces = flags.get("scope", "").lower(), flags.get("replaces", "")
    if not text or scope not in ("", "project", "user") or (replaces and not _is_id(replaces)):
        raise InputError(f"Say what to remember: {_USAGE}")
    return text, "user" if scope == "user" else "project" if scope else None, int(replaces) if replaces else None


def _is_id(word: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,18}", word))
