"""What OpenAI's two APIs share: the client, its errors, and the form of a call's arguments."""

import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

import httpx2
import openai

from ..base import Action
from ..remote import Endpoint
from .faults import disconnected, fault
from .http_client import http_client

_OPTIONAL = ("temperature", "reasoning", "stream_options", "parallel_tool_calls")


def accepted(endpoint: Endpoint, **arguments: Any) -> dict[str, Any]:
    """The arguments that have a value and that this model has not refused."""
    return {k: v for k, v in arguments.items() if v is not None and k not in endpoint.refused}


@contextlib.asynccontextmanager
async def session(endpoint: Endpoint, arguments: dict[str, Any]) -> AsyncIterator[openai.AsyncOpenAI]:
    try:
        async with openai.AsyncOpenAI(
            api_key=endpoint.api_key or "none", base_url=endpoint.base_url, max_retries=0, http_client=http_client()
        ) as client:
            yield client
    except openai.APIStatusError as error:
        optional = [name for name in _OPTIONAL if name in arguments]
        raise fault(endpoint, error.status_code, _message(error), error.response.headers, optional) from error
    except (openai.APIConnectionError, httpx2.HTTPError, ValueError) as error:
        raise disconnected(endpoint, error) from error
    except openai.APIError as error:  # Sent in mid-stream, so it has no status.
        raise fault(endpoint, status_of(error.code or error.type), _message(error)) from error


def status_of(code: Any) -> int:
    if str(code).isdigit():
        return int(code)
    return 429 if "rate_limit" in str(code) else 400 if "invalid" in str(code) else 500


def action(id: str, name: str | None, arguments: str) -> Action:
    try:
        return Action.from_call(id, name, json.loads(arguments))
    except ValueError:
        return Action(id, None)


def _message(error: openai.APIError) -> str:
    said = error.body.get("message") if isinstance(error.body, dict) else None
    return f"{said or error.message}{f' [{error.code}]' if isinstance(error.code, str) else ''}"
