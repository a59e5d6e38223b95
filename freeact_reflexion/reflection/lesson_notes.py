"""Chooses and words the lessons that a model is shown."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ..common.notes import MAX_NOTE, Note
from ..common.text import fenced
from ..events import Lesson
from ..memory.words import FILE_NAME

# About 600 tokens: all that one recall may add to a request.
RECALL_CHARACTERS = 2_000

_LABELS = {"taught": "the user taught you", "confirmed": "lesson from earlier work"}
_SOME_FILE = "FILE"


def for_task(lesson: Lesson, origins: Iterable[str], task: str) -> Lesson:
    """Name this task's files in place of the old task's. A weak model copies the name, and reads the wrong file."""
    if lesson.status == "taught":
        return lesson
    named, stand_ins = _files(task), {}
    for earlier in map(_files, origins):
        for old in (name for name in earlier if name not in named):
            suffix = old[old.rindex(".") :]
            gone = [name for name in earlier if name not in named and name.endswith(suffix)]
            new = [name for name in named if name not in earlier and name.endswith(suffix)]
            stand_ins[old] = new[gone.index(old)] if len(new) == len(gone) else f"{_SOME_FILE}{suffix}"
    text, fix = (FILE_NAME.sub(lambda m: stand_ins.get(m[0], m[0]), part) for part in (lesson.text, lesson.fix))
    return replace(lesson, text=text, fix=fix)


def is_safe_to_copy(lesson: Lesson) -> bool:
    """It has been borne out, and is not about a file that this task has no counterpart of."""
    is_misplaced = re.search(rf"\b{_SOME_FILE}\.\w", lesson.text + lesson.fix)
    return lesson.status == "taught" or (lesson.status != "candidate" and not is_misplaced)


def _files(text: str) -> list[str]:
    return list(dict.fromkeys(FILE_NAME.findall(text[:20_000])))[:20]


def lesson_note(lesson: Lesson) -> Note:
    """A note is cut at a limit, so the code is left out where it would not be whole."""
    fix = f"\nThis code worked:\n{fenced(lesson.fix, '')}\n"
    shows_fix = lesson.fix and lesson.status in _LABELS and len(lesson.text + fix) < MAX_NOTE - 50
    label = _LABELS.get(lesson.status, "untested idea from earlier work")
    return Note(label, lesson.text + fix if shows_fix else lesson.text, subject_of(lesson))


def subject_of(lesson: Lesson) -> str:
    """The user's rules and lessons can be replaced, and their notes are then found again by this."""
    return f"lesson {lesson.id}" if lesson.status == "taught" else ""


def lesson_named_by(note: Note) -> int | None:
    match = re.fullmatch(r"lesson ([0-9]{1,18})", note.subject)
    return int(match[1]) if match else None


def within_budget(lessons: Iterable[Lesson]) -> list[Lesson]:
    """Untested ideas are often wrong, so one is shown only if nothing ranks above it."""
    chosen, room = list[Lesson](), RECALL_CHARACTERS
    for lesson in lessons:
        if lesson.status == "candidate" and chosen:
            continue
        if (size := len(str(lesson_note(lesson)))) <= room:
            chosen.append(lesson)
            room -= size
    return chosen
