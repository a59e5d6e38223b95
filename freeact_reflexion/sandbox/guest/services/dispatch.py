"""Calls the job that the host has named, and keeps its value for the reply."""

from __future__ import annotations

import importlib
import json
from typing import Any

_result: dict[str, Any] = {}


def serve(request: str) -> None:
    job, arguments = json.loads(request)
    module, _, name = job.partition(".")
    _result["value"] = getattr(importlib.import_module(f"{__package__}.{module}"), name)(**arguments)


def is_job(code: str) -> bool:
    """Whether the host sent this code to have a job done. Its output then reaches no model."""
    return code.startswith(f"__import__({__name__!r})")


def take() -> dict[str, Any]:
    """The last job's value, for the reply."""
    return {"value": _result.pop("value")} if _result else {}
