"""Fills in what the flags left out: from the environment, `.env`, `./freeact.toml`, then the user's TOML file."""

import difflib
import re
import sys
import tomllib
from argparse import Namespace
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
    tables = [_read(path) for path in files]
    variables = settings.everything()
    for key, option in OPTIONS.items():
        if getattr(arguments, key, None) is not None:
            continue
        name = f"FREEACT_{key.upper()}"
        if text := variables.get(name):
            value = _converted(option, text, name)
        else:
            value = next((table[key] for table in tables if key in table), [] if option.many else option.default)
        setattr(arguments, key, value)
    if arguments.mcp_config and Path(arguments.mcp_config).is_file():
        is_trusted(Path(arguments.mcp_config), arguments, may_ask)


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
