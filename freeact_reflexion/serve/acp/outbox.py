"""Sends a session's updates in order. Events come from code that cannot wait, so they are queued."""

import asyncio
import contextlib
import logging
import re
from collections import deque
from collections.abc import Callable
from typing import Any

from acp import Client
from acp.schema import AgentMessageChunk, AgentThoughtChunk, TextContentBlock, UserMessageChunk

from ...common.text import visible

Update = Any  # One of the protocol's many kinds.

# An underscore inside a word has no meaning in Markdown, and is common in names.
_MARKUP = re.compile(r"[\\*<~]|\](?=\()|(?<![^\W_])_|_(?![^\W_])")


def text_block(text: str) -> TextContentBlock:
    return TextContentBlock(type="text", text=text)


def escaped(text: str) -> str:
    """Editors render Markdown, and a file's name or a rule must appear as it is."""
    return _MARKUP.sub(lambda match: f"\\{match[0]}", visible(text))


class Outbox:
    def __init__(self, client: Client, session: str) -> None:
        self.client = client
        self.session = session
        self._waiting: deque[Update | Callable[[], Update]] = deque()
        self._sending: asyncio.Task[None] | None = None
        self._is_mid_paragraph = False

    def put(self, update: Update | Callable[[], Update]) -> None:
        """An update that takes reading files is given as a function, which is called in a thread."""
        self._waiting.append(update)
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())

    def user_said(self, text: str) -> None:
        self._is_mid_paragraph = False
        self.put(UserMessageChunk(session_update="user_message_chunk", content=text_block(text)))

    def think(self, text: str) -> None:
        self.put(AgentThoughtChunk(session_update="agent_thought_chunk", content=text_block(text)))

    def say(self, markdown: str) -> None:
        if markdown:
            self._is_mid_paragraph = not markdown.endswith("\n\n")
            self.put(AgentMessageChunk(session_update="agent_message_chunk", content=text_block(markdown)))

    def paragraph(self, markdown: str) -> None:
        self.say("\n\n" * self._is_mid_paragraph + f"{markdown}\n\n")

    def note(self, text: str) -> None:
        """The program's own words, set off from the model's as a quotation."""
        if text:
            self.paragraph("  \n".join(f"> {escaped(line)}" for line in text.splitlines()))

    def end_reply(self) -> None:
        if self._is_mid_paragraph:
            self.say("\n\n")

    async def flush(self) -> None:
        while self._sending and not self._sending.done():
            await asyncio.wait([self._sending])

    async def _send_all(self) -> None:
        while self._waiting:
            update = self._waiting.popleft()
            try:
                update = await asyncio.to_thread(update) if callable(update) else update
                with contextlib.suppress(ConnectionError):  # The editor has gone, and the server is about to end.
                    await self.client.session_update(session_id=self.session, update=update)
            except Exception:  # One update that cannot be made must not hold back the rest.
                logging.getLogger(__name__).exception("An update was not sent to the editor.")
