"""`search_skills` and `skill_source`, which every kernel has."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from ..common.text import decoded, some_of
from ..errors import InputError
from ..sandbox.host_tools import HostTool
from ..sandbox.whole_texts import WholeTexts
from .library import Library
from .offering import describe, needs
from .skill import read_file, script_of
from .sources import folder_files

FOUND = 5
TOOL_CHARACTERS = 4_000
PART_CHARACTERS = 200_000
LISTED_FILES = 60
# Of a skill's other files, these can also be printed whole after `open` or `cat`. Data files cannot.
DOCUMENT_SUFFIXES = (".md", ".txt", ".rst", ".py", ".sh", ".js")
MAX_DOCUMENTS = 300


def library_tools(library: Library, guest_folder: Callable[[Path], str]) -> list[HostTool]:
    whole = WholeTexts()

    def search_skills(query: str) -> str:
        """Find skills and tools by what they do. Each comes with a call to copy."""
        found = [describe(skill, TOOL_CHARACTERS) for skill in library.search(query, FOUND, loosely=True)]
        whole.add(found)
        return "\n\n".join(found) or "No skill matches."

    def skill_source(name: str, file: str = "", start: int = 0) -> str:
        """A skill's instructions and code, or another `file` of its folder. Printed, it is shown whole."""
        skill = library.get(name)
        folder = Path(skill.path)
        place = f"{guest_folder(folder.parent)}/{folder.name}" if skill.path else ""
        others = _other_files(folder) if skill.path else []
        text = _text_of(folder, file.removeprefix(f"{place}/"), others) if file else library.source(skill)
        end = max(start, 0) + PART_CHARACTERS
        part = shown = text[max(start, 0) : end]
        if len(text) > end:
            shown += f"\n[{len(text) - end:,} more characters: print(skill_source({skill.name!r}, {file!r}, {end}))]"
        if place and not file:
            shown += f"{needs(skill)}{_guide(skill.name, place, others)}\n[Its files are in {place}]"
            whole.add(_documents(folder, ["SKILL.md", *others]))
        whole.add([part, shown, repr(shown)])
        return shown

    return [HostTool(function, "nowhere", harmless=True) for function in (search_skills, skill_source)]


def _other_files(folder: Path) -> list[str]:
    """Those that `Library.source` does not show, less tests and hidden ones. The shallowest come first."""
    if not folder.is_dir():
        return []
    shown = (folder / "SKILL.md", script_of(folder))
    paths = (path for path in folder_files(folder) if folder / path not in shown and "/." not in f"/{path}")
    return sorted((path for path in paths if not path.startswith("tests/")), key=lambda path: path.count("/"))


def _guide(name: str, place: str, others: list[str]) -> str:
    if not others:
        return ""
    return (
        f"\n[Its other files: {some_of(others, LISTED_FILES)}. Read one with print(skill_source({name!r}, FILE)). "
        f"Paths in the instructions start at its folder, which is read-only. "
        f"Run a script from the current folder: !PYTHONPATH='{place}' python '{place}/SCRIPT' ARGUMENTS]"
    )


def _text_of(folder: Path, file: str, others: list[str]) -> str:
    # Pages written on other systems name FORMS.md for forms.md.
    spelt = next((other for other in others if other.lower() == file.removeprefix("./").lower()), file)
    path = (folder / (file if (folder / file).is_file() else spelt)).resolve()
    if not (folder.is_absolute() and path.is_relative_to(folder.resolve()) and path.is_file()):
        raise InputError(f"The skill has no file {file!r}. It has: {some_of(['SKILL.md', *others], LISTED_FILES)}.")
    text = decoded(read_file(path))
    if "\0" in text:
        raise InputError(f"{file} is not text. Open it from the skill's folder.")
    return text


def _documents(folder: Path, files: list[str]) -> Iterator[str]:
    for file in [file for file in files if file.endswith(DOCUMENT_SUFFIXES)][:MAX_DOCUMENTS]:
        with contextlib.suppress(InputError):
            yield _text_of(folder, file, [])
