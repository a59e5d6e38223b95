"""What OpenAI's two APIs share: the client, its errors, and the form of a call's arguments."""

import contextlib
import json
from collections.abc import AsyncIterator, Collection
from typing import Any

import httpx2
import openai

from ...errors import ModelError
from ..base import Action, Request
from ..endpoint import Endpoint
from .faults import disconnected, fault
from .http_client import KeptClient, http_client

_OPTIONAL = ("temperature", "stream_options", "parallel_tool_calls", "max_tokens")


def optional_parts(body: dict[str, Any], request: Request) -> list[str]:
    """What this request holds that it could do without."""
    images = ["images"] if any(message.images for message in request.messages) else []
    return [*(name for name in _OPTIONAL if name in body), *images]


@contextlib.asynccontextmanager
async def session(endpoint: Endpoint, optional: Collection[str]) -> AsyncIterator[openai.AsyncOpenAI]:
    try:
        async with _client(endpoint) as client:
            yield client
    except openai.APIStatusError as error:
        message = _message(error.body, error.message)
        raise fault(endpoint, error.status_code, message, error.response.headers, optional) from error
    except (openai.APIConnectionError, httpx2.HTTPError, ValueError) as error:
        raise disconnected(endpoint, error) from error
    except openai.APIError as error:
        raise fault_in_stream(endpoint, error.body or error.message, optional) from error


def fault_in_stream(endpoint: Endpoint, error: object, optional: Collection[str] = ()) -> ModelError:
    """It comes after the status 200, so its code has to tell what kind it is."""
    code = str(error.get("code") or error.get("type")) if isinstance(error, dict) else ""
    status = int(code) if code.isdigit() else 429 if "rate_limit" in code else 400 if "invalid" in code else 500
    return fault(endpoint, status, _message(error, str(error)), optional=optional)


def action(id: str, name: str | None, arguments: str) -> Action:
    try:
        return Action.from_call(id, name, json.loads(arguments))
    except (ValueError, RecursionError):
        return Action(id, None)


def _client(endpoint: Endpoint) -> openai.AsyncOpenAI:
    """Making one is slow, so it is kept wherever its connection is."""
    http = http_client(endpoint)
    if not isinstance(http, KeptClient):
        return _new_client(endpoint, http)
    if not (http.sdk_client and http.sdk_client[0] == endpoint):  # Two models at one server may differ in their keys.
        http.sdk_client = endpoint, _new_client(endpoint, http)
    client: openai.AsyncOpenAI = http.sdk_client[1]
    return client


def _new_client(endpoint: Endpoint, http: httpx2.AsyncClient) -> openai.AsyncOpenAI:
    shared: dict[str, Any] = {
        "base_url": endpoint.base_url,
        "max_retries": 0,
        "http_client": http,
        "default_headers": endpoint.headers,
    }
    if version := endpoint.account.get("api_version"):
        shared["azure_ad_token" if endpoint.key_name == "AZURE_OPENAI_AD_TOKEN" else "api_key"] = endpoint.api_key
        return openai.AsyncAzureOpenAI(api_version=version, **shared)
    return openai.AsyncOpenAI(api_key=endpoint.api_key or "none", **shared)


def _message(error: object, default: str) -> str:
    if not isinstance(error, dict):
        return default
    # OpenRouter says only "Provider returned error", and puts the reason here.
    reason = error["metadata"].get("raw") if isinstance(error.get("metadata"), dict) else None
    code = f" [{error['code']}]" if isinstance(error.get("code"), str) else ""
    return f"{error.get('message') or default}{f': {reason}' if reason else ''}{code}"
