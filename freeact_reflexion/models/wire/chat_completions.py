"""Chat Completions, as llama.cpp, vLLM, Ollama, DeepSeek and many others serve it."""

import json
import secrets
from collections import defaultdict
from collections.abc import AsyncGenerator
from typing import Any

from openai.resources import chat as _  # noqa: F401  Loaded now, in the importing thread.

from ...errors import TransientModelError
from ...events import Event, TextChunk, ThinkingChunk, Usage
from ..base import TOOL_DESCRIPTION, TOOL_NAME, TOOL_SCHEMA, Completion, Image, Native, Request, require_bounded
from ..remote import Endpoint
from .openai_common import accepted, action, session

_TOOL = {"name": TOOL_NAME, "description": TOOL_DESCRIPTION, "parameters": TOOL_SCHEMA}
_WHOLE = ("stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "end_turn")


async def stream(endpoint: Endpoint, request: Request) -> AsyncGenerator[Event | Completion]:
    arguments = accepted(
        endpoint,
        model=endpoint.model_id,
        messages=[],
        extra_body={"messages": _messages(endpoint, request)},  # The SDK would walk each against its types.
        stream_options={"include_usage": True},
        temperature=endpoint.temperature,
        max_tokens=endpoint.max_tokens,
        tools=[{"type": "function", "function": _TOOL}] if request.tool else None,
    )
    calls: defaultdict[int, dict[str, str]] = defaultdict(lambda: {"id": "", "name": ""})
    pieces: defaultdict[int, list[str]] = defaultdict(list)
    size = 0
    finish, usage, thinking, refusal = None, None, "", ""
    async with (
        session(endpoint, arguments) as client,
        await client.chat.completions.create(stream=True, **arguments) as chunks,
    ):
        async for chunk in chunks:
            if counts := chunk.usage:
                cached = getattr(counts.prompt_tokens_details, "cached_tokens", 0)
                usage = Usage(counts.prompt_tokens or 0, counts.completion_tokens or 0, cached or 0)
            for choice in (chunk.choices or [])[:1]:
                finish = choice.finish_reason or finish
                if (delta := choice.delta) is None:
                    continue
                if thought := getattr(delta, "reasoning_content", None) or getattr(delta, "reasoning", None):
                    thinking += thought
                    yield ThinkingChunk(thought)
                if delta.content:
                    yield TextChunk(delta.content)
                refusal += delta.refusal or ""
                for part in delta.tool_calls or []:
                    call = calls[part.index]
                    call["id"] = part.id or call["id"]
                    call["name"] = (part.function and part.function.name) or call["name"]
                    pieces[part.index].append((part.function and part.function.arguments) or "")
                    require_bounded(size := size + len(pieces[part.index][-1]))
    if refusal or finish == "content_filter":
        yield Completion("refusal", usage, detail=refusal or "content filter")
    elif finish == "length":
        yield Completion("length", usage)
    elif finish in _WHOLE:
        actions = tuple(
            action(call["id"] or f"call_{secrets.token_hex(8)}", call["name"], "".join(pieces[index]))
            for index, call in calls.items()
        )
        # Servers that think want it back with a tool call, and at no other time.
        yield Completion("end", usage, actions, Native(endpoint.name, thinking) if thinking and actions else None)
    elif finish:
        raise TransientModelError(f"{endpoint.name} stopped with {finish}.")


def _messages(endpoint: Endpoint, request: Request) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "system", "content": request.system}]
    waiting: tuple[Image, ...] = ()
    for message, following in zip(request.messages, [*request.messages[1:], None], strict=True):
        if message.answers:
            messages.append({"role": "tool", "tool_call_id": message.answers, "content": message.text})
            waiting += message.images  # Results hold text only, and nothing may stand between them.
            if waiting and not (following and following.answers):
                messages.append({"role": "user", "content": _content("The action's images:", waiting)})
                waiting = ()
            continue
        entry: dict[str, Any] = {"role": message.role, "content": _content(message.text, message.images)}
        if message.actions:
            entry["tool_calls"] = [
                {"id": a.id, "type": "function", "function": {"name": TOOL_NAME, "arguments": json.dumps(a.arguments)}}
                for a in message.actions
            ]
        if message.native and message.native.origin == endpoint.name and message.actions:
            entry["reasoning_content"] = message.native.data
        messages.append(entry)
    return messages


def _content(text: str, images: tuple[Image, ...]) -> Any:
    pictures = [{"type": "image_url", "image_url": {"url": image.url}} for image in images]
    return [{"type": "text", "text": text}, *pictures] if pictures else text
