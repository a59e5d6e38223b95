"""The options that every model takes, and their checks."""

import json
import re
from collections.abc import Mapping
from typing import Any, TypedDict

from ..errors import InputError
from .base import ActionFormat, Price

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
MAX_HEADER_CHARACTERS = 16_000
MAX_REQUEST_OPTIONS_CHARACTERS = 100_000

# Without these as we write them, there is no conversation, or a part of it is lost.
_OWN_FIELDS = ("model", "messages", "input", "contents", "system", "instructions", "systemInstruction", "stream",
               "tools", "truncate", "shift")  # fmt: skip
_OWN_HEADERS = ("content-length", "content-type", "transfer-encoding")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class ModelOptions(TypedDict, total=False):
    api_key: str | None
    base_url: str | None
    temperature: float | None
    max_tokens: int | None
    actions: ActionFormat | None
    vision: bool | None
    context_window: int | None
    price: Price | None
    small: bool | None
    reasoning_effort: str | None
    headers: Mapping[str, str] | None
    request_options: Mapping[str, Any] | None


def check_options(options: ModelOptions) -> None:
    if unknown := set(options) - set(ModelOptions.__annotations__):
        known = ", ".join(ModelOptions.__annotations__)
        raise InputError(f"A model has no option {min(unknown)}. It has {known}.")
    if options.get("actions") not in (None, "tool", "fenced"):
        raise InputError(f"Actions are 'tool' or 'fenced', not {options['actions']!r}.")
    if not 0 <= (options.get("temperature") or 0) <= 2:
        raise InputError(f"The temperature must be from 0 to 2, not {options['temperature']}.")
    for size in (options.get("max_tokens"), options.get("context_window")):
        if size is not None and size < 1:
            raise InputError(f"A number of tokens must be at least 1, not {size}.")
    if options.get("reasoning_effort") not in (None, *EFFORTS):
        raise InputError(f"The reasoning effort is one of {', '.join(EFFORTS)}, not {options['reasoning_effort']!r}.")
    _check_headers(options.get("headers") or {})
    _check_request_options(options.get("request_options") or {})


def _check_headers(headers: object) -> None:
    """No message quotes a value, which may be a key."""
    if not (isinstance(headers, Mapping) and all(isinstance(x, str) for pair in headers.items() for x in pair)):
        raise InputError("headers must map names to texts, such as {'X-Team': 'finance'}.")
    if sum(len(name) + len(value) for name, value in headers.items()) > MAX_HEADER_CHARACTERS:
        raise InputError(f"The headers have over {MAX_HEADER_CHARACTERS:,} characters, which is the limit.")
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise InputError("A header's name is made of ASCII letters, digits and dashes, with no spaces.")
        if name.lower() in _OWN_HEADERS:
            raise InputError(f"The header {name} describes the request's body, so it cannot be set.")
        if not (value.isascii() and value.isprintable()):
            raise InputError(f"The header {name} holds a line break or a non-ASCII character.")


def _check_request_options(fields: object) -> None:
    if not isinstance(fields, Mapping):
        raise InputError("request_options must map the names of fields to JSON values, such as {'top_p': 0.9}.")
    try:
        size = len(json.dumps(dict(fields), allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"A request option must be a JSON value ({error}).") from None
    if size > MAX_REQUEST_OPTIONS_CHARACTERS:
        raise InputError(f"The request options have over {MAX_REQUEST_OPTIONS_CHARACTERS:,} characters, the limit.")
    if own := [name for name in fields if name in _OWN_FIELDS]:
        raise InputError(f"The request option {own[0]} is one that the agent sets itself, so it cannot be given.")
