"""Puts other people's skills into a library, and updates them. Whatever gives way to one is kept."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..errors import InputError
from ..storage.workspace import new_id
from .library import Library
from .origin import Origin, read_origin, write_origin
from .requirements import declared_by
from .skill import Skill, module_name, read_skill
from .sources import Source
from .track_record import library_lock
from .unpacking import Found, digest_of_folder, unpack

SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".r", ".ps1", ".bat")

Action = Literal["added", "updated", "replaced", "unchanged", "refused"]


@dataclass(frozen=True)
class Addition:
    """What became of one skill, and what it holds. `kept` is where the one that gave way to it is now."""

    name: str
    action: Action
    origin: str
    commit: str = ""
    detail: str = ""
    description: str = ""
    files: tuple[str, ...] = ()
    scripts: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    path: str = ""
    kept: str = ""


@dataclass(frozen=True)
class Adder:
    """Adds to `folder`, which is one of the library's. With `replaces`, a different or an edited skill gives way."""

    library: Library
    folder: Path
    replaces: bool = False
    dry_run: bool = False

    def add(self, source: Source, wanted: Sequence[Found]) -> list[Addition]:
        """A skill that is refused does not hold up the others."""
        present = self.library.skills()
        digests: dict[str, str] = {}
        additions = []
        for found in wanted:
            addition = Addition(module_name(found.name), "refused", source.place, source.commit)
            try:
                with self._drafts() as drafts:
                    draft = Path(drafts, found.name)
                    unpack(found, draft)
                    addition = _with_contents(addition, found, read_skill(draft))
                    origin = Origin(source.place, source.ref, source.commit, found.path, digest_of_folder(draft))
                    if digests.get(found.name) == origin.digest:  # Repositories keep a copy for each kind of agent.
                        continue
                    if digests.setdefault(found.name, origin.digest) != origin.digest:
                        raise InputError(f"the one in {found.path} has the name of another skill in this source")
                    addition = self._place(addition, draft, origin, present.get(addition.name))
            except (InputError, OSError) as error:
                addition = replace(addition, detail=str(error))
            additions.append(addition)
        return additions

    def _drafts(self) -> tempfile.TemporaryDirectory[str]:
        """Beside the skills, so that one appears in a single step."""
        if not self.dry_run:
            self.folder.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix=".draft-", dir=None if self.dry_run else self.folder)

    def _place(self, addition: Addition, draft: Path, origin: Origin, namesake: Skill | None) -> Addition:
        target = self.folder / draft.name
        with library_lock(draft.parent if self.dry_run else self.folder):
            spellings = [target, self.folder / addition.name, self.folder / f"{addition.name}.py"]
            if namesake and Path(namesake.path).parent == self.folder:
                spellings.insert(0, Path(namesake.path))
            old = next((path for path in spellings if path.is_symlink() or path.exists()), None)
            action, detail = self._decide(origin, old) if old else self._decide_for_new(namesake)
            addition = replace(addition, action=action, detail=detail, path=str(target))
            if self.dry_run:
                return addition
            if action == "unchanged":
                if (recorded := read_origin(target)) and recorded.is_same_place(origin):
                    write_origin(target, origin)  # It may be at a later commit.
                return addition
            write_origin(draft, origin)
            if old:
                recovered = self.library.workspace.recovered / new_id() / "skills"
                recovered.mkdir(parents=True)
                addition = replace(addition, kept=str(shutil.move(old, recovered)))
            draft.rename(target)
        # A verdict goes by the digest of one module, and the new skill may differ in any other file.
        self.library.record.forget(addition.name)
        return addition

    def _decide_for_new(self, namesake: Skill | None) -> tuple[Action, str]:
        if not namesake:
            return "added", ""
        place = Path(namesake.path).parent
        if self.library.folders.index(place) < self.library.folders.index(self.folder):
            raise InputError(f"the skill of that name in {place} would hide it; remove that one first")
        if not self.replaces:
            raise InputError(f"there is a skill of that name in {place}; with --replace this one takes its place")
        return "added", f"it hides the skill of that name in {place}"

    def _decide(self, origin: Origin, old: Path) -> tuple[Action, str]:
        recorded = read_origin(old)
        present = digest_of_folder(old) if old.is_dir() else ""
        if present == origin.digest:
            return "unchanged", ""
        if not (recorded and recorded.is_same_place(origin)):
            obstacle = "a different skill has that name"
        elif present == recorded.digest:
            return "updated", f"it was at {recorded.commit[:12]}" if recorded.commit else ""
        elif recorded.digest == origin.digest and not self.replaces:
            return "unchanged", "your edits stay"
        else:
            obstacle = "it has been edited here"
        if not self.replaces:
            raise InputError(f"{obstacle}; with --replace this one takes its place, and yours is kept")
        return "replaced", ""


def _with_contents(addition: Addition, found: Found, skill: Skill) -> Addition:
    if skill.kind == "module" and skill.name in sys.stdlib_module_names:
        raise InputError("it has the name of one of Python's own modules, so it could not be imported")
    scripts = (p for p, entry in found.files.items() if entry.kind == "program" or p.lower().endswith(SCRIPT_SUFFIXES))
    return replace(
        addition,
        description=skill.description,
        files=tuple(found.files),
        scripts=tuple(scripts),
        packages=declared_by(skill).requirements,
    )
