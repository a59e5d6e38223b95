"""Gemini's generateContent API."""

import base64
import contextlib
import re
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

import httpx2
from google import genai
from google.genai import errors, types
from google.genai.models import AsyncModels

from ...errors import ModelError, TransientModelError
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
    new_call_id,
)
from ..endpoint import Endpoint
from .faults import disconnected, fault
from .google_credentials import signed_in
from .history import alternating, with_images_apart
from .http_client import certificates, http_client

# What Google says to send for a call that Gemini did not make, and so did not sign.
_UNSIGNED = base64.urlsafe_b64decode("skip_thought_signature_validator")
_BLOCKED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED", "SPII", "LANGUAGE")
_NO_IMAGES_IN_RESULTS = re.compile(r"gemini-[12]\b")
_LEVELS = {"xhigh": "high", "max": "high"}


async def stream(endpoint: Endpoint, request: Request) -> AsyncGenerator[Event | Completion]:
    config = _config(endpoint, request)
    parts: list[types.Part] = []
    finish, counts, blocked = None, None, None
    contents: Any = _contents(endpoint, request)
    async with _session(endpoint, config) as models:
        async for chunk in await models.generate_content_stream(
            model=endpoint.model_id, contents=contents, config=config
        ):
            counts = chunk.usage_metadata or counts
            blocked = (chunk.prompt_feedback and chunk.prompt_feedback.block_reason) or blocked
            for candidate in (chunk.candidates or [])[:1]:
                finish = candidate.finish_reason or finish
                for part in (candidate.content and candidate.content.parts) or []:
                    parts.append(part)
                    if part.text:
                        yield ThinkingChunk(part.text) if part.thought else TextChunk(part.text)
    if blocked:
        yield Completion("refusal", _usage(counts), detail=f"prompt blocked: {blocked.name}")
    elif finish:
        yield _completion(endpoint, finish.name, parts, _usage(counts))


async def search(endpoint: Endpoint, query: str) -> dict[str, Any]:
    """An answer grounded in Google Search, and its sources."""
    tools: Any = [types.Tool(google_search=types.GoogleSearch())]
    config = types.GenerateContentConfig(tools=tools, automatic_continuation=False)
    async with _session(endpoint, config) as models:
        reply = await models.generate_content(model=endpoint.model_id, contents=query, config=config)
    grounding = reply.candidates[0].grounding_metadata if reply.candidates else None
    pages = [chunk.web for chunk in (grounding and grounding.grounding_chunks) or [] if chunk.web]
    if not reply.text:
        raise ModelError(f"{endpoint.name} gave no answer to the search.")
    return {"answer": reply.text, "sources": [{"title": page.title, "url": page.uri} for page in pages]}


@contextlib.asynccontextmanager
async def _session(endpoint: Endpoint, config: types.GenerateContentConfig) -> AsyncIterator[AsyncModels]:
    try:
        # Left to itself the SDK takes aiohttp, whose timeout would cover the whole stream.
        async with http_client(endpoint) as http:
            options = types.HttpOptions(
                base_url=endpoint.base_url,
                timeout=600_000,
                headers=dict(endpoint.headers),
                extra_body=dict(endpoint.request_options),
                httpx_async_client=http,
                # For its other clients the SDK would load the certificates twice in every call, blocking the loop.
                client_args={"verify": certificates(), "trust_env": False},
                async_client_args={"ssl": certificates()},
            )
            client = genai.Client(http_options=options, **await _account(endpoint))
            yield client.aio.models
    except errors.APIError as error:
        sent = {"thinking": config.thinking_config, "temperature": config.temperature}
        optional = [name for name, value in sent.items() if value is not None]
        message = f"{error.message or error.status}"
        if error.code == 429 and "retryDelay" in str(error.details):
            message += f" {error.details}"
        raise fault(endpoint, error.code or 500, message, getattr(error.response, "headers", None), optional) from error
    except (httpx2.HTTPError, ValueError) as error:
        raise disconnected(endpoint, error) from error


async def _account(endpoint: Endpoint) -> dict[str, Any]:
    is_vertex = endpoint.provider.service == "vertex"
    if endpoint.api_key:
        return {"vertexai": is_vertex, "api_key": endpoint.api_key}
    credentials, project = await signed_in(endpoint)
    return {"vertexai": True, "credentials": credentials, "project": project, "location": endpoint.account["location"]}


