"""`skills`: read, author, test and run."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from ...common.text import as_on_screen, one_line
from ...errors import InputError
from ...events import Emit
from ...sandbox import jobs
from ...skills import skill_files
from ...skills.checking import TestResult, run_tests
from ...skills.library import Library, bundled_folder, skill_folders
from ...skills.replays import Trial
from ...skills.skill import Skill, folder_name, module_name, version_in
from ...storage.workspace import Workspace
from ..terminal.printing import print_json, print_table, say


def library_of(arguments: Namespace) -> Library:
    workspace = Workspace.at(arguments.workspace_path)
    return Library(workspace, skill_folders(workspace, arguments.skills_dir))


def list_all(arguments: Namespace) -> None:
    library = library_of(arguments)
    skills = library.skills().values()
    for problem in library.new_problems():
        print(as_on_screen(problem), file=sys.stderr)
    if arguments.json:
        print_json(list(map(_facts, skills)))
    else:
        print_table(((s.name, s.status, one_line(s.description, 80)) for s in skills), "There are no skills.")


def show(arguments: Namespace) -> None:
    library = library_of(arguments)
    skill = library.get(arguments.name)
    if arguments.json:
        print_json({**_facts(skill), "source": library.source(skill)})
    else:
        say(f"{skill.name} ({skill.status}; worked {skill.worked}, failed {skill.failed}) in {skill.path}\n")
        say(library.source(skill))


def new(arguments: Namespace) -> None:
    library = library_of(arguments)
    if module_name(arguments.name) in (*library.skills(), *sys.stdlib_module_names):
        raise InputError(f"There is already a skill or a module {module_name(arguments.name)}. Choose another name.")
    folder = skill_files.scaffold(library.folders[bool(arguments.skills_dir)], arguments.name)
    say(f"Made {folder}. Edit it, then run `skills check {arguments.name}`.")


def confirm(arguments: Namespace) -> None:
    library = library_of(arguments)
    skill = library.get(arguments.name)
    library.record.judge(skill, right=True)
    if Path(skill.path).parent != bundled_folder():
        skill_files.mark_verified(skill)
    say(f"{skill.name} is verified.")


def history(arguments: Namespace) -> None:
    folder = _place(arguments)
    places = [*(folder / skill_files.HISTORY / str(number) for number in skill_files.versions(folder)), folder]
    versions = [skill_files.metadata_of(place) if (place / "SKILL.md").exists() else {} for place in places]
    usual = {"status": "unverified", "saved": "", "task": ""}
    rows = [{"version": version_in(facts), **{key: facts.get(key, usual[key]) for key in usual}} for facts in versions]
    if arguments.json:
        print_json(rows)
    else:
        print_table(((row["version"], row["status"], row["saved"], row["task"]) for row in rows), "")


def revert(arguments: Namespace) -> None:
    old, new = skill_files.revert(_place(arguments), arguments.to)
    say(f"Version {old} is back, as version {new}.")


def remove(arguments: Namespace) -> None:
    path = _place(arguments)
    if path.parent == bundled_folder():
        raise InputError(f"{arguments.name} is bundled, and cannot be removed.")
    say(f"Moved it to {skill_files.remove(path, Workspace.at(arguments.workspace_path))}.")


async def check(arguments: Namespace) -> int:
    from ...app.launch import environment

    library = library_of(arguments)
    skills = list(map(library.get, arguments.names)) or list(library.skills().values())
    broken = [] if arguments.names else library.new_problems()
    results = [TestResult("", "load", False, problem) for problem in broken]
    async with environment(_in_the_usual_folder(arguments), _to_stderr()) as env, env.executor.trial() as sandbox:
        for skill in (skill for skill in skills if skill.kind == "module"):
            results += await run_tests(Trial(sandbox, library.workspace, env.workdir), skill)
    words = {True: "passed", False: "FAILED", None: "skipped"}
    if arguments.json:
        print_json(list(map(vars, results)))
    else:
        print_table(((words[r.passed], r.skill, f"{r.test} {r.detail}") for r in results), "There is nothing to test.")
    return int(any(result.passed is False for result in results))


async def run(arguments: Namespace) -> int:
    from ...app.launch import environment

    library = library_of(arguments)
    name, _, function = arguments.name.partition(".")
    skill = library.get(name)
    if skill.kind != "module":
        raise InputError(f"{skill.name} is instructions for a model, and has no code to run.")
    async with environment(_in_the_usual_folder(arguments), _to_stderr()) as env:
        result, reply = await jobs.call_skill(
            env.executor, skill.name, function, arguments.words, skill.example, arguments.step_timeout
        )
        mask = env.executor.mask
    reply = reply or {}
    if "usage" in reply:
        raise InputError(reply["usage"][:1].upper() + reply["usage"][1:])
    worked = result.status == "ok" and bool(reply)
    summary = result.failure.summary if result.failure else ""
    if not summary.startswith("FileNotFoundError"):  # A mistyped path is not the skill's fault.
        library.count(skill, worked)
    if arguments.json:
        from ...sessions.records import plain

        print_json(
            {"status": result.status, "value": plain(reply["value"], mask) if worked else None, "output": result.text}
        )
    elif worked:
        say("\n".join(filter(None, [result.text, mask(reply["text"])])))
    else:
        print(result.text, *(result.failure.findings if result.failure else ()), sep="\n", file=sys.stderr)
    return int(not worked)


def _in_the_usual_folder(arguments: Namespace) -> Namespace:
    """Even while a chat is using it, since that is where the files are."""
    files = Workspace.at(arguments.workspace_path).files
    return Namespace(**{**vars(arguments), "workdir": arguments.workdir or (files if files.is_dir() else None)})


def _to_stderr() -> Emit:
    from rich.console import Console

    from ..terminal.render import Renderer
    from ..terminal.screen import Screen

    return Renderer(Screen(Console(stderr=True, force_interactive=False)))


def _place(arguments: Namespace) -> Path:
    """Also of a skill that is broken, which is when one wants to revert or remove it."""
    library, name = library_of(arguments), module_name(arguments.name)
    names = (folder_name(name), f"{name}.py", name) if name.isidentifier() else ()
    found = (folder / entry for folder in library.folders for entry in names if (folder / entry).exists())
    return next(found, None) or Path(library.get(arguments.name).path)


def _facts(skill: Skill) -> dict[str, Any]:
    shown = ("name", "status", "kind", "description", "path", "signatures", "example", "worked", "failed")
    origin = {key: skill.metadata.get(key, "") for key in ("task", "session")}
    packages = skill.metadata.get("packages", "").split()
    return {**{key: getattr(skill, key) for key in shown}, "version": skill.version, **origin, "packages": packages}
