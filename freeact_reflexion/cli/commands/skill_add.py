"""`skills add` and `skills update`: take other people's skills from a folder or a git repository."""

import textwrap
from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ...common.text import counted, one_line, some_of
from ...errors import InputError
from ...skills import sources
from ...skills.adding import Adder, Addition
from ...skills.library import Library
from ...skills.origin import read_origin
from ...skills.requirements import declared_by
from ...skills.skill import module_name
from ...skills.unpacking import Found, find_skills
from ..terminal.printing import print_json, say
from ..terminal.yes_or_no import can_ask, tell
from .skill_packages import provide_packages, tell_declared
from .skills import in_the_usual_folder, library_of, to_stderr

LISTED_SCRIPTS = 12


async def add(arguments: Namespace) -> int:
    library = library_of(arguments)
    folder = library.folders[bool(arguments.skills_dir)]
    with sources.opened(arguments.source, arguments.ref, skipped=(library.workspace.root, folder)) as source:
        found = _chosen(find_skills(source), arguments.only, source.place)
        if not arguments.dry_run:
            library.workspace.create()
        additions = Adder(library, folder, arguments.replace, arguments.dry_run).add(source, found)
    return await _finish(arguments, library, additions)


async def update(arguments: Namespace) -> int:
    library = library_of(arguments)
    additions = []
    by_source = defaultdict(list)
    for skill in list(map(library.get, arguments.names)) or library.skills().values():
        if origin := read_origin(Path(skill.path)):
            by_source[origin.source, origin.ref, Path(skill.path).parent].append((skill.name, origin.path))
        elif arguments.names:
            raise InputError(f"{skill.name} did not come from `skills add`, so it has no source to update it from.")
    for (place, ref, folder), skills in by_source.items():
        additions += _update_from(
            Adder(library, folder, arguments.replace, arguments.dry_run), place, ref, dict(skills)
        )
    return await _finish(arguments, library, additions)


def _update_from(adder: Adder, place: str, ref: str, paths: dict[str, str]) -> list[Addition]:
    """`paths` says where in the source each skill was. A source that is gone does not hold up the others."""
    try:
        with sources.opened(place, ref, skipped=(adder.library.workspace.root, adder.folder)) as source:
            found = find_skills(source)
            candidates = [*(x for x in found if paths.get(module_name(x.name)) == x.path), *found]
            matches = {name: next((x for x in candidates if module_name(x.name) == name), None) for name in paths}
            additions = adder.add(source, list(filter(None, matches.values())))
    except InputError as error:
        return [Addition(name, "refused", place, detail=str(error)) for name in paths]
    gone = "it is no longer in its source, and stays as it is here"
    return [*additions, *(Addition(name, "refused", place, detail=gone) for name in paths if not matches[name])]


def _chosen(found: list[Found], only: Sequence[str], place: str) -> list[Found]:
    if not found:
        raise InputError(f"There is no SKILL.md in {place}. For a folder of plain modules, use --skills-dir.")
    names, wanted = [module_name(x.name) for x in found], list(map(module_name, only))
    for name in wanted:
        if name not in names:
            raise InputError(f"There is no skill {name!r} in {place}. It holds {some_of(names, 40)}.")
    return [x for x in found if not wanted or module_name(x.name) in wanted]


async def _finish(arguments: Namespace, library: Library, additions: list[Addition]) -> int:
    if arguments.json:
        print_json(list(map(vars, additions)))
    else:
        _show(additions, arguments.dry_run)
    taken = [addition for addition in additions if addition.action != "refused"]
    if additions and not taken:
        raise InputError(f"No skill was taken. {additions[0].name}: {additions[0].detail}")
    failed_installs = 0 if arguments.dry_run else await _offer_packages(arguments, library, taken)
    return int(failed_installs > 0 or len(taken) < len(additions))


def _show(additions: list[Addition], dry_run: bool) -> None:
    last_source = None
    for addition in additions:
        source = " at ".join(filter(None, [addition.origin, addition.commit]))
        if source != last_source:
            say(f"From {source}:")
        last_source = source
        action = f"would be {addition.action}" if dry_run else addition.action
        say(f"\n{addition.name}: {action}" + (f" ({addition.detail})" if addition.detail else ""))
        if addition.description and addition.action != "unchanged":
            say(textwrap.indent("\n".join(_contents(addition)), "  "))
    if not additions:
        say("No skill here came from `skills add`.")


def _contents(addition: Addition) -> list[str]:
    scripts = f"{counted(len(addition.scripts), 'script')}: {some_of(addition.scripts, LISTED_SCRIPTS)}"
    lines = [addition.description, f"{counted(len(addition.files), 'file')}; {scripts.removesuffix(': ')}"]
    if addition.packages:
        lines.append(f"Packages: {', '.join(addition.packages)}")
    if addition.kept:
        lines.append(f"The earlier one is kept in {addition.kept}")
    return [one_line(line, 1_200) for line in lines]


async def _offer_packages(arguments: Namespace, library: Library, additions: list[Addition]) -> int:
    """Return how many installs failed. A sandbox is started only if someone can agree to one."""
    present = library.skills()
    names = [x.name for x in additions if x.action != "unchanged" or arguments.install_packages]
    skills = [present[name] for name in names if name in present]
    if not ((arguments.install_packages or can_ask()) and any(declared_by(skill).requirements for skill in skills)):
        for skill in skills:
            tell_declared(skill)
        return 0
    from ...app.sandbox_choice import environment

    failed = 0
    async with environment(in_the_usual_folder(arguments), to_stderr()) as env:
        for skill in skills:
            try:
                await provide_packages(arguments, env.executor, library, skill)
            except InputError as error:
                tell(str(error))
                failed += 1
    return failed
