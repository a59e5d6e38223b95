"""A question that sandboxed code puts to a model, and whatever answers it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from ..common.text import fenced, paragraphs
from ..prompts import prompt as template
from .base import Message, Request

PURPOSE = "llm"


@dataclass(frozen=True)
class Question:
    """`schema` is the JSON schema of the answer, as text. `correction` is an earlier reply, and why it did not fit."""

    prompt: str
    item: str | None = None
    schema: str = ""
    correction: tuple[str, str] | None = None

    @property
    def key(self) -> str:
        """What its reply is stored under, also in skills' tests. A corrected reply takes the place of the first."""
        return hashlib.sha256(json.dumps([self.prompt, self.item, self.schema]).encode()).hexdigest()

    @property
    def request(self) -> Request:
        """The item comes last, so that all the requests of a map begin alike and a provider can cache that."""
        answer_format = template("typed_answer", schema=self.schema) if self.schema else ""
        item = "" if self.item is None else f"The item:\n{fenced(self.item, 'text')}"
        messages = [Message("user", paragraphs(self.prompt, answer_format, item))]
        if self.correction:
            reply, why = self.correction
            objection = f"That does not match the schema: {why}. Send corrected JSON."
            messages += [Message("assistant", reply or "(no reply)"), Message("user", objection)]
        return Request(template("llm"), tuple(messages), PURPOSE)


class Answer(NamedTuple):
    """A `reply`, or else the `fault` that kept it from coming."""

    reply: str
    fault: str = ""


@runtime_checkable
class Answerer(Protocol):
    """A model, or a record of what one has said."""

    async def answer(self, question: Question) -> str: ...

    async def answer_all(self, questions: Sequence[Question]) -> list[Answer]: ...
