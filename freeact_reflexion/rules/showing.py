"""Chooses the rules that a request has room for, and words them."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..common.dates import local_date
from ..common.notes import Note, without_labels
from ..events import Lesson
from ..memory.listed_index import ListedIndex
from ..memory.retriever import Retriever
from ..memory.words import are_close, loose_relevance, terms
from ..prompts import prompt
from ..reflection.lesson_notes import subject_of

# About 2,000 tokens. A small context window gets less.
RULE_CHARACTERS = 8_000
# When not all fit, this much of the budget still goes to the newest, whatever the task.
FIXED_SHARE = 0.75
LABEL_CHARACTERS = 70


@dataclass(frozen=True)
class Choice:
    """The `fixed` rules are the same for every task, so they can be cached. Both lists are newest first."""

    fixed: tuple[Lesson, ...]
    for_task: tuple[Lesson, ...] = ()

    @property
    def shown(self) -> tuple[Lesson, ...]:
        return (*self.fixed, *self.for_task)


def budget_for(context_window: int | None) -> int:
    return min(RULE_CHARACTERS, context_window // 2) if context_window else RULE_CHARACTERS


def choose(rules: Sequence[Lesson], task: str, budget: int, retriever: Retriever) -> Choice:
    """`rules` are newest first."""
    if sum(map(_size, rules)) <= budget:
        return Choice(tuple(rules))
    fixed = _as_many_as_fit(rules, int(budget * FIXED_SHARE))
    rest = {rule.id: rule for rule in rules if rule not in fixed}
    index = ListedIndex({rule.id: ([terms(rule.text)], rule.text) for rule in rest.values()}, loose_relevance)
    matches = retriever.search(index, task)
    ranked = sorted((rule for rule in rest.values() if rule.id in matches), key=lambda rule: -matches[rule.id].score)
    relevant = _as_many_as_fit(ranked, budget - sum(map(_size, fixed)))
    return Choice(fixed, tuple(rule for rule in rules if rule in relevant))


def as_paragraph(rules: Sequence[Lesson], shown: Sequence[Lesson]) -> str:
    """For the system prompt. Each rule is one item of a list, however many lines it has."""
    items = (f"- [{_label(rule, shown)}] " + "\n  ".join(_lines(rule.text)) for rule in rules)
    return "\n".join([prompt("rules"), *items])


def as_note(rule: Lesson, shown: Sequence[Lesson]) -> Note:
    return Note(f"the user's {_label(rule, shown)}", rule.text, subject_of(rule))


def _label(rule: Lesson, shown: Sequence[Lesson]) -> str:
    parts = [f"rule {rule.id}", local_date(rule.time) or "undated"]
    if rule.scope == "user":
        parts.append("scope user")
    if older := next((other for other in shown[shown.index(rule) + 1 :] if are_close(rule.text, other.text)), None):
        parts.append(f"newer than rule {older.id}")
    return ", ".join(parts)


def _lines(text: str) -> list[str]:
    return list(filter(str.strip, without_labels(text).splitlines()))


def _size(rule: Lesson) -> int:
    return len(rule.text) + LABEL_CHARACTERS


def _as_many_as_fit(rules: Sequence[Lesson], room: int) -> tuple[Lesson, ...]:
    chosen = []
    for rule in rules:
        if _size(rule) <= room:
            chosen.append(rule)
            room -= _size(rule)
    return tuple(chosen)
