"""How lessons, critiques and findings are shown to the acting model.

Lessons derive from untrusted output. They go into user messages as marked notes, and never into
the system prompt, which also leaves the cached prefix alone.
"""

import re
from collections.abc import Iterable

from ..events import Lesson
from ..text import fenced, shorten

# About 600 tokens: all that one recall may add to a request.
RECALL_CHARACTERS = 2_000
MAX_NOTE = 1_400

_NOTE = re.compile(rf"\s*(<note>(?:(?!<note>).){{0,{MAX_NOTE}}}?</note>)", re.DOTALL)
_TAG = re.compile(r"</?note>", re.IGNORECASE)
_LABELS = {"taught": "The user taught you", "confirmed": "Lesson from earlier work"}


def note(label: str, text: str) -> str:
    return f"<note>{shorten(f'{label}: {_TAG.sub(str(), text)}', MAX_NOTE)}</note>"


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


def notes_in(text: str) -> tuple[str, list[str]]:
    """Split a message into its other text and its notes, which shrinking has to spare."""
    return _NOTE.sub("", text), _NOTE.findall(text)[-6:]
