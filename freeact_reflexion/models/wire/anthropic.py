"""Anthropic's Messages API."""

import hashlib
import json
import re
from collections.abc import AsyncGenerator
from typing import Any

import anthropic
import httpx2
from anthropic.resources.messages import AsyncMessages as _  # noqa: F401  Loaded now, in the importing thread.

from ...errors import ContextOverflowError, TransientModelError
from ...events import Event, TextChunk, ThinkingChunk, Usage
from ..base import (
    TOOL_DESCRIPTION,
    TOOL_NAME,
    TOOL_SCHEMA,
    Action,
    Completion,
    Message,
    Native,
    Request,
    require_bounded,
)
from ..endpoint import Endpoint, OptionRefusedError
from .anthropic_clients import client_for
from .faults import disconnected, fault
from .history import with_portable_ids

# Thinking counts against the limit on a reply, so it is high. The second is for a server that refuses it.
MAX_TOKENS, FEWER_TOKENS, OLD_MODELS_TOKENS = 64_000, 16_000, 8_192
# Bedrock and Vertex AI add a version to the id.
_BEFORE_ADAPTIVE_THINKING = re.compile(r"claude-3|-4(-[015])?([-@]\d{8})?(-v\d(:\d)?)?$")
_CACHE = {"type": "ephemeral"}
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "overloaded_error": 529,
    "validationException": 400,
    "throttlingException": 429,
}


async def stream(endpoint: Endpoint, request: Request) -> AsyncGenerator[Event | Completion]:
    if endpoint.temperature is not None and "temperature" not in endpoint.refused:
        raise OptionRefusedError("temperature")
    body, prefix = _body(endpoint, request)
    stopped, size = False, 0
    try:
        async with (
            client_for(endpoint) as client,
            client.messages.stream(model=endpoint.model_id, max_tokens=1, messages=[], extra_body=body) as events,
        ):
            async for event in events:
                if event.type == "text":
                    yield TextChunk(event.text)
                elif event.type == "thinking":
                    yield ThinkingChunk(event.thinking)
                elif event.type == "input_json":
                    require_bounded(size := size + len(event.partial_json))
                stopped |= event.type == "message_stop"
            message = await events.get_final_message() if stopped else None
    except anthropic.APIStatusError as error:
        # An error in mid-stream carries the status 200.
        status = error.status_code if error.status_code >= 400 else _STATUS_OF_TYPE.get(error.type or "", 500)
        optional = ["thinking"] if "thinking" in body and endpoint.reasoning_effort != "none" else []
        if body.get("max_tokens") == MAX_TOKENS and not endpoint.max_tokens:
            optional.append("long replies")
        if any(message.images for message in request.messages):
            optional.append("images")
        raise fault(endpoint, status, error.api_message or error.message, error.response.headers, optional) from error
    except (anthropic.APIError, httpx2.HTTPError, ValueError) as error:
        raise disconnected(endpoint, error) from error
    if message and message.stop_reason:
        yield _completion(endpoint, message, prefix)


def _body(endpoint: Endpoint, request: Request) -> tuple[dict[str, Any], str]:
    """Also return a digest of the conversation."""
    old, effort = _BEFORE_ADAPTIVE_THINKING.search(endpoint.model_id), endpoint.reasoning_effort
    thinks = not old and "thinking" not in endpoint.refused and effort != "none"
    messages, prefix = _messages(endpoint, request, thinks)
    usual_limit = MAX_TOKENS if thinks and "long replies" not in endpoint.refused else FEWER_TOKENS
    fields: dict[str, Any] = {
        "max_tokens": endpoint.max_tokens or (OLD_MODELS_TOKENS if old else usual_limit),
        "system": request.system,
        "messages": messages,
    }
    if request.purpose == "action" and endpoint.provider.service:  # The clouds take the mark only on a block.
        messages[-1]["content"][-1] |= {"cache_control": _CACHE}
    elif request.purpose == "action":
        fields["cache_control"] = _CACHE
    if thinks:
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
    if effort == "none":
        fields["thinking"] = {"type": "disabled"}
    elif effort:
        fields["output_config"] = {"effort": "low" if effort == "minimal" else effort}
    if request.tool:
        fields["tools"] = [{"name": TOOL_NAME, "description": TOOL_DESCRIPTION, "input_schema": TOOL_SCHEMA}]
        fields["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
    return endpoint.body(**fields), prefix


def _messages(endpoint: Endpoint, request: Request, thinks: bool) -> tuple[list[dict[str, Any]], str]:
    digest = hashlib.sha256(f"{request.tool} {request.system}".encode())
    messages: list[dict[str, Any]] = []
    for message in with_portable_ids(request.messages, endpoint.name):
        # Thinking is bound to all that precedes it, and is refused after that has changed.
        native = message.native
        if thinks and native and (native.origin, native.prefix) == (endpoint.name, digest.hexdigest()):
            blocks = [block for block in native.data if block["type"] != "text" or block["text"].strip()]
        else:
            blocks = _blocks(message)
        digest.update(json.dumps([message.role, blocks], sort_keys=True).encode())
        if messages and messages[-1]["role"] == message.role:
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": message.role, "content": blocks})
    return messages, digest.hexdigest()


def _blocks(message: Message) -> list[dict[str, Any]]:
    """A block of white space is refused, and so is a message with no block."""
    text = message.text if message.text.strip() else "" if message.actions or message.images else "(Blank.)"
    blocks: list[dict[str, Any]] = [{"type": "text", "text": text}] if text else []
    for image in message.images:
        blocks.append({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": image.data}})
    for action in message.actions:
        blocks.append({"type": "tool_use", "id": action.id, "name": TOOL_NAME, "input": action.arguments})
    if message.answers:
        return [{"type": "tool_result", "tool_use_id": message.answers, "content": blocks}]
    return blocks


def _completion(endpoint: Endpoint, message: anthropic.types.Message, prefix: str) -> Completion:
    counts = message.usage
    read, written = counts.cache_read_input_tokens or 0, counts.cache_creation_input_tokens or 0
    usage = Usage(counts.input_tokens + read + written, counts.output_tokens, read, written)
    match message.stop_reason:
        case "refusal":
            return Completion("refusal", usage, detail=str(getattr(message.stop_details, "category", None) or ""))
        case "max_tokens":
            return Completion("length", usage)
        case "model_context_window_exceeded":
            raise ContextOverflowError(f"The reply from {endpoint.name} ran into the end of its context window.")
        case "end_turn" | "tool_use" | "stop_sequence":
            calls = [block for block in message.content if block.type == "tool_use"]
            actions = tuple(Action.from_call(call.id, call.name, call.input) for call in calls)
            blocks = [block.to_dict(mode="json", exclude_none=True) for block in message.content]
            return Completion("end", usage, actions, Native(endpoint.name, blocks, prefix))
    raise TransientModelError(f"{endpoint.name} stopped with {message.stop_reason}.")
