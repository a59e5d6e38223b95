"""The ways to do without the embedded model, for those who would rather not wait for it."""

import shutil
from pathlib import Path

from ...storage import settings


def alternatives(keys: str = "a provider's key, such as ANTHROPIC_API_KEY") -> str:
    """The end of a sentence, which begins with "set"."""
    return f"set {keys}, or use your Ollama with --model-name ollama/NAME" if _has_ollama() else f"set {keys}"


def _has_ollama() -> bool:
    """By settings and files alone. Nothing is asked of a server that the user has not named."""
    return bool(settings.lookup("OLLAMA_HOST") or shutil.which("ollama") or (Path.home() / ".ollama").is_dir())
