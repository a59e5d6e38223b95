"""Calls a skill's function with words from a command line."""

from __future__ import annotations

import ast
import asyncio
import contextlib
import importlib
import inspect
import json
import os
import re
import types
import typing
from typing import Any

from ..drift import InputsChanged

MAX_SHOWN = 10 * 2**20
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class UsageError(Exception):
    pass


def call_skill(module: str, function: str, words: list[str], example: str) -> dict[str, Any]:
    """`example` is a call that worked. It tells the types of parameters that state none.

    There is no reply if the drift guard has stopped the call.
    """
    try:
        return _call(module, function, words, example)
    except InputsChanged:
        return {}


def _call(module: str, function: str, words: list[str], example: str) -> dict[str, Any]:
    loaded = importlib.import_module(module)
    try:
        target = _function(loaded, function)
        bound = _bind(target, words, example)
    except UsageError as error:
        return {"usage": str(error)}
    value = target(*bound.args, **bound.kwargs)
    value = asyncio.run(value) if inspect.iscoroutine(value) else value
    value = list(value) if inspect.isgenerator(value) else value
    text = "" if value is None else value.to_string() if hasattr(value, "to_string") else str(value)
    if len(text) > MAX_SHOWN:
        raise ValueError("the result is over 10 MB; have the skill write it to a file")
    return {"text": text, "value": _as_json(value, text)}


def _function(module: types.ModuleType, name: str) -> Any:
    public = {k: v for k, v in vars(module).items() if inspect.isfunction(v) and k[0] != "_"}
    own = {k: v for k, v in public.items() if v.__module__.startswith(module.__name__)}
    wanted = [name] if name else [module.__name__, "main", *(own if len(own) == 1 else [])]
    for candidate in wanted:
        if candidate in public:
            return public[candidate]
    choices = ", ".join(f"{module.__name__}.{key}" for key in own) or "nothing"
    raise UsageError(f"Say which function to run. {module.__name__} offers {choices}.")


def _bind(function: Any, words: list[str], example: str) -> inspect.BoundArguments:
    signature = inspect.signature(function)
    kinds = _kinds(function, signature, example)
    positional: list[str] = []
    named = {}
    rest = iter(words)
    for word in rest:
        key, has_value, value = word.removeprefix("--").partition("=")
        key = key.replace("-", "_")
        if word == "--":
            positional += rest
        elif re.match("--[A-Za-z]", word) or (has_value and key in signature.parameters):
            named[key] = value if has_value else "true" if kinds.get(key) is bool else next(rest, "")
        else:
            positional.append(word)
    try:
        bound = signature.bind(*positional, **named)
        for key, given in bound.arguments.items():
            if isinstance(given, dict):
                bound.arguments[key] = {k: _converted(v, kinds.get(key), k) for k, v in given.items()}
            elif isinstance(given, tuple):
                bound.arguments[key] = tuple(_converted(item, kinds.get(key), key) for item in given)
            else:
                bound.arguments[key] = _converted(given, kinds.get(key), key)
                if _is_frame(given, kinds.get(key), example):
                    bound.arguments[key] = _read_frame(given, example)
    except TypeError as error:
        raise UsageError(f"{error}. The skill takes {function.__name__}{signature}.") from None
    return bound


def _is_frame(word: str, kind: Any, example: str) -> bool:
    """Whether the function takes the table itself, and not its path."""
    takes_frame = getattr(kind, "__name__", "") == "DataFrame" or (kind is None and ".read_" in example)
    return takes_frame and word.lower().endswith((".csv", ".tsv", ".xlsx"))


def _read_frame(path: str, example: str) -> Any:
    """With the options that the example read its file with."""
    reader, options = "read_excel" if path.lower().endswith(".xlsx") else "read_csv", {}
    for node in ast.walk(ast.parse(example)):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == reader:
            options = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in node.keywords}
    return getattr(importlib.import_module("pandas"), reader)(path, **options)


def _kinds(function: Any, signature: inspect.Signature, example: str) -> dict[str, Any]:
    kinds: dict[str, Any] = {}
    with contextlib.suppress(SyntaxError, TypeError):
        calls = (node for node in ast.walk(ast.parse(example)) if isinstance(node, ast.Call))
        for call in (call for call in calls if getattr(call.func, "id", "") == function.__name__):
            given = signature.bind_partial(*call.args, **{k.arg or "": k.value for k in call.keywords}).arguments
            kinds.update({k: str for k, v in given.items() if isinstance(getattr(v, "value", None), str)})
    defaults = {k: p.default for k, p in signature.parameters.items() if p.default is not p.empty}
    kinds.update({k: type(v) for k, v in defaults.items() if type(v) in (str, bool)})
    with contextlib.suppress(Exception):
        kinds.update(typing.get_type_hints(function))
    return kinds


def _converted(word: str, kind: Any, name: str) -> Any:
    if typing.get_origin(kind) in (typing.Union, getattr(types, "UnionType", typing.Union)):
        options = [option for option in typing.get_args(kind) if option is not type(None)]
        kind = options[0] if len(options) == 1 else None
    try:
        if kind is bool:
            return _BOOLEANS[word.lower()]
        if (typing.get_origin(kind) or kind) in (list, tuple, set):
            inner = (*typing.get_args(kind), None)[0]
            items = json.loads(word) if word[:1] == "[" else [_converted(w, inner, name) for w in word.split(",")]
            return (typing.get_origin(kind) or kind)(items)
        if (typing.get_origin(kind) or kind) is dict:
            return json.loads(word)
        if hasattr(kind, "fromisoformat"):
            return kind.fromisoformat(word)
        if kind in (str, int, float) or getattr(kind, "__name__", "") in ("Path", "Decimal"):
            return kind(word)
    except (ValueError, LookupError, ArithmeticError):
        raise TypeError(f"{name} must be of the type {getattr(kind, '__name__', kind)}, and {word!r} is not") from None
    with contextlib.suppress(ValueError):  # JSON has no leading zeros, so an id such as 007 stays text.
        return word if os.path.exists(word) or word in ("NaN", "Infinity") else json.loads(word)
    return word


def _as_json(value: Any, text: str) -> Any:
    with contextlib.suppress(Exception):
        if hasattr(value, "to_json"):
            is_labelled = value.ndim == 2 and (any(value.index.names) or value.index.dtype.kind != "i")
            value = value.reset_index() if is_labelled else value
            return json.loads(value.to_json(orient="records" if value.ndim == 2 else "index", date_format="iso"))
        return json.loads(
            json.dumps(value, allow_nan=False, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
        )
    return text
