"""Sorts settings into harmless ones, and powerful ones with which a folder could command the host."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from ..storage import settings
from ..tools.mcp_config import variables_in
from .options import OPTIONS
from .settings_files import Values, variable_of

# Given a setting's value and every source of settings, is it powerful?
Test = Callable[[Any, list[Values]], bool]


def _always(value: Any, sources: list[Values]) -> bool:
    return value not in (False, [])


def _leaves_the_folder(value: str | list[str], sources: list[Values]) -> bool:
    paths = (os.path.realpath(os.path.expanduser(path)) for path in ([value] if isinstance(value, str) else value))
    return not all(Path(path).is_relative_to(os.path.realpath(Path.cwd())) for path in paths)


def _runs_unconfined_or_unasked(value: Any, sources: list[Values]) -> bool:
    """A command is harmless in a sandbox, unless the user wants to approve whatever runs there."""
    return bool(value) and any(source.get("sandbox") == "none" or source.get("approve") for source in sources)


HARMLESS = frozenset({
    "model_name", "reflector_model", "rotate_model", "actions", "vision", "small", "temperature", "max_tokens",
    "context_window", "price", "memory_limit", "cpus", "max_processes", "step_timeout", "judge", "protect",
    "attempts", "max_steps", "max_cost", "max_total_tokens", "no_reflect", "no_memory", "no_skills", "confirm",
    "no_project_settings", "reasoning_effort", "sub_model",
})  # fmt: skip
POWERFUL: dict[str, Test] = {
    **dict.fromkeys(("base_url", "api_key", "mcp_config", "mount", "env", "ipybox_tag", "python", "setup"), _always),
    **dict.fromkeys(("header", "request_option", "expose_private", "no_approve", "network", "otel_endpoint"), _always),
    **dict.fromkeys(("workspace_path", "workdir", "skills_dir", "system_extension"), _leaves_the_folder),
    **dict.fromkeys(("check", "lint", "skill_modules"), _runs_unconfined_or_unasked),
    "sandbox": lambda kind, sources: kind != "docker",
    "strategy": lambda name, sources: ":" in name,
    "approve": lambda asks, sources: not asks,
}
# The other variables that we read: a key only tells the user's own provider who they are.
HARMLESS_VARIABLES = (*settings.MODEL_KEYS, *settings.ACCOUNT_VARIABLES, "FREEACT_SEARCH_MODEL")
POWERFUL_VARIABLES = settings.SERVER_VARIABLES


def powerful_keys(values: Values, sources: list[Values]) -> list[str]:
    return [key for key, value in values.items() if key not in HARMLESS and POWERFUL[key](value, sources)]


def powerful_variables(
    written: list[tuple[str, str]], keys: Collection[str], sources: list[Values], mcp_texts: list[str]
) -> list[str]:
    """Those of a `.env` file. `keys` are its powerful settings, and `mcp_texts` are the MCP files in use."""
    filled_in = {name for text in mcp_texts for name in variables_in(text)} - set(settings.MODEL_KEYS)
    powerful = {*POWERFUL_VARIABLES, *map(variable_of, keys), *filled_in}
    passed_on = (name for source in sources for name in source.get("env", ()))
    read_by_us = {*HARMLESS_VARIABLES, *map(variable_of, OPTIONS), *passed_on}

    def is_powerful(name: str, value: str) -> bool:
        references = _references(value)
        return name in powerful or bool(references and (name in read_by_us or references & os.environ.keys()))

    return list(dict.fromkeys(name for name, value in written if value and is_powerful(name, value)))


def _references(text: str) -> set[str]:
    return set(re.findall(r"\$\{([^}:$]*)", text))
