"""Has a model answer without acting."""

from collections.abc import AsyncIterator
from dataclasses import replace

from ..events import Event
from .base import Completion, Model, Request, as_text


class ProseModel:
    """It is told `system` and offered no tool, so code in its reply is part of the answer."""

    def __init__(self, model: Model, system: str) -> None:
        self.info = replace(model.info, actions="tool", surroundings=False)
        self.api_key = getattr(model, "api_key", "")
        self._model = model
        self._system = system

    def stream(self, request: Request) -> AsyncIterator[Event | Completion]:
        if request.purpose == "action":
            request = replace(request, system=self._system, messages=as_text(request.messages), tool=False)
        return self._model.stream(request)
