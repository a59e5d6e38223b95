"""Reads the values of `--header` and `--request-option`."""

import json
import re
from typing import Any

from ..common.text import one_line
from ..errors import InputError

MAX_DEPTH = 20

_PYTHON_WORDS = {"true": True, "false": False, "none": None}


def headers_from(entries: list[str]) -> dict[str, str]:
    """Each is `Name: value`, as for curl, or `Name=value`. A later one replaces an earlier one."""
    headers = {}
    for entry in entries:
        if not (found := re.fullmatch(r"([^:=]+)[:=](.*)", entry.strip(), re.DOTALL)):
            raise InputError("--header takes a name and a value, such as 'X-Team: finance'.")
        headers[found[1].strip().lower()] = (found[1].strip(), found[2].strip())
    return dict(headers.values())


def request_options_from(entries: list[str]) -> dict[str, Any]:
    """Each is `name=value`, where dots lead into objects and the value is JSON or else text."""
    options: dict[str, Any] = {}
    for entry in entries:
        path, has_value, text = entry.partition("=")
        *parents, name = names = [name.strip() for name in path.split(".")]
        if not has_value or len(names) > MAX_DEPTH or not all(re.fullmatch(r"[\w-]+", name) for name in names):
            raise InputError(f"--request-option takes NAME=VALUE, such as top_p=0.9, not {one_line(repr(entry), 60)}.")
        place = options
        for parent in parents:
            if not isinstance(place.get(parent), dict):
                place[parent] = {}
            place = place[parent]
        place[name] = _value(path, text.strip())
    return options


def _value(path: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        if text.startswith(("{", "[", '"')):
            raise InputError(
                f"The value of the request option {path} is not JSON ({error}). A shell removes double quotes, "
                "unless single quotes stand round the whole."
            ) from None
        return _PYTHON_WORDS.get(text.lower(), text)
