"""The packages that a skill declares. They are names with versions, and never options, URLs or paths for pip."""

import ast
import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..common.syntax import parse_module
from ..common.text import decoded, one_line
from ..errors import InputError
from .skill import Skill, read_file, read_source, script_of

FILES = ("requirements.txt", "scripts/requirements.txt")
MAX_REQUIREMENTS = 500
MAX_REQUIREMENT_CHARACTERS = 300

_PLAIN = re.compile(r"[A-Za-z0-9][\w.,\[\]<>=!~*+-]*", re.ASCII)
# pip takes a word with such an ending for a file.
_ARCHIVE = re.compile(r"\.(whl|zip|egg|tar|tgz|tbz|txz|tlz|tar\.\w+)(\[|$)", re.IGNORECASE)
_INNER_SPACE = re.compile(r" ?(,) ?(?=[<>=!~])| ?([<>=!~]+) ?")
_WORD = re.compile(r"(?:\[[^\[\]]*\]|,(?=[<>=!~])|[^ ,])+")


@dataclass(frozen=True)
class Declared:
    """`requirements` can be given to pip. `refused` is whatever else stood among them."""

    requirements: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [re.split(r"[^\w.-]", text)[0] for text in self.requirements]


def declared_by(skill: Skill) -> Declared:
    """From its metadata and its requirements files."""
    entries = split_packages(skill.metadata.get("packages", ""))
    unreadable = []
    for path in (Path(skill.path, name) for name in FILES if skill.path):
        try:
            if path.is_file():
                entries += _lines(path, Path(skill.path))
        except InputError as error:
            unreadable.append(str(error))
    if len(entries) > MAX_REQUIREMENTS:
        return Declared(refused=(f"{len(entries):,} entries, where {MAX_REQUIREMENTS} is the limit",))
    checked = {entry: as_requirement(entry) for entry in entries}
    refused = [one_line(entry, 100) for entry, requirement in checked.items() if not requirement]
    return Declared(tuple(dict.fromkeys(filter(None, checked.values()))), (*refused, *unreadable))


def with_skills_used(skill: Skill, library: Mapping[str, Skill]) -> list[Skill]:
    """The skill and those that it imports, however indirectly. It needs their packages too."""
    found = [skill]
    for user in found:
        found += [library[name] for name in sorted(set(_imports(user))) if library.get(name, skill) not in found]
    return found


def split_packages(text: str) -> list[str]:
    """The entries of the metadata's `packages`, which has spaces or commas between them."""
    words = _WORD.findall(_INNER_SPACE.sub(r"\1\2", " ".join(text.split())))
    # What follows an option, a marker or an @ belongs to it, and must not pass for the name of a package.
    return [text] if any(word.startswith(("-", "@")) or ";" in word for word in words) else words


def as_requirement(entry: str) -> str | None:
    """The entry in its standard form, if it is a package's name with at most extras, versions and a marker."""
    from packaging.requirements import Requirement

    if len(entry) > MAX_REQUIREMENT_CHARACTERS or not entry.isascii():
        return None
    try:
        requirement = Requirement(entry)
        if requirement.marker:
            requirement.marker.evaluate()  # Some can be parsed, but mean nothing.
    except (ValueError, LookupError, RecursionError):
        return None
    plain = str(requirement).partition(";")[0]
    if requirement.url or not _PLAIN.fullmatch(plain) or _ARCHIVE.search(plain) or _ARCHIVE.search(requirement.name):
        return None
    return str(requirement)


def _lines(path: Path, folder: Path) -> list[str]:
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{path.name} is a link that leaves the skill's folder")
    lines = decoded(read_file(path)).replace("\\\n", " ").splitlines()
    return list(filter(None, (re.sub(r"(^|\s)#.*", "", line).strip() for line in lines)))


def _imports(skill: Skill) -> Iterator[str]:
    if skill.kind != "module":
        return
    with contextlib.suppress(InputError, SyntaxError):
        for node in ast.walk(parse_module(read_source(script_of(Path(skill.path))))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]
