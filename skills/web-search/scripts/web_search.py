"""Search the web, through a tool on the host."""

import sys
from typing import Any


def web_search(query: str) -> dict[str, Any]:
    """Return {"answer": text, "sources": [{"title": ..., "url": ...}, ...]}."""
    if not query.strip():
        raise ValueError("the query is empty")
    search = getattr(sys.modules["__main__"], "_search_the_web", None)
    if search is None:
        raise RuntimeError("web search is not available, since the network is off")
    return dict(search(query))
