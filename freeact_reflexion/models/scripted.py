"""A model that says what it is told to, for tests."""

from collections.abc import AsyncIterator, Callable, Iterable

from ..errors import ModelError
from ..events import Event, TextChunk
from .base import Completion, ModelInfo, Price, Request

Line = str | Exception
Script = Iterable[Line] | Callable[[Request], Line]


class ScriptedModel:
    """Plays `replies` as the acting model, and `others` for critiques and every other call.

    Each is a list, or a function of the request. An exception among them is raised. Every request
    is kept in `requests`.
    """

    def __init__(self, replies: Script, *, others: Script = (), info: ModelInfo | None = None) -> None:
        # A function may take the last message for the task, so it gets no notes on the surroundings there.
        self.info = info or ModelInfo("scripted", price=Price(0, 0), surroundings=not callable(replies))
        self.requests: list[Request] = []
        self._replies, self._others = _player(replies), _player(others)

    async def stream(self, request: Request) -> AsyncIterator[Event | Completion]:
        """Yield the next scripted reply."""
        self.requests.append(request)
        line = (self._replies if request.purpose == "action" else self._others)(request)
        if isinstance(line, Exception):
            raise line
        yield TextChunk(line)
        yield Completion()


def _player(script: Script) -> Callable[[Request], Line]:
    if callable(script):
        return script
    lines = iter([script] if isinstance(script, str) else script)
    return lambda request: next(lines, ModelError(f"The script has no {request.purpose} left."))
