"""Reads a standard `mcpServers` file."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..storage import settings, trust


@dataclass(frozen=True)
class Server:
    """Either a `command` to start, or a `url`."""

    name: str
    command: str = ""
    args: list[str] = field(default_factory=list)
    cwd: str | None = None
    url: str = ""
    type: str = ""
    env: dict[str, str] = field(default_factory=dict, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)

    def secrets(self) -> list[tuple[str, str]]:
        values = {**self.env, **{key: value.removeprefix("Bearer ") for key, value in self.headers.items()}}
        return [(key, value) for key, value in values.items() if re.search("key|token|secret|pass|auth", key, re.I)]


def read_servers(path: Path) -> list[Server]:
    from pydantic import TypeAdapter, ValidationError

    text = trust.read_settings(path)
    if text is None:
        raise trust.needs_consent(path)
    try:
        listed = json.loads(text)["mcpServers"].items()
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON: {error.msg} at line {error.lineno}.") from None
    except ValueError:
        raise InputError(f"{path} has a number of thousands of digits.") from None
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f'{path} needs an object "mcpServers" that maps names to servers.') from None
    servers = []
    for name, given in listed:
        if isinstance(given, dict) and given.get("disabled"):
            continue
        if not (isinstance(given, dict) and bool(given.get("command")) != bool(given.get("url"))):
            raise InputError(f'The MCP server {name} in {path} needs either a "command" or a "url".')
        try:
            servers.append(TypeAdapter(Server).validate_python({**_expanded(given), "name": name}))
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"The MCP server {name} in {path} has a wrong {first['loc'][0]}: {first['msg']}."
            ) from None
    return servers


def _expanded(value: Any) -> Any:
    """Fill in `${NAME}` and `${NAME:-default}`."""
    if isinstance(value, dict):
        return {key: _expanded(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_expanded, value))
    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", _variable, value) if isinstance(value, str) else value


def _variable(match: re.Match[str]) -> str:
    if (value := settings.lookup(match[1]) or match[2]) is None:
        raise InputError(f"The MCP file needs {match[1]}, which is not set here or in .env.")
    return value
