"""Fits a conversation, which other models may have written, to the rules of a strict service."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..base import Image, Message

NO_REPLY = "(The user spoke before I replied.)"  # True of a new task, and of words that steer a running turn.
USUAL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
MISTRAL_ID = re.compile(r"[A-Za-z0-9]{9}")


def with_portable_ids(messages: Sequence[Message], origin: str, form: re.Pattern[str] = USUAL_ID) -> Iterator[Message]:
    """Give a new id to each call whose own is odd or used before, as with servers that number calls anew each time."""
    used: set[str] = set()
    renamed: dict[str, str] = {}
    for number, message in enumerate(messages):
        if message.actions:
            is_own = message.native is not None and message.native.origin == origin
            unfit = (a.id for a in message.actions if not is_own and (a.id in used or not form.fullmatch(a.id)))
            renamed = {old: f"c{number:05}{place:03}" for place, old in enumerate(unfit)}
            used.update(action.id for action in message.actions)
            if renamed:
                message = replace(
                    message, actions=tuple(replace(a, id=renamed.get(a.id, a.id)) for a in message.actions)
                )
        elif message.answers in renamed:
            message = replace(message, answers=renamed[message.answers])
        yield message


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Let the assistant speak between a result and the user's next words, and join the user's adjacent messages."""
    fitted: list[Message] = []
    for message in messages:
        if fitted and fitted[-1].role == message.role == "user" and not message.answers:
            if fitted[-1].answers:
                fitted.append(Message("assistant", NO_REPLY))
            else:
                last = fitted.pop()
                message = Message("user", f"{last.text}\n\n{message.text}", images=last.images + message.images)
        fitted.append(message)
    return fitted


def with_images_apart(messages: Sequence[Message], assistant_between: bool) -> list[Message]:
    """For a service whose results hold text alone: move their images into a user's message after the last result."""
    moved: list[Message] = []
    waiting: tuple[Image, ...] = ()
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        if message.answers and message.images:
            waiting, message = waiting + message.images, replace(message, images=())
        moved.append(message)
        if waiting and not (following and following.answers):
            if assistant_between:
                moved.append(Message("assistant", "I will look at its images."))
            moved.append(Message("user", "The action's images:", images=waiting))
            waiting = ()
    return moved
