"""What the user says while a turn runs, on its way to the model."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..common.text import paragraphs
from ..errors import InputError
from ..models.conversation import Conversation

HEADING = "[The user adds this to the task:]"


class Inbox:
    """One turn's `messages`, of which the first `delivered` are in the conversation. Any thread may `put` one."""

    def __init__(self) -> None:
        self.messages: list[str] = []
        self.delivered = 0
        self._announced = 0
        self._is_closed = False
        self._lock = threading.Lock()
        self._listener: tuple[asyncio.AbstractEventLoop, int, Callable[[str], None]] | None = None

    @property
    def has_news(self) -> bool:
        return self.delivered < len(self.messages)

    def put(self, text: str) -> None:
        with self._lock:
            if self._is_closed:
                raise InputError("The turn has ended, so the model would not read this. Give it as a new task.")
            self.messages.append(text)
        if self._listener:
            loop, thread, _ = self._listener
            if thread == threading.get_ident():
                self._announce()
            else:
                loop.call_soon_threadsafe(self._announce)

    def open(self, on_message: Callable[[str], None]) -> None:
        """From now on each message is passed to `on_message` as it comes, in this thread, and so are earlier ones."""
        self._listener = asyncio.get_running_loop(), threading.get_ident(), on_message
        self._announce()

    def restore(self, messages: Sequence[str]) -> None:
        """Take over what a resumed turn was sent before it stopped."""
        self.messages[:0], self._announced = messages, len(messages)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        self._announce()

    def deliver(self, conversation: Conversation) -> None:
        """Each is a message of its own, since text in an action's result would not have the user's authority."""
        self._announce()
        for message in self.messages[self.delivered : self._announced]:
            conversation.close_actions("Not run.")
            conversation.tell(text := f"{HEADING}\n{message}")
            history = conversation.history
            conversation.history = replace(history, brief=paragraphs(history.brief, text))  # Compaction keeps that.
            self.delivered += 1

    def _announce(self) -> None:
        while self._listener and self._announced < len(self.messages):
            self._announced += 1
            self._listener[2](self.messages[self._announced - 1])
