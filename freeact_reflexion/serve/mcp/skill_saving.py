"""`save_skill`: what comes before and after the agent's own saving."""

import ast
import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...common.names import Definition
from ...common.syntax import parse
from ...common.text import decoded, one_line, paragraphs
from ...errors import InputError
from ...events import SkillSaved
from ...sessions.state import PastTurn
from ...skills import skill_files
from ...skills.extraction.candidate import holds_secret
from ...skills.library import Library
from ...skills.skill import Skill, read_file, split_page
from ...skills.track_record import library_lock
from ...storage.workspace import write_whole
from .skill_listing import users_command, with_parameters

_ONLY_THE_USER = "Only the user can give such a command, in the chat of freeact-reflexion. You can use another name."


def require_result(turns: Sequence[PastTurn]) -> None:
    steps = [step for turn in turns for step in turn.steps]
    if not steps:
        raise InputError("There is no work to save. Do the job with run_python first.")
    if steps[-1].result.status != "ok":
        raise InputError("The last call failed, so there is no result to save. Fix it and run it again, or undo it.")
    tree = parse(steps[-1].code)
    if tree and all(isinstance(node, Definition | ast.Import | ast.ImportFrom) for node in tree.body):
        raise InputError(
            "The last call only defines things. Call the function on a real input, which becomes its test."
        )


@contextlib.contextmanager
def explaining_refusal() -> Iterator[None]:
    """A refusal may name the chat's commands, which a client does not have."""
    try:
        yield
    except InputError as error:
        if "/good" in str(error):
            raise InputError(f"{error} {_ONLY_THE_USER}") from error
        raise


def finish(library: Library, saved: Sequence[SkillSaved], description: str, task: str) -> str:
    """Describe the new skill, and return the report. It blocks."""
    if not saved:
        return "That work is already a skill."
    event = saved[0]
    _describe(library, library.get(event.name), description, task)
    skill = library.get(event.name)
    version = f"version {event.version} of " if event.version > 1 else ""
    head = f"Saved {version}the skill {skill.name}, in {skill.path}."
    status = f"It is {skill.status} until the user runs {users_command(library, f'confirm {skill.name}')}."
    return paragraphs("\n".join([f"{head} {status}", *event.changes]), with_parameters(skill))


def _describe(library: Library, skill: Skill, description: str, task: str) -> None:
    """A skill is usually described and found by its task, but here every turn has the same one.

    Nor may the description become the task: that is shown to models as a message of the user's.
    """
    is_own = task not in skill.description  # Then it is the docstring of the client's function.
    earlier = skill_files.version_folders(Path(skill.path)).get(skill.version - 1)
    given = "" if holds_secret(description, str) else one_line(description, 1000)
    text = given or (skill.description if is_own else _description_in(earlier) or skill.name.replace("_", " "))
    metadata = {key: value for key, value in skill.metadata.items() if not (key == "task" and task in value)}
    page = skill_files.page(skill.name, text, metadata, skill.example, skill.output)
    with library_lock(library.workspace.skills):
        write_whole(Path(skill.path) / "SKILL.md", page)


def _description_in(folder: Path | None) -> str:
    with contextlib.suppress(InputError):
        return str(split_page(decoded(read_file(folder / "SKILL.md")))[0]["description"]) if folder else ""
    return ""
