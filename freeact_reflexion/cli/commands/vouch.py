"""`serve trust`: vouches for the current folder's settings files, which the servers never ask about."""

from argparse import Namespace
from pathlib import Path

from ...errors import InputError
from ...storage import settings
from ..terminal.printing import say


def main(arguments: Namespace) -> None:
    """The command implies `--trust-settings`, so reading the settings has already recorded the consent."""
    files = [] if arguments.no_project_settings else [settings.toml_path(), settings.dotenv_path()]
    if arguments.mcp_config:
        files.append(Path(arguments.mcp_config).absolute())
        if not files[-1].is_file():
            raise InputError(f"The MCP file {files[-1]} does not exist.")
    found = [path for path in files if path.is_file()]
    if not found:
        raise InputError(f"There is nothing to vouch for: no freeact.toml or .env is read in {Path.cwd()}.")
    for path in found:
        say(f"Vouched for {path}, until it changes.")
