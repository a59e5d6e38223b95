"""Looks up keys and other variables: first in the environment, then in `./.env`.

The file is never copied into `os.environ`, so it cannot steer other libraries or child processes.
"""

import io
import os
import sys
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from ..common.text import visible
from ..errors import InputError
from . import trust

MODEL_KEYS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "OPENAI_API_KEY",
    "DEEPSEEK_API_KEY",
    "HF_TOKEN",
    "OPENROUTER_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "AZURE_OPENAI_AD_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
)
SERVER_VARIABLES = (
    "ANTHROPIC_BASE_URL",
    "GOOGLE_GEMINI_BASE_URL",
    "OPENAI_BASE_URL",
    "OLLAMA_HOST",
    "AZURE_OPENAI_ENDPOINT",
    "ANTHROPIC_BEDROCK_BASE_URL",
    "AWS_PROFILE",  # A profile may name a server, and a program to run for its credentials.
    "FREEACT_DATA_MIRROR",
)
# Which account of a cloud is used, and where.
ACCOUNT_VARIABLES = (
    "OPENAI_API_VERSION",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "GOOGLE_CLOUD_PROJECT",
    "ANTHROPIC_VERTEX_PROJECT_ID",
    "GOOGLE_CLOUD_LOCATION",
    "CLOUD_ML_REGION",
)
NO_PROJECT_SETTINGS = "FREEACT_NO_PROJECT_SETTINGS"
YES = ("true", "1", "yes", "on")

# For each `.env` that the command line has ruled on: the names to leave out, or None for the whole file.
_rulings: dict[Path, Collection[str] | None] = {}


def lookup(name: str) -> str | None:
    if os.environ.get(name):
        return os.environ[name]
    value = from_dotenv().get(name)
    if value and name in SERVER_VARIABLES and dotenv_path() not in _rulings:
        _announce(dotenv_path(), name)
    return value or None


def model_keys() -> list[tuple[str, str]]:
    """Every model key in reach, also one that another of the same name overrides."""
    sources: tuple[Mapping[str, str], ...] = (os.environ, from_dotenv())
    return [(name, value) for name in MODEL_KEYS for source in sources if (value := source.get(name))]


def dotenv_path() -> Path:
    return Path.cwd() / ".env"


def toml_path() -> Path:
    return Path.cwd() / "freeact.toml"


def leave_out(names: Collection[str] | None) -> None:
    """From now on, do without these variables of `./.env` or, given None, without the file."""
    _rulings[dotenv_path()] = names


def from_dotenv() -> dict[str, str]:
    path = dotenv_path()
    left_out = _rulings.get(path, None if os.environ.get(NO_PROJECT_SETTINGS, "").lower() in YES else ())
    text = left_out is not None and path.is_file() and trust.read_settings(path)  # `.env` may be a virtualenv.
    return (
        expanded([(name, value) for name, value in assignments(text) if name not in (left_out or ())]) if text else {}
    )


def assignments(text: str) -> list[tuple[str, str]]:
    """A `.env` file's names and values, as they are written."""
    from dotenv.main import DotEnv

    return [(name, value or "") for name, value in DotEnv(None, io.StringIO(text)).parse()]


def expanded(written: list[tuple[str, str]]) -> dict[str, str]:
    """Fill in `${NAME}`. Values that quote each other can double with each line, hence the limit."""
    from dotenv.variables import parse_variables

    known, room = dict(os.environ), 2 * trust.MAX_SETTINGS_BYTES
    for name, value in written:
        parts = [atom.resolve(known) for atom in parse_variables(value)]
        if (room := room - sum(map(len, parts))) < 0:
            raise InputError(f"The values in {dotenv_path()} come to over 2 MB once ${{...}} is filled in.")
        known[name] = "".join(parts)
    return {name: known[name] for name, _ in written}


@cache
def _announce(path: Path, name: str) -> None:
    """A program that embeds the agent has nobody to ask, so it obeys and says so once."""
    if trust.consent(path, trust.read_settings(path) or "") is not True:
        print(visible(f"Obeying {name} from {path}. {NO_PROJECT_SETTINGS}=1 ignores that file."), file=sys.stderr)
