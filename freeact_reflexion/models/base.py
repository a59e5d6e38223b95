"""What a model is given and what it gives back, in terms that belong to no provider."""

import secrets
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Protocol

from ..common.notes import Note
from ..common.text import fenced
from ..errors import InputError, ModelError
from ..events import Event, Usage

ActionFormat = Literal["tool", "fenced"]

MAX_REPLY_CHARACTERS = 2_000_000
# For a request whose greedy reply has been seen already.
RETRY_TEMPERATURE = 0.7

TOOL_NAME = "run_python"
TOOL_DESCRIPTION = "Run code in a stateful IPython kernel, and return what it prints."
TOOL_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {"code": {"type": "string"}},
    "required": ["code"],
}
# In OpenAI's form, which Ollama takes too.
TOOL_FUNCTION = {"name": TOOL_NAME, "description": TOOL_DESCRIPTION, "parameters": TOOL_SCHEMA}


@dataclass(frozen=True)
class Action:
    """Code that a model asked to run. `code` is None when its call was malformed."""

    id: str
    code: str | None

    @classmethod
    def from_call(cls, id: str, name: str | None, arguments: Any) -> "Action":
        code = arguments.get("code") if name == TOOL_NAME and isinstance(arguments, dict) else None
        return cls(id, code if isinstance(code, str) and code.strip() else None)

    @property
    def arguments(self) -> dict[str, str]:
        return {"code": self.code or ""}


@dataclass(frozen=True)
class Image:
    """A PNG, in base64."""

    data: str

    @property
    def url(self) -> str:
        """The image as a data URL."""
        return f"data:image/png;base64,{self.data}"


@dataclass(frozen=True)
class Native:
    """A reply as JSON in its provider's own form, which holds thinking and its signatures.

    It goes back only to the model named in `origin`. `prefix` is a digest of the conversation
    before it, for providers that bind thinking to that.
    """

    origin: str
    data: Any
    prefix: str = ""


@dataclass(frozen=True)
class Message:
    """One message of a request.

    A user message with `answers` set is the result of the action with that id.

    `notes` lists the notes that are written out in `text`. Compaction spares those of the current turn.
    """

    role: Literal["user", "assistant"]
    text: str
    actions: tuple[Action, ...] = ()
    answers: str | None = None
    images: tuple[Image, ...] = ()
    native: Native | None = None
    notes: tuple[Note, ...] = ()

    def without_notes(self, notes: Collection[Note]) -> "Message":
        """This message, less those of its notes that are among these."""
        text, gone = self.text, [note for note in self.notes if note in notes]
        for note in gone:
            text = text.replace(f"\n\n{note}", "").removeprefix(f"{note}\n\n")
        return replace(self, text=text, notes=tuple(n for n in self.notes if n not in gone)) if gone else self

    # Both are cached, since every step of a long turn goes over every message again.
    @cached_property
    def size(self) -> int:
        return 20 + len(self.text) + sum(len(action.code or "") for action in self.actions) + 4000 * len(self.images)

    @cached_property
    def written_out(self) -> "Message":
        blocks = [fenced(action.code) for action in self.actions if action.code]
        text = "Output:\n" * bool(self.answers) + ("\n".join(filter(None, [self.text, *blocks])) or "(no reply)")
        return Message(self.role, text, images=self.images, native=None if self.actions else self.native)


@dataclass(frozen=True)
class Request:
    """One call of a model.

    `purpose` is "action" for the acting model, or else names the job, such as "critique".

    With `tool` set the model is offered the code tool. Otherwise messages hold text and images only.

    With `resample` set, the last reply to this request was of no use, so another should be sampled even if the
    temperature is 0.
    """

    system: str
    messages: tuple[Message, ...]
    purpose: str = "action"
    tool: bool = False
    attempt: int = 1
    resample: bool = False

    @property
    def size(self) -> int:
        """Its length in characters, where an image counts as about what it costs."""
        return len(self.system) + sum(message.size for message in self.messages)


@dataclass(frozen=True)
class Completion:
    """The last item of a whole reply. A stream that ends without one was cut, and runs nothing."""

    stop: Literal["end", "length", "refusal"] = "end"
    usage: Usage | None = None
    actions: tuple[Action, ...] = ()
    native: Native | None = None
    detail: str = ""


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float

    def __post_init__(self) -> None:
        if not (self.input >= 0 and self.output >= 0):
            raise InputError("A price cannot be negative.")


@dataclass(frozen=True)
class ModelInfo:
    """What the agent needs to know about a model.

    Where `price` or `context_window` is None, it is looked up by `name`.

    A `small` model copies well and diagnoses badly. docs/models.md says what is done for it.

    With `surroundings`, notes on the date, the folder and the sandbox come before its task, unless it is small.
    """

    name: str
    actions: ActionFormat = "fenced"
    vision: bool = False
    context_window: int | None = None
    price: Price | None = None
    small: bool = False
    surroundings: bool = False


class Model(Protocol):
    """The protocol of a language model: its `info`, and a stream of replies."""

    info: ModelInfo

    def stream(self, request: Request) -> AsyncIterator[Event | Completion]:
        """Yield `TextChunk` and `ThinkingChunk` events, then one `Completion`.

        Raise `TransientModelError` to be called again, `ContextOverflowError` for a shorter
        request, and `ModelError` to end the turn.
        """


def as_text(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Write actions as fenced code and results as user text, in strictly alternating roles."""
    merged: list[Message] = []
    for message in (message.written_out for message in messages):
        if merged and merged[-1].role == message.role:
            last = merged.pop()
            message = replace(message, text=f"{last.text}\n\n{message.text}", images=last.images + message.images)
        merged.append(message)
    return tuple(merged)


def new_call_id() -> str:
    return f"call_{secrets.token_hex(8)}"


def require_bounded(characters: int) -> None:
    """Adapters call this too, for the arguments of a tool call, which nobody else sees until they end."""
    if characters > MAX_REPLY_CHARACTERS:
        raise ModelError(f"The reply passed {MAX_REPLY_CHARACTERS:,} characters. Set --max-tokens.")
