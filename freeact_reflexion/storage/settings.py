"""Looks up keys and other variables: first in the environment, then in `./.env`.

The file is never copied into `os.environ`, so it cannot steer other libraries or child processes.
"""

import io
import os
from pathlib import Path

from . import trust

MODEL_KEYS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "OPENAI_API_KEY",
    "DEEPSEEK_API_KEY",
    "HF_TOKEN",
)


def lookup(name: str) -> str | None:
    return os.environ.get(name) or _dotenv().get(name) or None


def everything() -> dict[str, str]:
    return {name: value for source in (_dotenv(), os.environ) for name, value in source.items() if value}


def model_keys() -> list[tuple[str, str]]:
    """Every model key in reach, also one that another of the same name overrides."""
    sources = (os.environ, _dotenv())
    return [(name, value) for name in MODEL_KEYS for s in sources if (value := s.get(name))]


def dotenv_path() -> Path:
    return Path.cwd() / ".env"


def toml_path() -> Path:
    return Path.cwd() / "freeact.toml"


def _dotenv() -> dict[str, str | None]:
    path = dotenv_path()
    text = path.is_file() and trust.read_settings(path)  # `.env` is also a name for a virtual environment.
    if not text:
        return {}
    from dotenv import dotenv_values

    return dotenv_values(stream=io.StringIO(text))
