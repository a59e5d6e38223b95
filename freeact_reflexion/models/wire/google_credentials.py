"""Google's application default credentials, for Vertex AI."""

import asyncio
import os
from functools import cache
from typing import Any

import google.auth
from google.auth.exceptions import GoogleAuthError, TransportError
from google.auth.transport.requests import Request

from ...common.text import one_line
from ...errors import ModelError
from ..endpoint import Endpoint
from .faults import disconnected

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


async def signed_in(endpoint: Endpoint) -> tuple[Any, str]:
    """Credentials with a current token, and the project to use."""
    try:
        credentials, project = await asyncio.to_thread(_current)
    except TransportError as error:
        raise disconnected(endpoint, error) from error
    except GoogleAuthError as error:
        raise ModelError(
            f"{endpoint.name} has no working Google credentials ({one_line(str(error)).rstrip('.')}). Run "
            "`gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
        ) from error
    return credentials, project_of(endpoint, project)


def project_of(endpoint: Endpoint, default: str | None = None) -> str:
    if project := endpoint.account["project"] or default:
        return project
    raise ModelError(f"{endpoint.name} needs a project. Set GOOGLE_CLOUD_PROJECT.")


def _current() -> tuple[Any, str | None]:
    credentials, project = _found(os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"))
    if not credentials.valid:
        try:
            credentials.refresh(Request())
        except GoogleAuthError:
            _found.cache_clear()  # The user may sign in again before the next call.
            raise
    return credentials, project


@cache
def _found(file: str | None) -> tuple[Any, str | None]:
    """Kept for each `file`, since looking can take seconds and a token lasts an hour."""
    return google.auth.default(scopes=[_SCOPE])
