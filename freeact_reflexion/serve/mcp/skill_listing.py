"""`search_skills`: finds skills, and words them for a client that will call them by `run_skill`."""

import contextlib
import shlex

from ...common.text import one_line, paragraphs
from ...errors import InputError
from ...memory.store import Memory
from ...skills.kernel_functions import FOUND, TOOL_CHARACTERS
from ...skills.library import Library
from ...skills.offering import describe
from ...skills.review import mark_for_review
from ...skills.skill import Skill
from .results import ToolResult

MAX_LISTED = 200


def search(library: Library, words: str) -> ToolResult:
    """It blocks."""
    mark_outdated(library)
    if words.strip():
        found = map(with_parameters, library.search(words, FOUND, loosely=True))
        text = paragraphs(*found) or "No skill matches. Search with no words to list them all."
    else:
        skills = [skill for skill in library.skills().values() if skill.status != "flagged"]
        lines = [f"`{s.name}` ({s.status}). {one_line(s.description, 120)}" for s in skills[:MAX_LISTED]]
        more = [f"There are {len(skills) - MAX_LISTED:,} more. Search by words."] if len(skills) > MAX_LISTED else []
        text = "\n".join([*lines, *more]) or "There are no skills."
    return ToolResult(text, notices=tuple(library.new_problems()))


def with_parameters(skill: Skill) -> str:
    """An example may pass its arguments by position, and `run_skill` needs their names."""
    text = describe(skill, TOOL_CHARACTERS)
    if skill.kind != "module":
        return f"{text}\nUse it through run_python."
    return f"{text}\nParameters: {'; '.join(skill.signatures)}" if skill.example and skill.signatures else text


def users_command(library: Library, words: str) -> str:
    """A command that reaches this library from whichever folder the user is in."""
    return f"`freeact-reflexion skills {words} --workspace-path {shlex.quote(str(library.workspace.root))}`"


def mark_outdated(library: Library) -> None:
    """Have those skills say so that were made under a rule which the user has since replaced. It blocks."""
    if library.saved and library.saved.is_dir():
        with contextlib.suppress(InputError, OSError):  # Skills work without the memory.
            mark_for_review(library, Memory(library.workspace.memory, user_rules=True))
