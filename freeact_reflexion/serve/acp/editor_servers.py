"""Hands the editor's MCP servers to the sandbox, which takes them as a file."""

import contextlib
import json
import secrets
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from acp import schema

from ...errors import InputError
from ...sandbox.spec import Mount
from ...storage import trust
from ...tools.mcp_config import Server, read_servers


def from_editor(given: Sequence[Any]) -> list[Server]:
    servers = []
    for entry in given:
        if isinstance(entry, schema.McpServerStdio):
            env = {variable.name: variable.value for variable in entry.env}
            servers.append(Server(entry.name, entry.command, entry.args, env=env))
        elif isinstance(entry, schema.HttpMcpServer | schema.SseMcpServer):
            headers = {header.name: header.value for header in entry.headers}
            servers.append(Server(entry.name, url=entry.url, type=entry.type, headers=headers))
    return servers


def from_settings(arguments: Namespace) -> list[Server]:
    """The servers of `--mcp-config`, to be started with the editor's."""
    if not arguments.mcp_config:
        return []
    path = Path(arguments.mcp_config).expanduser().resolve()
    grants = [trust.resolve(Path(arguments.workdir)), *(Mount.parse(mount).path for mount in arguments.mount)]
    if any(map(path.is_relative_to, grants)):  # Only the file that the sandbox is started with is hidden from it.
        raise InputError(f"They cannot be combined with {path} while that lies in a folder of the sandbox's.")
    return read_servers(path)


@contextlib.contextmanager
def as_file(servers: Sequence[Server]) -> Iterator[Path]:
    """It lies where no sandbox may look. It holds keys, so empty it once it has been read."""
    state = trust.record_folder().parent
    state.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="editor-", dir=state) as folder:
        path = Path(folder, "mcp.json")
        keys = ("command", "args", "cwd", "url", "type", "env", "headers")
        entries = {server.name: {key: _literal(getattr(server, key)) for key in keys} for server in servers}
        path.write_text(json.dumps({"mcpServers": entries}))
        if trust.was_exposed(path):
            trust.approve(path)
        yield path


def _literal(value: Any) -> Any:
    """These values are final. A `${NAME}` in one must not be filled in, least of all from a folder's `.env`."""
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_literal, value))
    # The file has no escape, but the default of a variable that nobody can have set does the same.
    return value and value.replace("${", f"${{UNSET_{secrets.token_hex(8)}:-$}}{{")
