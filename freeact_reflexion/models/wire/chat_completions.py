"""Chat Completions, as llama.cpp, vLLM, DeepSeek, OpenRouter and many others serve it."""

import hashlib
import json
import re
from collections.abc import AsyncGenerator
from typing import Any

from openai.resources.chat import AsyncChat as _  # noqa: F401  Loaded now, in the importing thread.

from ...errors import TransientModelError
from ...events import Event
from ..base import TOOL_FUNCTION, TOOL_NAME, Completion, Image, Message, Native, Request
from ..endpoint import Endpoint
from .chat_reply import ChatReply
from .history import MISTRAL_ID, USUAL_ID, alternating, with_images_apart, with_portable_ids
from .http_client import read_to_end
from .openai_common import fault_in_stream, optional_parts, session
from .streams import server_sent_events

_WHOLE = ("stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "end_turn")
# These refuse a user's message straight after a result, and any id of a call but nine letters and digits.
_MISTRAL = re.compile("stral|[mp]ixtral", re.IGNORECASE)


async def stream(endpoint: Endpoint, request: Request) -> AsyncGenerator[Event | Completion]:
    messages, prefix = _messages(endpoint, request)
    limit = "max_completion_tokens" if "max_tokens" in endpoint.refused else "max_tokens"
    body = endpoint.body(
        messages=messages,
        stream_options={"include_usage": True},
        temperature=endpoint.temperature,
        tools=[{"type": "function", "function": TOOL_FUNCTION}] if request.tool else None,
        **{limit: endpoint.max_tokens},
        **_effort(endpoint),
    )
    reply, optional = ChatReply(), optional_parts(body, request)
    # The body goes as `extra_body`, or the SDK would walk each message against its types. The events are read
    # here, since the SDK hides `[DONE]`, and that is the only sign of a whole reply that some servers give.
    async with (
        session(endpoint, optional) as client,
        client.chat.completions.with_streaming_response.create(
            model=endpoint.model_id, messages=[], stream=True, extra_body=body
        ) as response,
    ):
        events = server_sent_events(response.http_response)
        async for name, data in events:
            if data.startswith("[DONE]"):
                reply.finish = reply.finish or "stop"
                await read_to_end(events)
                break
            chunk = json.loads(data)
            if not isinstance(chunk, dict):
                continue
            if chunk.get("error") or "error" in (name, chunk.get("type"), chunk.get("object")):
                raise fault_in_stream(endpoint, chunk.get("error") or chunk, optional)
            for item in reply.add(chunk):
                yield item
    if reply.finish:
        yield _completion(endpoint, reply, prefix)


def _effort(endpoint: Endpoint) -> dict[str, Any]:
    effort, service = endpoint.reasoning_effort, endpoint.provider.service
    if effort and service == "openrouter":
        return {"reasoning": {"effort": effort}}
    if effort == "none" and service == "deepseek":
        return {"thinking": {"type": "disabled"}}
    return {"reasoning_effort": effort}


def _completion(endpoint: Endpoint, reply: ChatReply, prefix: str) -> Completion:
    if reply.refusal or reply.finish == "content_filter":
        return Completion("refusal", reply.usage, detail=reply.refusal or "content filter")
    if reply.finish == "length":
        return Completion("length", reply.usage)
    if reply.finish not in _WHOLE:
        raise TransientModelError(f"{endpoint.name} stopped with {reply.finish}.")
    actions, thinking = reply.actions(), reply.thinking()
    is_wanted_back = thinking and (actions or endpoint.provider.service == "deepseek")
    return Completion("end", reply.usage, actions, Native(endpoint.name, thinking, prefix) if is_wanted_back else None)


def _messages(endpoint: Endpoint, request: Request) -> tuple[list[dict[str, Any]], str]:
    """Also return a digest of them, if this model's thinking is bound to all that precedes it, as Claude's is."""
    entries: list[dict[str, Any]] = [{"role": "system", "content": request.system}]
    is_bound = endpoint.provider.service == "openrouter" and "claude" in endpoint.model_id
    digest, digested = hashlib.sha256(), 0

    def prefix() -> str:
        nonlocal digested
        for entry in entries[digested:] if is_bound else ():
            digest.update(json.dumps(entry, sort_keys=True).encode())
        digested = len(entries)
        return digest.hexdigest() if is_bound else ""

    is_mistral, messages = bool(_MISTRAL.search(endpoint.model_id)), request.messages
    if is_bound or is_mistral:
        messages = tuple(with_portable_ids(messages, endpoint.name, MISTRAL_ID if is_mistral else USUAL_ID))
    for message in with_images_apart(alternating(messages), assistant_between=is_mistral):
        if message.answers:
            entries.append({"role": "tool", "tool_call_id": message.answers, "content": message.text})
        elif message.role == "user" or not request.tool:
            entries.append({"role": message.role, "content": _content(message.text, message.images)})
        else:
            entries.append(_reply(endpoint, message, prefix()))
    return entries, prefix()


def _reply(endpoint: Endpoint, message: Message, prefix: str) -> dict[str, Any]:
    native, thinking = message.native, dict[str, Any]()
    if native and (native.origin, native.prefix) == (endpoint.name, prefix) and isinstance(native.data, str | dict):
        # A log of format 1 holds the bare text.
        thinking = {"reasoning_content": native.data} if isinstance(native.data, str) else dict(native.data)
    if endpoint.provider.service == "deepseek":  # It refuses a reply without, even one of another model.
        thinking.setdefault("reasoning_content", " ")
    signatures = thinking.pop("extra_content", {})
    calls = [
        {"id": a.id, "type": "function", "function": {"name": TOOL_NAME, "arguments": json.dumps(a.arguments)}}
        | ({"extra_content": signatures[a.id]} if a.id in signatures else {})
        for a in message.actions
    ]
    return {"role": "assistant", "content": message.text, **({"tool_calls": calls} if calls else {}), **thinking}


def _content(text: str, images: tuple[Image, ...]) -> Any:
    pictures = [{"type": "image_url", "image_url": {"url": image.url}} for image in images]
    return [{"type": "text", "text": text}, *pictures] if pictures else text
