"""How rules are worded on the screen."""

from ...common.text import one_line
from ...events import Lesson, RuleKept


def reach_of(rule: Lesson) -> str:
    return "all your folders" if rule.scope == "user" else "this project"


def kept_line(kept: RuleKept, forget_command: str) -> str:
    """The whole rule is shown, since it will be obeyed."""
    rule = kept.rule
    replaced = f'. It replaces {kept.replaced.id}, "{one_line(kept.replaced.text, 100)}".' if kept.replaced else ""
    what = f'Added lesson {rule.id}, a rule for {reach_of(rule)}: "{one_line(rule.text, 1000)}"'
    return f"{what} (to forget it: {forget_command} {rule.id}){replaced}"


def both_lines(new: Lesson, old: Lesson) -> str:
    return f"These seem to be about the same thing:\n  {new.id} (newer): {new.text}\n  {old.id}: {old.text}"


def status_of(lesson: Lesson) -> str:
    if lesson.always and lesson.status == "taught":
        return "user rule" if lesson.scope == "user" else "rule"
    return lesson.status
