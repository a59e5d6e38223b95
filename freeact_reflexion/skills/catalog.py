"""Lists every skill for a capable model, which is a better judge of what fits a task than a search by words."""

from collections.abc import Collection, Iterable, Sequence

from ..common.notes import MAX_NOTE, Note, without_labels
from ..common.text import one_line
from .library import is_bundled
from .skill import Skill

# About 4,000 tokens.
CATALOG_CHARACTERS = 16_000
# Descriptions are whole if they fit. Otherwise they are cut to the first of these lengths at which they do.
DESCRIPTION_LENGTHS = (1_024, 400, 200, 100)
LABEL = "skills"

_HEADING = "If one of these fits the task, first read it with print(skill_source(NAME))."
_TOO_MANY = "too many to list"
_ROOM_IN_NOTE = MAX_NOTE - len(f"Note ({LABEL}): ")


def catalog(library: Iterable[Skill], shown: Sequence[Note], described: Collection[str], budget: int) -> list[Note]:
    """The notes that add what the conversation lacks. It has the notes `shown`, and the skills `described` in full.

    The system prompt names the bundled skills, so there is no list while they are the only ones.
    """
    skills = [skill for skill in library if skill.kind != "tool" and skill.status != "flagged"]
    subjects = [note.subject for note in shown if note.label == LABEL]
    known = {*described, *(name for subject in subjects for name in subject.split("/"))}
    new = [skill for skill in skills if skill.name not in known]
    if _TOO_MANY in subjects or all(is_bundled(skill.path) for skill in new):
        return []
    for length in DESCRIPTION_LENGTHS:
        if _fits(skills, length, budget):
            return _notes(new, length)
    text = (
        f'There are {len(skills):,} skills, {_TOO_MANY}. Before you write your own code, print(search_skills("words")).'
    )
    return [Note(LABEL, text, _TOO_MANY)]


def _fits(skills: list[Skill], length: int, budget: int) -> bool:
    if sum(len(skill.name) + min(len(skill.description), length) for skill in skills) > budget:
        return False  # Without writing out a large library.
    return sum(len(str(note)) + 2 for note in _notes(skills, length)) <= budget


def _notes(skills: list[Skill], length: int) -> list[Note]:
    """As few as will hold every line whole. A note's subject names the skills in it."""
    groups: list[tuple[str, list[str]]] = [(_HEADING, [])]
    for skill in skills:
        line = _line(skill, length)
        text, names = groups[-1]
        if len(text) + 1 + len(line) <= _ROOM_IN_NOTE:
            groups[-1] = (f"{text}\n{line}", [*names, skill.name])
        else:
            groups.append((line, [skill.name]))
    return [Note(LABEL, text, "/".join(names)) for text, names in groups]


def _line(skill: Skill, length: int) -> str:
    line = f"`{skill.name}` ({skill.status}): {one_line(skill.description, length)} {skill.review}"
    return one_line(without_labels(line), _ROOM_IN_NOTE)
