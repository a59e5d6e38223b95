"""Writes skills as Agent Skills folders. No code is overwritten without going into the history first."""

import secrets
import shutil
from pathlib import Path
from typing import Any

from ..common.text import decoded, fenced
from ..errors import InputError
from ..prompts import prompt
from ..storage.workspace import Workspace, new_id, write_whole
from .extraction.candidate import valid_name
from .skill import FORMAT, Skill, folder_name, read_file, read_skill, split_page
from .track_record import library_lock

HISTORY = ".history"

Files = dict[str, str]


def page(name: str, description: str, metadata: dict[str, str], example: str, output: str = "") -> str:
    front = {
        "name": folder_name(name),
        "description": description,
        "metadata": {"freeact-format": str(FORMAT), **metadata},
    }
    shown = f"\nIt printed:\n\n{fenced(output, 'output')}\n" if output else ""
    return _page(front, f"\n# {name}\n\n{description}\n\n## Example\n\n{fenced(example)}\n{shown}")


def create(library: Path, name: str, files: Files) -> Path:
    """Raises FileExistsError if the name is taken."""
    folder = library / folder_name(name)
    with library_lock(library):
        if any(path.exists() for path in (folder, library / name, library / f"{name}.py")):
            raise FileExistsError(f"There is already a skill {name} in {library}.")
        draft = library / f".draft-{secrets.token_hex(4)}"
        try:
            for path, text in files.items():
                write_whole(draft / path, text)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder


def add_version(folder: Path, files: Files) -> int:
    """`files` has a SKILL.md, whose version is set here."""
    with library_lock(folder.parent):
        kept = max(version_folders(folder))
        draft = folder / HISTORY / f".draft-{secrets.token_hex(4)}"
        shutil.copytree(folder, draft, symlinks=True, ignore=shutil.ignore_patterns(HISTORY))
        draft.rename(folder / HISTORY / str(kept))
        for path, text in files.items():
            write_whole(folder / path, _with_metadata(text, version=str(kept + 1)) if path == "SKILL.md" else text)
    return kept + 1


def versions(folder: Path) -> list[int]:
    """Those in the history, oldest first."""
    return sorted(int(path.name) for path in (folder / HISTORY).glob("[0-9]*") if path.name.isdecimal())


def version_folders(folder: Path) -> dict[int, Path]:
    """Where each version's files are, oldest first. The last is the skill's own folder."""
    kept = {number: folder / HISTORY / str(number) for number in versions(folder)}
    return {**kept, max([_current_version(folder), *(number + 1 for number in kept)]): folder}


def metadata_of(folder: Path) -> dict[str, Any]:
    metadata = split_page(decoded(read_file(folder / "SKILL.md")))[0].get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def revert(folder: Path, version: int | None) -> tuple[int, int]:
    """Make an earlier version the newest. Return both of their numbers."""
    kept = versions(folder)
    if not kept or (version is not None and version not in kept):
        others = f" Its earlier ones are {', '.join(map(str, kept))}." if kept else ""
        raise InputError(f"{folder.name} has no earlier version{f' {version}' if version else ''}.{others}")
    old = folder / HISTORY / str(version or kept[-1])
    names = ("SKILL.md", "scripts/*.py", "tests/replays.json")
    files = {p.relative_to(old).as_posix(): decoded(read_file(p)) for name in names for p in old.glob(name)}
    return int(old.name), add_version(folder, files)


def mark_verified(skill: Skill) -> None:
    """In the skill's own files, so that the status travels with it."""
    set_metadata(skill, status="verified", digest=skill.digest)


def set_metadata(skill: Skill, **changes: str) -> None:
    path = Path(skill.path) / "SKILL.md"
    if "freeact-format" in skill.metadata:
        with library_lock(path.parents[1]):
            write_whole(path, page_with(skill, **changes))


def page_with(skill: Skill, **changes: str) -> str:
    """Its SKILL.md, with other metadata."""
    return _with_metadata(decoded(read_file(Path(skill.path) / "SKILL.md")), **changes)


def remove(path: Path, workspace: Workspace) -> Path:
    place = workspace.recovered / new_id() / "skills"
    place.mkdir(parents=True)
    with library_lock(path.parent):
        return Path(shutil.move(path, place))


def scaffold(library: Path, wanted: str) -> Path:
    name = wanted.replace("-", "_")
    if name != valid_name(name):
        raise InputError(
            f"{wanted!r} cannot name a skill. Use lower-case words joined by _, such as {valid_name(name)}."
        )
    example = f'from {name} import {name}\nprint({name}("notes.txt"))'
    description = "Count the lines of a text file. Replace this with what the skill does, and when to use it."
    files = {
        "SKILL.md": page(name, description, {"version": "1"}, example),
        f"scripts/{name}.py": prompt("scaffold_script", name=name) + "\n",
        f"tests/test_{name}.py": prompt("scaffold_test", name=name) + "\n",
    }
    try:
        return create(library, name, files)
    except FileExistsError as error:
        raise InputError(f"{error} Choose another name.") from None


def _current_version(folder: Path) -> int:
    try:
        return read_skill(folder).version
    except InputError:  # A broken version is kept like any other.
        return 1


def _with_metadata(text: str, **changes: str) -> str:
    front, body = split_page(text)
    return _page({**front, "metadata": {**(front.get("metadata") or {}), **changes}}, body)


def _page(front: dict[str, Any], body: str) -> str:
    import yaml

    # The reference validator ends the front matter at the first three hyphens, wherever they stand.
    dumped = yaml.safe_dump(front, sort_keys=False, allow_unicode=True, width=10_000)
    while "---" in dumped:
        dumped = dumped.replace("---", "--")
    return f"---\n{dumped}---\n{body}"
