"""Describes an `output_type` to a model, and reads the model's reply as a value of that type.

JSON's own types, `Literal` and `TypedDict` need no library, since a sandbox may lack pydantic.
"""

from __future__ import annotations

import contextlib
import json
import math
import re
import types
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

Json = dict[str, Any]

_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_WANTED = 'a type such as int, list[str], Literal["a", "b"] or a pydantic model'


class OutputType:
    """Plain text has no `schema`."""

    def __init__(self, kind: Any) -> None:
        self._kind, self._adapter = kind, None
        if isinstance(kind, (str, list, tuple, dict, set, type(None))):
            raise TypeError(f"output_type must be {_WANTED}, not {kind!r}")
        try:
            self.schema = None if kind is str else _schema_of(kind)
        except (LookupError, NameError, RecursionError):
            self._adapter, self.schema = _from_pydantic(kind)

    def read(self, reply: str) -> Any:
        """Raise a ValueError that a model can act on."""
        if self.schema is None:
            return reply
        reply = _without_wrapping(reply)
        try:
            return self._read_json(reply)
        except ValueError as error:
            with contextlib.suppress(ValueError):
                return self._read_json(_as_json(reply.strip("\"'`* \n"), self.schema))
            raise ValueError(_problem(error)[:1000]) from None

    def _read_json(self, text: str) -> Any:
        if self._adapter:
            return self._adapter.validate_json(text)
        try:
            return _checked(json.loads(text), self._kind)
        except (json.JSONDecodeError, RecursionError, OverflowError) as error:
            raise ValueError(f"Invalid JSON: {error}") from None


def _schema_of(kind: Any) -> Json:
    """Raise a LookupError for a type that JSON lacks."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin is Literal and all(type(part) in _NAMES for part in parts):
        return {"enum": list(parts)}
    if origin in (Union, types.UnionType):
        return {"anyOf": list(map(_schema_of, parts))}
    if is_typeddict(kind):
        fields = {name: _schema_of(hint) for name, hint in get_type_hints(kind).items()}
        return {"type": "object", "properties": fields, "required": sorted(kind.__required_keys__)}
    if origin is list:
        return {"type": "array", "items": _schema_of(parts[0]) if parts else {}}
    if origin is dict and parts[:1] in ((), (str,)):
        return {"type": "object", "additionalProperties": _schema_of(parts[1]) if parts else True}
    return {} if kind in (Any, object) else {"type": _NAMES[origin]}


def _checked(value: Any, kind: Any) -> Any:
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if kind in (Any, object):
        return value
    if origin in (Union, types.UnionType):
        for part in sorted(parts, key=lambda part: part is not type(value)):
            with contextlib.suppress(ValueError):
                return _checked(value, part)
    elif is_typeddict(kind):
        if isinstance(value, dict) and value.keys() >= kind.__required_keys__:
            return {name: _checked(value[name], hint) for name, hint in get_type_hints(kind).items() if name in value}
    elif origin is Literal:
        if any(type(value) is type(part) and value == part for part in parts):
            return value
    elif type(value) in (int, float) and origin in (int, float):
        if math.isfinite(value) and (origin is float or value == int(value)):
            return origin(value)
    elif type(value) is origin:
        if origin is list and parts:
            return [_checked(item, parts[0]) for item in value]
        if origin is dict and parts:
            return {key: _checked(item, parts[1]) for key, item in value.items()}
        return value
    raise ValueError(f"{json.dumps(value, ensure_ascii=False)[:80]} is not {json.dumps(_schema_of(kind))}")


def _from_pydantic(kind: Any) -> tuple[Any, Json]:
    try:
        import pydantic
    except ImportError:
        raise ImportError(
            f"{kind!r} as output_type needs pydantic. Install it, or use JSON types and Literal."
        ) from None
    try:
        adapter = pydantic.TypeAdapter(kind)
        return adapter, adapter.json_schema()
    except pydantic.PydanticUserError as error:
        raise TypeError(f"output_type must be {_WANTED}, not {kind!r}: {error.message}") from None


def _without_wrapping(reply: str) -> str:
    """The reply's only code block, or the JSON that ends it after a colon. A bracket within prose is no answer."""
    if reply.startswith(("{", "[", '"')):
        return reply
    blocks = re.findall(r"```(?:json)?\s*(.*?)\s*```", reply, re.DOTALL)
    ending = re.fullmatch(r'[^\[{"`]*:\s*([\[{"].*)', reply, re.DOTALL)
    return str(blocks[0]) if len(blocks) == 1 else ending[1] if ending else reply


def _as_json(word: str, schema: Json) -> str:
    """Models often give a label, a number or a truth value bare, in another case or with a full stop."""
    parts = [schema, *schema.get("anyOf", ()), *schema.get("$defs", {}).values()]
    labels = {label for part in parts for label in part.get("enum", ()) if isinstance(label, str)}
    spellings = (word.casefold(), word.casefold().removesuffix("."))
    meant = [word] if word in labels else [label for label in labels if label.casefold() in spellings]
    if len(meant) == 1:
        return json.dumps(meant[0])
    return word if word.startswith(("[", "{")) else spellings[1]


def _problem(error: Any) -> str:
    if not hasattr(error, "errors"):
        return str(error)
    return "; ".join(": ".join([*map(str, problem["loc"]), problem["msg"]]) for problem in error.errors())
