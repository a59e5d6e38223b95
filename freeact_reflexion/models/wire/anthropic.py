"""Anthropic's Messages API."""

import hashlib
import json
import re
from collections.abc import AsyncGenerator
from typing import Any

import anthropic
import httpx2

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
from ..remote import Endpoint, OptionRefusedError
from .faults import disconnected, fault
from .http_client import http_client

MAX_TOKENS = 16_000
_BEFORE_ADAPTIVE_THINKING = re.compile(r"claude-3|-4(-[015])?(-\d{8})?$")
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


async def stream(endpoint: Endpoint, request: Request) -> AsyncGenerator[Event | Completion]:
    if endpoint.temperature is not None and "temperature" not in endpoint.refused:
        raise OptionRefusedError("temperature")
    arguments, prefix = _arguments(endpoint, request)
    stopped, size = False, 0
    try:
        async with (
            anthropic.AsyncAnthropic(
                api_key=endpoint.api_key, base_url=endpoint.base_url, max_retries=0, http_client=http_client()
            ) as client,
            client.messages.stream(**arguments) as events,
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
        optional = {"thinking"} & set(arguments)
        raise fault(endpoint, status, error.api_message or error.message, error.response.headers, optional) from error
    except (anthropic.APIError, httpx2.HTTPError, ValueError) as error:
        raise disconnected(endpoint, error) from error
    if message and message.stop_reason:
        yield _completion(endpoint, message, prefix)


def _arguments(endpoint: Endpoint, request: Request) -> tuple[dict[str, Any], str]:
    old = _BEFORE_ADAPTIVE_THINKING.search(endpoint.model_id)
    thinks = not old and "thinking" not in endpoint.refused
    digest = hashlib.sha256(f"{request.tool} {request.system}".encode())
    messages: list[dict[str, Any]] = []
    for message in request.messages:
        # Thinking is bound to all that precedes it, and is refused after that has changed.
        native = message.native
        if thinks and native and (native.origin, native.prefix) == (endpoint.name, digest.hexdigest()):
            blocks = list(native.data)
        else:
            blocks = _blocks(message)
        digest.update(json.dumps([message.role, blocks], sort_keys=True).encode())
        if messages and messages[-1]["role"] == message.role:
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": message.role, "content": blocks})
    arguments: dict[str, Any] = {
        "model": endpoint.model_id,
        "max_tokens": endpoint.max_tokens or (8192 if old else MAX_TOKENS),
        "system": request.system,
        "messages": messages,
    }
    if request.purpose == "action":
        arguments["cache_control"] = {"type": "ephemeral"}
    if thinks:
        arguments["thinking"] = {"type": "adaptive", "display": "summarized"}
    if request.tool:
        arguments["tools"] = [{"name": TOOL_NAME, "description": TOOL_DESCRIPTION, "input_schema": TOOL_SCHEMA}]
        arguments["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
    return arguments, digest.hexdigest()


def _blocks(message: Message) -> list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = [{"type": "text", "text": message.text}] if message.text else []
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
            blocks = [
                block.to_dict(mode="json", exclude_none=True)
                for block in message.content
                if getattr(block, "text", None) != ""
            ]
            return Completion("end", usage, actions, Native(endpoint.name, blocks, prefix))
    raise TransientModelError(f"{endpoint.name} stopped with {message.stop_reason}.")
