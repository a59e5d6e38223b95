"""How lessons and findings are shown to a model."""

from collections.abc import Iterable

from ..events import Lesson
from ..notes import note
from ..text import fenced

# About 600 tokens: all that one recall may add to a request.
RECALL_CHARACTERS = 2_000

_LABELS = {"taught": "The user taught you", "confirmed": "Lesson from earlier work"}


def lesson_note(lesson: Lesson) -> str:
    fix = f"\nThis code worked:\n{fenced(lesson.fix, '')}\n" if lesson.fix else ""
    return note(_LABELS.get(lesson.status, "Untested idea from earlier work"), lesson.text + fix)


def within_budget(lessons: Iterable[Lesson]) -> list[Lesson]:
    chosen, room = [], RECALL_CHARACTERS
    for lesson in lessons:
        if (size := len(lesson_note(lesson))) <= room:
            chosen.append(lesson)
            room -= size
    return chosen


def findings_text(findings: Iterable[str]) -> str:
    lines = "\n".join(f"- {finding}" for finding in findings)
    return lines and f"Findings:\n{lines}"