def _thinking(endpoint: Endpoint) -> types.ThinkingConfig | None:
    effort = endpoint.reasoning_effort
    if effort == "none":
        return types.ThinkingConfig(thinking_budget=0)
    if effort:
        level = types.ThinkingLevel(_LEVELS.get(effort, effort).upper())
        return types.ThinkingConfig(include_thoughts=True, thinking_level=level)
    return None if "thinking" in endpoint.refused else types.ThinkingConfig(include_thoughts=True)


def _config(endpoint: Endpoint, request: Request) -> types.GenerateContentConfig:
    tool = types.FunctionDeclaration(name=TOOL_NAME, description=TOOL_DESCRIPTION, parameters_json_schema=TOOL_SCHEMA)
    return types.GenerateContentConfig(
        system_instruction=request.system,
        temperature=None if "temperature" in endpoint.refused else endpoint.temperature,
        max_output_tokens=endpoint.max_tokens,
        thinking_config=_thinking(endpoint),
        tools=[types.Tool(function_declarations=[tool])] if request.tool else None,
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        automatic_continuation=False,  # Otherwise the SDK repeats the request, and the bill, unasked.
    )


def _contents(endpoint: Endpoint, request: Request) -> list[types.Content]:
    """A turn that holds results may hold nothing else, which `alternating` sees to."""
    messages = alternating(request.messages)
    if _NO_IMAGES_IN_RESULTS.search(endpoint.model_id):
        messages = with_images_apart(messages, assistant_between=True)
    turns: list[tuple[str, list[types.Part]]] = []
    its_ids: set[str | None] = set()
    for message in messages:
        role = "model" if message.role == "assistant" else "user"
        if message.native and message.native.origin == endpoint.name:
            parts = [types.Part.model_validate_json(part) for part in message.native.data]
            parts = [part for part in parts if part.text != "" or part.thought_signature]
        elif message.answers:
            parts = [_result(message, message.answers if message.answers in its_ids else None)]
        else:
            parts = _parts(message)
        if role == "model":
            its_ids = {part.function_call.id for part in parts if part.function_call}
        if turns and turns[-1][0] == role:
            turns[-1][1].extend(parts)
        else:
            turns.append((role, parts))
    return [types.Content(role=role, parts=parts) for role, parts in turns]


def _result(message: Message, id: str | None) -> types.Part:
    images = [types.FunctionResponsePart.from_bytes(data=data, mime_type="image/png") for data in _pictures(message)]
    result = types.FunctionResponse(id=id, name=TOOL_NAME, response={"output": message.text}, parts=images or None)
    return types.Part(function_response=result)


def _parts(message: Message) -> list[types.Part]:
    """Calls go without their ids, which older models refuse. Their results follow in the same order."""
    parts = [types.Part(text=message.text)] if message.text else []
    for action in message.actions:
        call = types.FunctionCall(name=TOOL_NAME, args=action.arguments)
        parts.append(types.Part(function_call=call, thought_signature=_UNSIGNED))
    return [*parts, *(types.Part.from_bytes(data=data, mime_type="image/png") for data in _pictures(message))]


def _pictures(message: Message) -> list[bytes]:
    return [base64.b64decode(image.data) for image in message.images]


def _usage(counts: types.GenerateContentResponseUsageMetadata | None) -> Usage | None:
    if counts is None:
        return None
    written = (counts.candidates_token_count or 0) + (counts.thoughts_token_count or 0)
    return Usage(counts.prompt_token_count or 0, written, counts.cached_content_token_count or 0)


def _completion(endpoint: Endpoint, finish: str, parts: list[types.Part], usage: Usage | None) -> Completion:
    if finish in ("MAX_TOKENS", "CONTINUATION"):
        return Completion("length", usage)
    if any(word in finish for word in _BLOCKED):
        return Completion("refusal", usage, detail=f"reply blocked: {finish}")
    if finish != "STOP":
        raise TransientModelError(f"{endpoint.name} stopped with {finish}.")
    actions = tuple(
        Action.from_call(call.id or new_call_id(), call.name, call.args)
        for part in parts
        if (call := part.function_call)
    )
    kept = [part.model_dump_json(exclude_none=True) for part in parts]
    return Completion("end", usage, actions, Native(endpoint.name, kept))
