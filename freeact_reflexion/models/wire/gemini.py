"""Gemini's generateContent API."""

import base64
import contextlib
import secrets
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

import httpx2
from google import genai
from google.genai import errors, types
from google.genai.models import AsyncModels

from ...errors import ModelError, TransientModelError
from ...events import Event, TextChunk, ThinkingChunk, Usage
from ..base import TOOL_DESCRIPTION, TOOL_NAME, TOOL_SCHEMA, Action, Completion, Message, Native, Request
from ..remote import Endpoint
from .faults import disconnected, fault
from .http_client import certificates, http_client

# What Google says to send for a call that Gemini did not make, and so did not sign.
_UNSIGNED = base64.urlsafe_b64decode("skip_thought_signature_validator")
_BLOCKED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED", "SPII", "LANGUAGE")
_OUR_ID = "call_ours_"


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
        async with http_client() as http:
            options = types.HttpOptions(
                base_url=endpoint.base_url,
                timeout=600_000,
                httpx_async_client=http,
                # For its other clients the SDK would load the certificates twice in every call, blocking the loop.
                client_args={"verify": certificates()},
                async_client_args={"ssl": certificates()},
            )
            client = genai.Client(api_key=endpoint.api_key, vertexai=False, http_options=options)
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


def _config(endpoint: Endpoint, request: Request) -> types.GenerateContentConfig:
    tool = types.FunctionDeclaration(name=TOOL_NAME, description=TOOL_DESCRIPTION, parameters_json_schema=TOOL_SCHEMA)
    return types.GenerateContentConfig(
        system_instruction=request.system,
        temperature=None if "temperature" in endpoint.refused else endpoint.temperature,
        max_output_tokens=endpoint.max_tokens,
        thinking_config=None if "thinking" in endpoint.refused else types.ThinkingConfig(include_thoughts=True),
        tools=[types.Tool(function_declarations=[tool])] if request.tool else None,
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        automatic_continuation=False,  # Otherwise the SDK repeats the request, and the bill, unasked.
    )


def _contents(endpoint: Endpoint, request: Request) -> list[types.Content]:
    turns: list[tuple[str, list[types.Part]]] = []
    for message in request.messages:
        role = "model" if message.role == "assistant" else "user"
        if message.native and message.native.origin == endpoint.name:
            parts = [types.Part.model_validate_json(part) for part in message.native.data]
        else:
            parts = _parts(message)
        if turns and turns[-1][0] == role:
            turns[-1][1].extend(parts)
        else:
            turns.append((role, parts))
    return [types.Content(role=role, parts=parts) for role, parts in turns]


def _parts(message: Message) -> list[types.Part]:
    def their(id: str) -> str | None:
        return None if id.startswith(_OUR_ID) else id

    parts = [types.Part(text=message.text)] if message.text else []
    if message.answers:
        result = types.FunctionResponse(id=their(message.answers), name=TOOL_NAME, response={"output": message.text})
        parts = [types.Part(function_response=result)]
    for action in message.actions:
        call = types.FunctionCall(id=their(action.id), name=TOOL_NAME, args=action.arguments)
        parts.append(types.Part(function_call=call, thought_signature=_UNSIGNED))
    images = (base64.b64decode(image.data) for image in message.images)
    return [*parts, *(types.Part.from_bytes(data=data, mime_type="image/png") for data in images)]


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
        Action.from_call(call.id or _OUR_ID + secrets.token_hex(6), call.name, call.args)
        for part in parts
        if (call := part.function_call)
    )
    kept = [part.model_dump_json(exclude_none=True) for part in parts]
    return Completion("end", usage, actions, Native(endpoint.name, kept))
