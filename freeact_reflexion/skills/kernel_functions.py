"""`search_skills` and `skill_source`, which every kernel has."""

from collections.abc import Callable
from pathlib import Path

from ..sandbox.host_tools import HostTool
from .library import Library
from .offering import describe

FOUND = 5


def library_tools(library: Library, guest_folder: Callable[[Path], str]) -> list[HostTool]:
    def search_skills(query: str) -> str:
        """Find skills and tools by what they do. Each comes with a call to copy."""
        return "\n\n".join(map(describe, library.search(query, FOUND, loosely=True))) or "No skill matches."

    def skill_source(name: str) -> str:
        """A skill's instructions and code."""
        skill = library.get(name)
        path = Path(skill.path)
        place = f"\n[Its files are in {guest_folder(path.parent)}/{path.name}]" if skill.path else ""
        return library.source(skill) + place

    return [HostTool(function, "nowhere", harmless=True) for function in (search_skills, skill_source)]
