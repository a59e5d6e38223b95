"""Fills in what the flags left out: from the environment, `.env`, `./freeact.toml`, then the user's TOML file."""

import difflib
import re
import sys
import tomllib
from argparse import Namespace
from collections.abc import Container
from pathlib import Path
from typing import Any

import platformdirs

from ..errors import InputError
from ..storage import settings, trust
from .options import OPTIONS, Option, switch


def user_file() -> Path:
    return platformdirs.user_config_path("freeact-reflexion") / "config.toml"


def complete(arguments: Namespace, may_ask: bool) -> None:
    files = [path for path in (settings.toml_path(), user_file()) if path.is_file()]
    for path in filter(Path.is_file, (settings.dotenv_path(), *files)):
        if not is_trusted(path, arguments, may_ask):
            print(f"Not loaded: {trust.needs_consent(path)}", file=sys.stderr)
    flags = {key: value for key in OPTIONS if (value := getattr(arguments, key, None)) is not None}
    layers = [flags, _from_variables(flags), *map(_read, files)]
    _keep_servers_apart(layers)
    for layer in layers:
        if layer.get("no_approve"):
            layer["approve"] = False
    for key, option in OPTIONS.items():
        value = next((layer[key] for layer in layers if key in layer), [] if option.many else option.default)
        setattr(arguments, key, value)
    if arguments.mcp_config and Path(arguments.mcp_config).is_file():
        is_trusted(Path(arguments.mcp_config), arguments, may_ask)


def _from_variables(overridden: Container[str]) -> dict[str, Any]:
    variables = settings.everything()
    names = {key: f"FREEACT_{key.upper()}" for key in OPTIONS if key == "model_name" or key not in overridden}
    return {key: _converted(OPTIONS[key], variables[name], name) for key, name in names.items() if name in variables}


def _keep_servers_apart(layers: list[dict[str, Any]]) -> None:
    """A server and a key that were set beside one provider's model must not be used for another's."""
    naming = [layer for layer in layers if "model_name" in layer]
    providers = [layer["model_name"].partition("/")[0] if "/" in layer["model_name"] else "" for layer in naming]
    for layer, provider in zip(naming, providers, strict=True):
        if provider and providers[0] and provider != providers[0]:
            layer.pop("base_url", None)
            layer.pop("api_key", None)


def is_trusted(path: Path, arguments: Namespace, may_ask: bool = False) -> bool:
    """Whether a file may be obeyed, with the user's consent if sandboxed code could have written it."""
    if trust.read_settings(path) is not None:
        return True
    question = f"{path} is new or changed, in a folder that sandboxed code could write. Type yes to load it: "
    if arguments.trust_settings or (may_ask and _ask(question) == "yes"):
        trust.approve(path)
        return True
    return False


def _ask(question: str) -> str:
    try:
        return input(question).strip().lower()
    except EOFError:
        return ""


def _read(path: Path) -> dict[str, Any]:
    text = trust.read_settings(path) or ""
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = " Write a Windows path in single quotes." if re.search(r'"[^"\n]*\\', text) else ""
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from None
    values = {}
    for name, value in table.items():
        key = name.replace("-", "_")
        if key not in OPTIONS:
            close = difflib.get_close_matches(key.lower(), OPTIONS, n=1)
            hint = f"Did you mean {OPTIONS[close[0]].name}?" if close else "Keys are named like the flags."
            raise InputError(f"{path} has an unknown key {name!r}. {hint}")
        values[key] = _converted(OPTIONS[key], value, f"{name} in {path}")
    return values


def _converted(option: Option, given: Any, source: str) -> Any:
    convert = option.convert if option.metavar else switch
    items = given if isinstance(given, list) and option.many else [given]
    try:
        if any(isinstance(item, list | dict) for item in items):
            raise ValueError("a single value")
        values = [convert(str(item)) for item in items]
    except ValueError as error:
        raise InputError(f"{source} must be {error}, not {given!r}.") from None
    return values if option.many else values[0]
