"""The host tool behind the bundled `web_search` skill."""

import asyncio
from typing import Any

from ..errors import InputError
from ..sandbox.host_tools import HostTool
from ..storage import settings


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
