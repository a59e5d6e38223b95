"""Tells the editor of the slash commands, and finds one in a prompt."""

import difflib
import re
from collections.abc import Mapping

from acp.schema import AvailableCommandsUpdate

from ...errors import InputError


def announcement(help: Mapping[str, str]) -> AvailableCommandsUpdate:
    commands = []
    for name, line in help.items():
        parts = re.fullmatch(r"((?:\[[^]]+\] )+(?:TEXT )?)?(.*)", line)
        assert parts
        hint = {"input": {"hint": parts[1].strip()}} if parts[1] else {}
        commands.append({"name": name, "description": parts[2][0].upper() + parts[2][1:], **hint})
    return AvailableCommandsUpdate.model_validate(
        {"sessionUpdate": "available_commands_update", "availableCommands": commands}
    )


def command_in(text: str, help: Mapping[str, str]) -> tuple[str, str] | None:
    """Its name and the rest. A sentence that starts with a path is no command."""
    if not (found := re.fullmatch(r"/([a-z]+)(?:\s+(.*))?", text, re.DOTALL)):
        return None
    name, rest = found[1], found[2] or ""
    if name not in help:
        close = difflib.get_close_matches(name, help, n=1, cutoff=0.7)
        if rest and not close:
            return None
        hint = f"Did you mean /{close[0]}?" if close else f"There are {', '.join(f'/{known}' for known in help)}."
        raise InputError(f"There is no command /{name}. {hint}")
    if rest and not help[name].startswith("["):
        raise InputError(f"/{name} takes nothing after it.")
    return name, rest
