"""`skills`: list, show, start, revert and remove."""

import contextlib
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from ...common.text import as_on_screen, one_line
from ...errors import InputError
from ...events import Emit
from ...skills import skill_files
from ...skills.library import Library, is_bundled, skill_folders
from ...skills.origin import Origin, read_origin
from ...skills.requirements import declared_by
from ...skills.skill import Skill, folder_name, module_name, version_in
from ...storage.workspace import Workspace
from ..terminal.printing import print_json, print_table, say


def library_of(arguments: Namespace) -> Library:
    workspace = Workspace.at(arguments.workspace_path)
    return Library(workspace, skill_folders(workspace, arguments.skills_dir))


def mark_skills_for_review(library: Library) -> None:
    """A rule may have been replaced from another folder, or by a program."""
    from ...memory.store import Memory
    from ...skills.review import mark_for_review

    with contextlib.suppress(InputError, OSError):  # Skills work without the memory.
        mark_for_review(library, Memory(library.workspace.memory, user_rules=True))


def list_all(arguments: Namespace) -> None:
    library = library_of(arguments)
    mark_skills_for_review(library)
    skills = library.skills().values()
    for problem in library.new_problems():
        print(as_on_screen(problem), file=sys.stderr)
    if arguments.json:
        print_json(list(map(_facts, skills)))
    else:
        rows = ((s.name, s.status, one_line("(calls a model) " * s.calls_model + s.description, 80)) for s in skills)
        print_table(rows, "There are no skills.")
        for skill in (skill for skill in skills if skill.review):
            say(f"\n{skill.name}: {skill.review}")


def show(arguments: Namespace) -> None:
    library = library_of(arguments)
    mark_skills_for_review(library)
    skill = library.get(arguments.name)
    if arguments.json:
        print_json({**_facts(skill), "source": library.source(skill)})
    else:
        say(f"{skill.name} ({skill.status}; worked {skill.worked}, failed {skill.failed}) in {skill.path}")
        if origin := _origin(skill):
            say(f"Added from {origin.source}" + (f" at {origin.commit}" if origin.commit else ""))
        if skill.calls_model:
            say("It calls a model, so `skills run` needs one.")
        if skill.review:
            say(skill.review)
        say(f"\n{library.source(skill)}")


def new(arguments: Namespace) -> None:
    library = library_of(arguments)
    if module_name(arguments.name) in (*library.skills(), *sys.stdlib_module_names):
        raise InputError(f"There is already a skill or a module {module_name(arguments.name)}. Choose another name.")
    folder = skill_files.scaffold(library.folders[bool(arguments.skills_dir)], arguments.name)
    say(f"Made {folder}. Edit it, then run `skills check {arguments.name}`.")


def history(arguments: Namespace) -> None:
    folder = place_of(arguments)
    places = [*(folder / skill_files.HISTORY / str(number) for number in skill_files.versions(folder)), folder]
    versions = [skill_files.metadata_of(place) if (place / "SKILL.md").exists() else {} for place in places]
    usual = {"status": "unverified", "saved": "", "task": ""}
    rows = [{"version": version_in(facts), **{key: facts.get(key, usual[key]) for key in usual}} for facts in versions]
    if arguments.json:
        print_json(rows)
    else:
        print_table(((row["version"], row["status"], row["saved"], row["task"]) for row in rows), "")


def revert(arguments: Namespace) -> None:
    old, new = skill_files.revert(place_of(arguments), arguments.to)
    say(f"Version {old} is back, as version {new}.")


def remove(arguments: Namespace) -> None:
    path = place_of(arguments)
    if is_bundled(path):
        raise InputError(f"{arguments.name} is bundled, and cannot be removed.")
    say(f"Moved it to {skill_files.remove(path, Workspace.at(arguments.workspace_path))}.")


def in_the_usual_folder(arguments: Namespace) -> Namespace:
    """Even while a chat is using it, since that is where the files are."""
    files = Workspace.at(arguments.workspace_path).files
    return Namespace(**{**vars(arguments), "workdir": arguments.workdir or (files if files.is_dir() else None)})


def to_stderr() -> Emit:
    from rich.console import Console

    from ..terminal.render import Renderer
    from ..terminal.screen import Screen

    return Renderer(Screen(Console(stderr=True, force_interactive=False)))


def place_of(arguments: Namespace) -> Path:
    """Also of a skill that is broken, which is when one wants to revert or remove it."""
    library, name = library_of(arguments), module_name(arguments.name)
    names = (folder_name(name), f"{name}.py", name) if name.isidentifier() else ()
    found = (folder / entry for folder in library.folders for entry in names if (folder / entry).exists())
    return next(found, None) or Path(library.get(arguments.name).path)


def _facts(skill: Skill) -> dict[str, Any]:
    shown = ("name", "status", "kind", "description", "path", "signatures", "example", "worked", "failed")
    origin = _origin(skill)
    return {
        **{key: getattr(skill, key) for key in (*shown, "version", "review", "calls_model")},
        **{key: skill.metadata.get(key, "") for key in ("task", "session")},
        "packages": declared_by(skill).requirements,
        "origin": origin.source if origin else "",
        "commit": origin.commit if origin else "",
    }


def _origin(skill: Skill) -> Origin | None:
    """A record that cannot be read does not keep the skill from being shown."""
    try:
        return read_origin(Path(skill.path))
    except InputError as error:
        print(as_on_screen(str(error)), file=sys.stderr)
        return None
