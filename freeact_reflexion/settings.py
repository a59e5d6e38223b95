"""Looks up keys and other variables: first in the environment, then in `./.env`.

The file is never copied into `os.environ`, so it cannot steer other libraries or child processes.
"""

import codecs
import io
import os
from pathlib import Path

from . import trust
from .errors import InputError

MODEL_KEYS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "OPENAI_API_KEY",
    "DEEPSEEK_API_KEY",
    "HF_TOKEN",
)
MAX_DOTENV_BYTES = 2**20


def lookup(name: str) -> str | None:
    return os.environ.get(name) or _dotenv().get(name) or None


def model_keys() -> list[tuple[str, str]]:
    """Every model key in reach, also one that another of the same name overrides."""
    sources = (os.environ, _dotenv())
    return [(name, value) for name in MODEL_KEYS for s in sources if (value := s.get(name))]


def dotenv_needs_consent() -> bool:
    content = _read()
    return content is not None and not trust.is_trusted(dotenv_path(), content)


def approve_dotenv() -> None:
    if (content := _read()) is not None:
        trust.approve(dotenv_path(), content)


def dotenv_path() -> Path:
    return Path.cwd() / ".env"


def _read() -> bytes | None:
    path = dotenv_path()
    if not path.is_file():  # `.env` is also a common name for a virtual environment.
        return None
    try:
        with path.open("rb") as file:
            return file.read(MAX_DOTENV_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _dotenv() -> dict[str, str | None]:
    content = _read()
    if content is None or not trust.is_trusted(dotenv_path(), content):
        return {}
    from dotenv import dotenv_values

    # Notepad and PowerShell save with a byte order mark, the latter as UTF-16.
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    return dotenv_values(stream=io.StringIO(text, newline=None))
