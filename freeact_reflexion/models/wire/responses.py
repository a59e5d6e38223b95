"""OpenAI's Responses API."""

import json
from collections.abc import AsyncGenerator
from typing import Any

from openai.resources.responses import AsyncResponses as _  # noqa: F401  Loaded now, in the importing thread.
from openai.types.responses import Response

from ...events import Event, TextChunk, ThinkingChunk, Usage
from ..base import TOOL_FUNCTION, TOOL_NAME, Completion, Message, Native, Request, require_bounded
from ..endpoint import Endpoint
from .history import with_portable_ids
from .openai_common import action, fault_in_stream, optional_parts, session

_TOOL = {"type": "function", **TOOL_FUNCTION}


async def stream(endpoint: Endpoint, request: Request) -> AsyncGenerator[Event | Completion]:
    messages = with_portable_ids(request.messages, endpoint.name)
    body = endpoint.body(
        instructions=request.system,
        input=[item for message in messages for item in _items(endpoint, message)],
        store=False,  # By default the provider keeps the conversation for a month.
        reasoning={"summary": "auto"},
        # OpenAI sends this unasked.
        include=["reasoning.encrypted_content"] if _asks_for_reasoning(endpoint) else None,
        temperature=endpoint.temperature,
        max_output_tokens=endpoint.max_tokens,
        tools=[_TOOL] if request.tool else None,
        parallel_tool_calls=False if request.tool else None,
    )
    if endpoint.reasoning_effort:
        body["reasoning"] = {"effort": endpoint.reasoning_effort, **body.get("reasoning", {})}
    size = 0
    # Raw events, since the SDK's helper raises on a plain token limit.
    async with (
        session(endpoint, [*optional_parts(body, request), "reasoning"]) as client,
        await client.responses.create(model=endpoint.model_id, stream=True, extra_body=body) as events,
    ):
        async for event in events:
            match event.type:
                case "response.output_text.delta":
                    yield TextChunk(event.delta)
                case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                    yield ThinkingChunk(event.delta)
                case "response.function_call_arguments.delta":
                    require_bounded(size := size + len(event.delta))
                case "response.completed" | "response.incomplete" | "response.failed":
                    yield _completion(endpoint, event.response)
                case "error":
                    raise fault_in_stream(endpoint, {"code": event.code, "message": event.message})


def _asks_for_reasoning(endpoint: Endpoint) -> bool:
    return endpoint.provider.service == "azure" and "reasoning" not in endpoint.refused


def _items(endpoint: Endpoint, message: Message) -> list[dict[str, Any]]:
    if message.native and message.native.origin == endpoint.name and isinstance(message.native.data, list):
        return list(message.native.data)
    pictures = [{"type": "input_image", "image_url": image.url, "detail": "auto"} for image in message.images]
    content = [{"type": "input_text", "text": message.text}, *pictures] if pictures else message.text
    if message.answers:
        return [{"type": "function_call_output", "call_id": message.answers, "output": content}]
    calls = [
        {"type": "function_call", "call_id": a.id, "name": TOOL_NAME, "arguments": json.dumps(a.arguments)}
        for a in message.actions
    ]
    return [*([{"role": message.role, "content": content}] if content else []), *calls]


def _completion(endpoint: Endpoint, response: Response) -> Completion:
    usage = None
    if counts := response.usage:
        read, written = (
            getattr(counts.input_tokens_details, n, 0) or 0 for n in ("cached_tokens", "cache_write_tokens")
        )
        usage = Usage(counts.input_tokens, counts.output_tokens, read, written)
    if response.error or response.status == "failed":
        code, message = (str(getattr(response.error, name, "")) for name in ("code", "message"))
        if "policy" in code:
            return Completion("refusal", usage, detail=code)
        raise fault_in_stream(endpoint, {"code": code, "message": message})
    if response.status == "incomplete":
        filtered = getattr(response.incomplete_details, "reason", "") == "content_filter"
        return Completion("refusal", usage, detail="content filter") if filtered else Completion("length", usage)
    output = response.output or []
    for part in (part for item in output if item.type == "message" for part in item.content):
        if part.type == "refusal":
            return Completion("refusal", usage, detail=part.refusal)
    actions = tuple(action(item.call_id, item.name, item.arguments) for item in output if item.type == "function_call")
    if any(item.type == "reasoning" and not (item.encrypted_content or item.content) for item in output):
        return Completion("end", usage, actions)  # Nothing is stored, so the server would not know it by its id.
    return Completion("end", usage, actions, Native(endpoint.name, [item.to_dict(mode="json") for item in output]))
