"""Ollama's native API. Its OpenAI-compatible one cannot set the window, and cuts a long prompt in silence."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass
from typing import Any

import httpx2

from ...errors import ContextOverflowError, ModelError, TransientModelError
from ...events import Event, TextChunk, ThinkingChunk, Usage
from ..base import (
    TOOL_FUNCTION,
    TOOL_NAME,
    Action,
    Completion,
    Message,
    Native,
    Request,
    new_call_id,
    require_bounded,
)
from ..endpoint import Endpoint, OptionRefusedError
from .faults import disconnected, fault
from .history import alternating
from .http_client import http_client, read_to_end
from .streams import lines

# A reply that stops this close to the end of the window was stopped by it.
_NEARLY_FULL = 8


@dataclass(frozen=True)
class Facts:
    """What a server says of itself and of a model. What it does not say is empty."""

    version: tuple[int, ...]
    is_missing: bool
    largest_window: int | None
    configured_window: int | None
    capabilities: tuple[str, ...]


async def describe(endpoint: Endpoint) -> Facts:
    async with _session(endpoint) as http:
        answers = await asyncio.gather(
            http.get("api/version"), http.post("api/show", json={"model": endpoint.model_id})
        )
    server, model = (_object(answer) for answer in answers)
    version = tuple(map(int, re.findall(r"\d+", server.get("version", ""))[:3]))
    configured = re.search(r"^num_ctx\s+(\d+)", model.get("parameters") or "", re.MULTILINE)
    info = model.get("model_info") or {}
    largest = next((size for key, size in info.items() if re.fullmatch(r"[^.]+\.context_length", key)), None)
    return Facts(
        version if any(version) else (),  # A build from source calls itself 0.0.0.
        _lacks_the_model(answers[1]),
        largest,
        int(configured[1]) if configured else None,
        tuple(model.get("capabilities") or ()),
    )


async def stream(endpoint: Endpoint, request: Request) -> AsyncGenerator[Event | Completion]:
    thinking, size = "", 0
    actions: list[Action] = []
    async with _session(endpoint) as http, http.stream("POST", "api/chat", json=_body(endpoint, request)) as response:
        if response.is_error:
            await response.aread()
            raise _refusal(endpoint, response)
        chunks = (json.loads(line) async for line in lines(response) if line.strip())
        async for chunk in chunks:
            if chunk.get("error"):
                raise _fault(endpoint, chunk.get("status") or 500, str(chunk["error"]))
            message = chunk.get("message") or {}
            if thought := message.get("thinking"):
                thinking += thought
                yield ThinkingChunk(thought)
            if message.get("content"):
                yield TextChunk(message["content"])
            for call in message.get("tool_calls") or []:
                function = call.get("function") or {}
                actions.append(Action.from_call(new_call_id(), function.get("name"), function.get("arguments")))
                require_bounded(size := size + len(actions[-1].code or "") + 1)
            if chunk.get("done"):
                await read_to_end(chunks)
                yield _completion(endpoint, chunk, tuple(actions), thinking)
                return


def _body(endpoint: Endpoint, request: Request) -> dict[str, Any]:
    effort = endpoint.reasoning_effort
    options = {
        "num_ctx": endpoint.context_window,
        "temperature": endpoint.temperature,
        "num_predict": endpoint.max_tokens,
    }
    messages = (_message(endpoint, message) for message in alternating(request.messages))
    return endpoint.body(
        model=endpoint.model_id,
        messages=[{"role": "system", "content": request.system}, *messages],
        tools=[{"type": "function", "function": TOOL_FUNCTION}] if request.tool else None,
        options={name: value for name, value in options.items() if value is not None},
        think={"none": False, "minimal": "low", "xhigh": "high"}.get(effort or "", effort),
        stream=True,
        truncate=False,  # Or it drops the oldest messages, the task among them, to make a prompt fit.
        shift=False,  # Or it does the same while it writes.
    )


def _message(endpoint: Endpoint, message: Message) -> dict[str, Any]:
    entry: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.answers:
        entry |= {"role": "tool", "tool_name": TOOL_NAME, "tool_call_id": message.answers}
    if message.images:
        entry["images"] = [image.data for image in message.images]
    if message.actions:
        calls = ({"id": a.id, "function": {"name": TOOL_NAME, "arguments": a.arguments}} for a in message.actions)
        entry["tool_calls"] = list(calls)
    if message.native and message.native.origin == endpoint.name and isinstance(message.native.data, str):
        entry["thinking"] = message.native.data
    return entry


def _completion(endpoint: Endpoint, last: dict[str, Any], actions: tuple[Action, ...], thinking: str) -> Completion:
    usage = Usage(last.get("prompt_eval_count") or 0, last.get("eval_count") or 0)
    if last.get("done_reason") != "length":
        return Completion("end", usage, actions, Native(endpoint.name, thinking) if thinking and actions else None)
    window = endpoint.context_window or 0
    is_full = usage.input_tokens + usage.output_tokens >= window - _NEARLY_FULL
    if is_full and usage.input_tokens > usage.output_tokens:  # Otherwise the reply is what needs to be shorter.
        raise ContextOverflowError(f"The reply from {endpoint.name} ran into the end of its window. {_size(endpoint)}")
    return Completion("length", usage)


@contextlib.asynccontextmanager
async def _session(endpoint: Endpoint) -> AsyncIterator[httpx2.AsyncClient]:
    try:
        async with http_client(endpoint) as http:
            http.base_url = re.sub(r"(/v1|/api)?/*$", "", endpoint.base_url or "")
            http.headers.update({"Authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {})
            http.headers.update(endpoint.headers)
            yield http
    except httpx2.ConnectError as error:
        advice = "Start it with `ollama serve`, or name it in OLLAMA_HOST."
        raise TransientModelError(f"{disconnected(endpoint, error)} {advice}") from error
    except (httpx2.HTTPError, ValueError) as error:
        raise disconnected(endpoint, error) from error


def _object(response: httpx2.Response) -> dict[str, Any]:
    try:
        value = response.json()
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _lacks_the_model(response: httpx2.Response) -> bool:
    return response.status_code == 404 and "model" in str(_object(response).get("error"))


def _refusal(endpoint: Endpoint, response: httpx2.Response) -> ModelError:
    said = _object(response).get("error")
    is_blocked = response.status_code == 403 and "/v1" in (endpoint.base_url or "") and not isinstance(said, str)
    if is_blocked or (response.status_code in (404, 405) and not _lacks_the_model(response)):
        return OptionRefusedError("native API")  # A gateway may pass on nothing but /v1.
    return _fault(endpoint, response.status_code, str(said or response.text), response.headers)


def _fault(endpoint: Endpoint, status: int, message: str, headers: httpx2.Headers | None = None) -> ModelError:
    if status == 404:
        return ModelError(
            f"The model {endpoint.name} is unknown or retired. Get it with `ollama pull {endpoint.model_id}`."
        )
    if "memory" in message:
        return ModelError(f"{endpoint.name} does not fit in memory ({message}). {_size(endpoint)}")
    error = fault(endpoint, status, message, headers)
    return ContextOverflowError(f"{error} {_size(endpoint)}") if isinstance(error, ContextOverflowError) else error


def _size(endpoint: Endpoint) -> str:
    return f"Its window is {endpoint.context_window:,} tokens, which --context-window sets."
