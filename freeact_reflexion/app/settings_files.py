"""Reads the values of settings from a TOML file, or from `FREEACT_` variables."""

import difflib
import re
import tomllib
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from ..common.text import one_line
from ..errors import InputError
from .options import MAX_DIGITS, OPTIONS, Option, switch

# The parser's time grows with the square of a key's dots. No setting's name has any.
MAX_DOTS_IN_A_LINE = 1_000
MAX_DOTS = 10_000

Values = dict[str, Any]


def variable_of(key: str) -> str:
    return f"FREEACT_{key.upper()}"


def from_variables(variables: Mapping[str, str], overridden: Container[str] = ()) -> Values:
    """The model's name is read even if it is `overridden`, since a server may have been set for it."""
    names = {key: variable_of(key) for key in OPTIONS if key == "model_name" or key not in overridden}
    return {key: _converted(OPTIONS[key], variables[name], name) for key, name in names.items() if variables.get(name)}


def from_toml(text: str, path: Path) -> Values:
    values = {}
    for name, value in _parse(text, path).items():
        key = name.replace("-", "_")
        if key not in OPTIONS:
            close = difflib.get_close_matches(key.lower()[:100], OPTIONS, n=1)
            hint = f"Did you mean {OPTIONS[close[0]].name}?" if close else "Keys are named like the flags."
            raise InputError(f"{path} has an unknown key {one_line(repr(name), 60)}. {hint}")
        values[key] = _converted(OPTIONS[key], value, f"{name} in {path}")
    return values


def _parse(text: str, path: Path) -> dict[str, Any]:
    if text.count(".") > MAX_DOTS or any(line.count(".") > MAX_DOTS_IN_A_LINE for line in text.split("\n")):
        raise InputError(
            f"{path} has too many dots. The limit is {MAX_DOTS_IN_A_LINE:,} a line, and {MAX_DOTS:,} in all."
        )
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = " Write a Windows path in single quotes." if re.search(r'"[^"\n]*\\', text) else ""
        raise InputError(f"{path} is not valid TOML: {one_line(str(error))}.{hint}") from None
    except ValueError:  # Python refuses to convert thousands of digits.
        raise InputError(f"{path} has a number of over {MAX_DIGITS} digits, which is the limit.") from None


def _converted(option: Option, given: Any, source: str) -> Any:
    convert = option.convert if option.metavar else switch
    items = given if isinstance(given, list) and option.many else [given]
    if any(isinstance(item, list | dict) for item in items):
        raise InputError(f"{source} must be a single value.")
    if any(isinstance(item, int) and abs(item) >= 10**MAX_DIGITS for item in items):
        raise InputError(f"{source} is a number of over {MAX_DIGITS} digits, which is the limit.")
    try:
        values = [convert(str(item)) for item in items]
    except ValueError as error:
        raise InputError(f"{source} must be {error}, not {one_line(repr(given), 60)}.") from None
    return values if option.many else values[0]
