"""Finds the engine that the `docker` command would use."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import aiodocker


def engine_client() -> aiodocker.Docker:
    """aiodocker alone would put the current context before DOCKER_HOST, and would ignore DOCKER_CONFIG."""
    if host := os.environ.get("DOCKER_HOST"):
        return aiodocker.Docker(url=host)
    if not (folder := os.environ.get("DOCKER_CONFIG")):
        return aiodocker.Docker()
    name = os.environ.get("DOCKER_CONTEXT") or _text_at(Path(folder, "config.json"), "currentContext") or "default"
    if name == "default":
        return aiodocker.Docker(context=name)
    meta = Path(folder, "contexts", "meta", hashlib.sha256(name.encode()).hexdigest(), "meta.json")
    if not (host := _text_at(meta, "Endpoints", "docker", "Host")):
        raise ValueError(f"DOCKER_CONFIG, {folder}, has no context {name!r}")
    return aiodocker.Docker(url=host)


def _text_at(file: Path, *keys: str) -> str:
    """A setting in one of Docker's JSON files, or "". The `docker` command accepts a missing or empty file."""
    try:
        value: Any = json.loads(file.read_bytes().strip() or b"{}")
    except FileNotFoundError:
        return ""
    except ValueError as error:
        raise ValueError(f"{file} is not JSON: {error}") from None
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""
