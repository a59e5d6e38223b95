"""Reads a streamed response line by line, or event by event."""

from collections.abc import AsyncIterator

import httpx2

from ..base import require_bounded


async def lines(response: httpx2.Response) -> AsyncIterator[str]:
    """`aiter_lines` would also split at characters that JSON allows inside a string."""
    pending = ""
    async for text in response.aiter_text():
        *whole, pending = (pending + text).split("\n")
        require_bounded(len(pending) // len(r"\u0000"))
        for line in whole:
            yield line.removesuffix("\r")
    yield pending


async def server_sent_events(response: httpx2.Response) -> AsyncIterator[tuple[str, str]]:
    """Each event's name and data. Unlike the standard, this takes a last event that is not closed, and `error:`.

    llama.cpp has reported errors in a field of that name, which a standard reader skips.
    """
    name, data = "", list[str]()
    async for line in lines(response):
        field, _, value = line.partition(":")
        if field == "event":
            name = value.strip()
        elif field in ("data", "error"):
            name = "error" if field == "error" else name
            data.append(value.strip())
        elif not line:
            if any(data):
                yield name, "\n".join(data)
            name, data = "", []
    if any(data):
        yield name, "\n".join(data)
