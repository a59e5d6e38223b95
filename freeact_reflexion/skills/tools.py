"""The host tools that every sandbox gets for the sake of skills."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..sandbox.tools import HostTool
from ..storage import settings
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


async def _search_the_web(query: str) -> dict[str, Any]:
    """Answer a question from Google Search, through Gemini. The key stays on the host."""
    from ..models.remote import Gemini

    try:
        model = Gemini(settings.lookup("FREEACT_SEARCH_MODEL"))
    except InputError:
        raise InputError("web search needs GEMINI_API_KEY to be set on the host") from None
    await model.prepare()
    from ..models.wire.gemini import search

    async with asyncio.timeout(120):
        return await search(model.endpoint, query)


def web_search_tool() -> HostTool:
    return HostTool(_search_the_web, "nowhere")
