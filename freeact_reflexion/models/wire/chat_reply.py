"""Puts a Chat Completions reply together from its chunks, in the forms that servers really send."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...events import Event, TextChunk, ThinkingChunk, Usage
from ..base import Action, new_call_id, require_bounded
from .openai_common import action


@dataclass
class _Call:
    id: str
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra_content: Any = None


class ChatReply:
    def __init__(self) -> None:
        self.finish: str | None = None
        self.usage: Usage | None = None
        self.refusal = ""
        self._thinking: dict[str, list[str]] = {}
        self._details: list[dict[str, Any]] = []
        self._calls: list[_Call] = []
        self._open: dict[int | None, _Call] = {}
        self._size = 0

    def add(self, chunk: dict[str, Any]) -> Iterator[Event]:
        if counts := chunk.get("usage"):
            cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens")
            read, written = counts.get("prompt_tokens"), counts.get("completion_tokens")
            cost = counts.get("cost") if isinstance(counts.get("cost"), float) else None
            self.usage = Usage(read or 0, written or 0, cached or 0, cost=cost)
        for choice in (chunk.get("choices") or [])[:1]:
            self.finish = choice.get("finish_reason") or self.finish
            delta = choice.get("delta") or {}
            if name := next(filter(delta.get, ("reasoning_content", "reasoning")), None):
                self._thinking.setdefault(name, []).append(delta[name])
                yield ThinkingChunk(delta[name])
            yield from _content(delta.get("content"))
            self.refusal += delta.get("refusal") or ""
            for detail in delta.get("reasoning_details") or []:
                self._add_detail(detail)
            for part in delta.get("tool_calls") or []:
                self._add_to_call(part)

    def actions(self) -> tuple[Action, ...]:
        seen = {""}
        for call in self._calls:
            call.id = new_call_id() if call.id in seen else call.id
            seen.add(call.id)
        return tuple(action(call.id, call.name, "".join(call.pieces)) for call in self._calls)

    def thinking(self) -> dict[str, Any]:
        """What the server wants back with this reply, under the names that it used."""
        kept: dict[str, Any] = {name: "".join(pieces) for name, pieces in self._thinking.items()}
        if self._details:
            kept = {"reasoning_details": self._details}
        if signatures := {call.id: call.extra_content for call in self._calls if call.extra_content}:
            kept["extra_content"] = signatures
        return kept

    def _add_to_call(self, part: dict[str, Any]) -> None:
        function = part.get("function") or {}
        id, name, piece = part.get("id") or "", function.get("name") or "", function.get("arguments") or ""
        piece = piece if isinstance(piece, str) else json.dumps(piece)
        require_bounded(size := self._size + len(piece) + 1)
        self._size = size
        call = self._open.get(part.get("index"))
        if call and id not in ("", call.id):  # Some servers give every call the index 0.
            call = next((other for other in self._calls if other.id == id), None if name else call)
        if call is None or (name and piece.startswith("{") and _is_whole(call)):
            self._calls.append(call := _Call(id))
        self._open[part.get("index")] = call
        call.id, call.name = call.id or id, name or call.name
        call.pieces.append(piece)
        call.extra_content = part.get("extra_content") or call.extra_content

    def _add_detail(self, detail: dict[str, Any]) -> None:
        """OpenRouter sends a block of thinking in pieces, and its signature holds only for the whole."""
        require_bounded(size := self._size + len(str(detail.get("data") or "")) + 1)
        self._size = size
        last = self._details[-1] if self._details else {}
        text = "summary" if detail.get("type") == "reasoning.summary" else "text"
        is_same_block = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not last or not is_same_block or "data" in detail or last.get("signature"):
            self._details.append(dict(detail))
            return
        whole = (last.get(text) or "") + (detail.get(text) or "")
        last.update({key: value for key, value in detail.items() if value}, **{text: whole})


def _is_whole(call: _Call) -> bool:
    return any(call.pieces) and action("", call.name, "".join(call.pieces)).code is not None


def _content(content: Any, kind: type[TextChunk | ThinkingChunk] = TextChunk) -> Iterator[Event]:
    """Mistral sends a list of parts, where thinking is such a list itself."""
    if isinstance(content, list):
        for part in content:
            yield from _content(part, kind)
    elif isinstance(content, dict):
        is_thinking = content.get("type") in ("thinking", "reasoning")
        yield from _content(content.get("thinking") or content.get("text"), ThinkingChunk if is_thinking else kind)
    elif content:
        yield kind(str(content))
