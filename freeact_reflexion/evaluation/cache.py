"""Keeps a model's replies, so that a rerun costs nothing and arms share their first attempt."""

import contextlib
import hashlib
import json
from collections import Counter
from collections.abc import AsyncIterator
from functools import cache
from pathlib import Path
from typing import Any

from ..events import Event, TextChunk
from ..models.base import Completion, Model, Request
from ..sessions.records import plain
from ..storage.workspace import write_whole


class CachedModel:
    """A request that is repeated within one `scope` gets a reply of its own, as a retry should."""

    def __init__(self, model: Model, folder: Path, scope: str) -> None:
        self.info = model.info
        self.api_key = getattr(model, "api_key", "")
        self._credentials = getattr(model, "_credentials", {})
        self._model = model
        self._folder = folder
        server = getattr(getattr(model, "endpoint", None), "base_url", None)
        self._identity = [model.info.name, server, getattr(model, "settings", None), scope]
        self._answered = Counter[str]()

    async def stream(self, request: Request) -> AsyncIterator[Event | Completion]:
        digest = hashlib.sha256(json.dumps([self._identity, _as_key(request)]).encode()).hexdigest()[:32]
        path = self._folder / f"{digest}-{self._answered[digest]}.json"
        if kept := _read(path):
            self._answered[digest] += 1
            yield TextChunk(kept[0])
            yield kept[1]
            return
        text = ""
        async for item in self._model.stream(request):
            if isinstance(item, Completion):
                self._answered[digest] += 1
                write_whole(path, json.dumps([text, plain(item)]))
            text += item.text if isinstance(item, TextChunk) else ""
            yield item


def _as_key(request: Request) -> Any:
    """Notes repeat a part of their message's text, and a repeated request gets another reply anyway.

    Leaving those fields out keeps stored replies' keys the same.
    """
    data = plain(request)
    del data["resample"]
    for message in data["messages"]:
        del message["notes"]
    return data


def _read(path: Path) -> Any:
    with contextlib.suppress(OSError, ValueError):
        return _adapter().validate_python(json.loads(path.read_bytes()))
    return None


@cache
def _adapter() -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(tuple[str, Completion])
