"""The SDK's client for Anthropic itself, for Bedrock, or for Vertex AI."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any, TypeAlias

import anthropic
from anthropic import AsyncAnthropic

from ...common.text import one_line
from ...errors import ModelError
from ..endpoint import Endpoint
from .http_client import http_client

# The clouds' clients are slow to import, so they are named only when they are used, and then in a thread.
Client: TypeAlias = "anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex"


@contextlib.asynccontextmanager
async def client_for(endpoint: Endpoint) -> AsyncIterator[Client]:
    async with http_client(endpoint) as http:
        shared: dict[str, Any] = {
            "base_url": endpoint.base_url,
            "max_retries": 0,
            "http_client": http,
            "default_headers": endpoint.headers,
        }
        if endpoint.provider.service == "bedrock":
            async with _bedrock(endpoint, shared) as client:
                yield client
        elif endpoint.provider.service == "vertex":
            yield await _vertex(endpoint, shared)
        elif endpoint.key_name == "ANTHROPIC_AUTH_TOKEN":
            yield AsyncAnthropic(auth_token=endpoint.api_key, **shared)
        else:
            yield AsyncAnthropic(api_key=endpoint.api_key, **shared)


@contextlib.asynccontextmanager
async def _bedrock(endpoint: Endpoint, shared: dict[str, Any]) -> AsyncIterator[Client]:
    from botocore.eventstream import ParserError
    from botocore.exceptions import BotoCoreError, ClientError

    def unusable(error: Exception) -> ModelError:
        return ModelError(
            f"{endpoint.name} has no working AWS settings ({one_line(str(error)).rstrip('.')}). It needs AWS_REGION, "
            "and AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE or access keys."
        )

    arguments = {**shared, **endpoint.account, "api_key": endpoint.api_key or None}
    try:  # It reads the AWS files for a region.
        client = await asyncio.to_thread(lambda: anthropic.AsyncAnthropicBedrock(**arguments))
    except (ValueError, BotoCoreError) as error:
        raise unusable(error) from error
    try:
        yield client
    except ParserError as error:
        raise ModelError(f"The reply for {endpoint.name} is not in Bedrock's format. Check the base URL.") from error
    except (RuntimeError, BotoCoreError, ClientError) as error:  # Credentials are looked for as a request is signed.
        raise unusable(error) from error


async def _vertex(endpoint: Endpoint, shared: dict[str, Any]) -> Client:
    from .google_credentials import project_of, signed_in

    if endpoint.api_key:
        token, project = endpoint.api_key, project_of(endpoint)
    else:
        credentials, project = await signed_in(endpoint)
        token = credentials.token
    arguments = {"region": endpoint.account["location"], "project_id": project, "access_token": token, **shared}
    return await asyncio.to_thread(lambda: anthropic.AsyncAnthropicVertex(**arguments))
