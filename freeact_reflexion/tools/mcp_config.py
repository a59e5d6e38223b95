"""Reads a file of MCP servers, as Claude, VS Code, Cursor and other editors write it."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..common import jsonc
from ..errors import InputError
from ..storage import settings, trust

_SECTIONS = ("mcpServers", "servers", "context_servers")
_URL_KEYS = ("url", "serverUrl", "httpUrl")
_OTHER_KEYS = ("command", "args", "cwd", "type", "env", "headers")
_EDITOR_FOLDERS = (".vscode", ".cursor")
_SECRET = re.compile("key|token|secret|pass|auth", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"\$\{(?:input:(?P<input>[^}]+)|(?P<editors>(?:config|command|workspaceFolder):[^}-][^}]*)"
    r"|(?:env:)?(?P<name>\w+|/)(?::-(?P<default>[^}]*))?)\}"
)


@dataclass(frozen=True)
class Server:
    """Either a `command` to start, or a `url`, or the `problem` with its entry.

    `variables` are those that were filled in.
    """

    name: str
    command: str = ""
    args: list[str] = field(default_factory=list, repr=False)
    cwd: str | None = None
    url: str = field(default="", repr=False)
    type: str = ""
    env: dict[str, str] = field(default_factory=dict, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    has_env_file: bool = False
    problem: str = ""

    def secrets(self) -> list[tuple[str, str]]:
        headers = [(key, value.removeprefix("Bearer ")) for key, value in self.headers.items()]
        return [pair for pair in [*self.env.items(), *headers, *self.variables.items()] if _SECRET.search(pair[0])]


def read_servers(path: Path) -> list[Server]:
    """A mistake in one server's entry is its `problem`, and is raised only if no server is free of one."""
    text = trust.read_settings(path)
    if text is None:
        raise trust.needs_consent(path)
    servers = []
    for name, given in _entries(text, path).items():
        if isinstance(given, dict) and (given.get("disabled") or given.get("enabled") is False):
            continue
        try:
            servers.append(_server(name, given, path))
        except InputError as error:
            servers.append(Server(name, problem=f"The MCP server {name} in {path} {error}"))
    if servers and all(server.problem for server in servers):
        raise InputError("\n".join(server.problem for server in servers))
    return servers


def variables_in(text: str) -> set[str]:
    """The variables that would be filled in. Whoever sets one of them has a say in what runs on the host."""
    names: set[str] = set()

    def note(match: re.Match[str]) -> str:
        names.add(_variable_name(match))
        return ""

    try:
        _filled_in(_entries(text, Path()), note, depth=3)
    except InputError:  # No server starts from such a file.
        return set()
    return names - {""}


def _entries(text: str, path: Path) -> dict[str, Any]:
    try:
        whole = jsonc.loads(text)
    except json.JSONDecodeError as error:
        cause = f"{error.msg} at line {error.lineno}, column {error.colno}"
        if not error.doc[: error.pos].strip():
            cause = f"it starts with {error.doc[error.pos]!r}, not with {{" if error.doc.strip() else "it is empty"
        raise InputError(f"{path} is not JSON: {cause}.") from None
    except ValueError:
        raise InputError(f"{path} has a number of thousands of digits.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    # VS Code's settings.json has them under "mcp".
    places = [place for place in [whole, isinstance(whole, dict) and whole.get("mcp")] if isinstance(place, dict)]
    sections = [place[key] for place in places for key in _SECTIONS if isinstance(place.get(key), dict)]
    if not sections:
        raise InputError(f'{path} needs an object "mcpServers" or "servers" that maps names to servers.')
    return {name: given for section in reversed(sections) for name, given in section.items()}


def _server(name: str, given: Any, path: Path) -> Server:
    """An error's text goes on from "The MCP server NAME"."""
    from pydantic import TypeAdapter, ValidationError

    given = given if isinstance(given, dict) else {}
    url = next(filter(None, map(given.get, _URL_KEYS)), "")
    if bool(given.get("command")) == bool(url):
        raise InputError('needs either a "command" or a "url".')
    variables: dict[str, str] = {}
    used = {"url": url, **{key: given[key] for key in _OTHER_KEYS if given.get(key) is not None}}
    filled = _filled_in(used, lambda match: _value(match, path, variables), depth=2)
    try:
        server = TypeAdapter(Server).validate_python({**filled, "name": name})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"has a wrong {first['loc'][0]}: {first['msg']}.") from None
    if url and not re.match("https?://", server.url, re.IGNORECASE):
        raise InputError("has a wrong url: it must start with http:// or https://.")
    command, cwd = os.path.expanduser(server.command), server.cwd and os.path.expanduser(server.cwd)
    return replace(server, command=command, cwd=cwd, variables=variables, has_env_file=bool(given.get("envFile")))


def _filled_in(value: Any, fill: Callable[[re.Match[str]], str], depth: int) -> Any:
    """Replace placeholders down to `depth`. There, in `args` and `env`, a number or a boolean becomes text."""
    if isinstance(value, str):
        return _PLACEHOLDER.sub(fill, value)
    if depth == 0:
        return json.dumps(value) if isinstance(value, int | float) else value
    if isinstance(value, dict):
        return {key: _filled_in(item, fill, depth - 1) for key, item in value.items() if item is not None}
    return [_filled_in(item, fill, depth - 1) for item in value] if isinstance(value, list) else value


def _variable_name(match: re.Match[str]) -> str:
    """An editor would ask for `${input:api-key}`. Here it is the variable API_KEY."""
    return re.sub(r"\W", "_", match["input"]).upper() if match["input"] else match["name"] or ""


def _value(match: re.Match[str], path: Path, variables: dict[str, str]) -> str:
    if match["editors"]:
        raise InputError(f"has {match[0]}, which only an editor can fill in. Write the value, or ${{env:NAME}}.")
    project = path.parent.parent if path.parent.name in _EDITOR_FOLDERS else Path.cwd()
    predefined = {
        "workspaceFolder": str(project),
        "workspaceFolderBasename": project.name,
        "userHome": os.path.expanduser("~"),
        "pathSeparator": os.sep,
        "/": os.sep,
    }
    name = _variable_name(match)
    if name in predefined:
        return predefined[name]
    if (value := settings.lookup(name) or match["default"]) is None:
        purpose = f" for {match[0]}" if match["input"] else ""
        raise InputError(f"needs {name}{purpose}, which is not set here or in .env.")
    variables[name] = value
    return value
