"""`skills diff`: compare two versions of a skill, from its files alone."""

import difflib
from argparse import Namespace
from pathlib import Path

from ...errors import InputError
from ...skills import skill_files
from ...skills.changed_cases import ChangedCase, read_changes
from ...skills.extraction.comparing import shown_call
from ...skills.replays import Replay, read_replays
from ...skills.skill import module_name, read_source
from ..terminal.printing import print_json, say
from .skills import place_of


def diff(arguments: Namespace) -> None:
    folder = place_of(arguments)
    name, places = module_name(folder.stem), skill_files.version_folders(folder)
    old, new = _chosen(name, list(places), arguments.old, arguments.new)
    code = _code_diff(places, old, new)
    before, after = ({_key(case, name): case for case in read_replays(places[number])} for number in (old, new))
    differing = [key[0] for key, case in after.items() if key in before and case.difference_from(before[key])]
    changed = _changed_cases(folder, old, new, differing, [key[0] for key in before.keys() - after.keys()])
    added = [key[0] for key in after if key not in before]
    removed = [key[0] for key in before if key not in after]
    if arguments.json:
        cases = {"changed": [{"version": n, **vars(case)} for n, case in changed], "added": added, "removed": removed}
        print_json({"name": name, "old": old, "new": new, "diff": code, **cases})
        return
    say(code.rstrip("\n") or f"Versions {old} and {new} have the same code.")
    say("\nChanged cases:" if changed else "\nNo stored case gives another result.")
    for number, case in changed:
        say(f"  version {number}: {case}")
    for title, calls in (("Added cases:", added), ("Removed cases:", removed)):
        if calls:
            say("\n  ".join([title, *calls]))


def _chosen(name: str, versions: list[int], old: int | None, new: int | None) -> tuple[int, int]:
    if len(versions) == 1:
        raise InputError(f"{name} has only one version, so there is nothing to compare.")
    for number in (old, new):
        if number is not None and number not in versions:
            raise InputError(f"{name} has no version {number}. Its versions are {', '.join(map(str, versions))}.")
    new = new or versions[-1]
    old = old or versions[-2]
    if old >= new:
        raise InputError(f"Give the older version first, and then a later one. The newest is {versions[-1]}.")
    return old, new


def _code_diff(places: dict[int, Path], old: int, new: int) -> str:
    before, after = (
        {
            path.relative_to(places[number]).as_posix(): read_source(path)
            for path in places[number].glob("scripts/**/*.py")
        }
        for number in (old, new)
    )
    lines: list[str] = []
    for path in sorted({*before, *after}):
        then, now = (files.get(path, "").splitlines() for files in (before, after))
        lines += difflib.unified_diff(then, now, f"{old}/{path}", f"{new}/{path}", lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _key(case: Replay, name: str) -> tuple[str, str]:
    return shown_call(case, name), repr(sorted(case.inputs.items()))


def _changed_cases(
    folder: Path, old: int, new: int, differing: list[str], gone: list[str]
) -> list[tuple[int, ChangedCase]]:
    """What each version in between recorded. A version that was brought back has no record of its own."""
    recorded = read_changes(folder)
    changed = [
        (n, case) for n in range(old + 1, new + 1) for case in recorded.get(n, ()) if case.call in (*differing, *gone)
    ]
    for call in [call for call in differing if not any(case.call == call for _, case in changed)]:
        undone = [case for case in recorded.get(old, ()) if case.call == call and new == old + 1]
        changed += [(new, ChangedCase(call, case.new, case.old, case.file)) for case in undone]
        changed += [] if undone else [(new, ChangedCase(call, "one result", "another, whose value was not kept"))]
    return changed
