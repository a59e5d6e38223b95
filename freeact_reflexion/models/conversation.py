"""The conversation. It only grows, which keeps providers' caches warm, until it must shrink."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from ..common.notes import Note
from ..common.text import paragraphs
from .base import Image, Message, Request


@dataclass(frozen=True)
class History:
    """`task` is where the current turn's task stands, and `brief` is that message's own text."""

    messages: tuple[Message, ...] = ()
    task: int = 0
    brief: str = ""


class Conversation:
    def __init__(self) -> None:
        self.system = ""
        self.opening: tuple[Message, ...] = ()
        self.attempt = 1
        self.on_change: Callable[[History, History], None] = lambda old, new: None
        self._history = History()
        # Learnt from the provider's counts and refusals, and so kept across rewinds.
        self.characters_per_token = 3.0
        self.window: int | None = None

    @property
    def history(self) -> History:
        return self._history

    @history.setter
    def history(self, new: History) -> None:
        old, self._history = self._history, new
        self.on_change(old, new)

    def request(self) -> Request:
        return Request(self.system, self.opening + self.history.messages, attempt=self.attempt)

    def begin(self, task: Message, examples: tuple[Message, ...] = ()) -> None:
        """Add the message that sets a task, after any examples for it."""
        messages = (*self.history.messages, *examples)
        self.history = History((*messages, task), len(messages), task.text)

    def add_reply(self, message: Message) -> None:
        if message.text or message.actions:  # Providers refuse an empty message.
            self._add(message)

    def add_result(self, text: str) -> None:
        self._add(Message("user", text, answers=self._open_actions()[0]))

    def append(self, text: str, images: tuple[Image, ...] = (), notes: tuple[Note, ...] = ()) -> None:
        """Add `notes` and then `text` to the last result, before any model has seen it."""
        *earlier, last = self.history.messages
        whole = paragraphs(last.text, *map(str, notes), text).rstrip("\n")
        last = replace(last, text=whole, images=last.images + images, notes=last.notes + notes)
        self.history = replace(self.history, messages=(*earlier, last))

    def withdraw(self, notes: Collection[Note]) -> None:
        """Take notes that no longer hold out of the messages that have them."""
        if notes:
            messages = (message.without_notes(notes) for message in self.history.messages)
            self.history = replace(self.history, messages=tuple(messages))

    def tell(self, text: str) -> None:
        """Say something to the model: as the result of its open actions, if it has any."""
        if self._open_actions():
            self.close_actions(text)
        else:
            self._add(Message("user", text))

    def close_actions(self, text: str) -> None:
        """Providers refuse a conversation in which a call has no result."""
        for action_id in self._open_actions():
            self._add(Message("user", text, answers=action_id))

    def _add(self, message: Message) -> None:
        self.history = replace(self.history, messages=(*self.history.messages, message))

    def _open_actions(self) -> list[str]:
        answered = set()
        for message in reversed(self.history.messages):
            if message.role == "assistant":
                return [action.id for action in message.actions if action.id not in answered]
            answered.add(message.answers)
        return []
