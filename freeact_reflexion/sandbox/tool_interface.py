"""A host tool's arguments and result as sandboxed code meets them: as JSON, in which a dataclass is a dict."""

import dataclasses
import inspect
import sys
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ..common.schema_types import SchemaTypes

_KNOWN_MODULES = ("builtins", "typing", "types", "collections.abc")


@dataclass(frozen=True)
class Interface:
    """`remarks` has a line for each argument that needs one. `definitions` are the classes in the `signature`."""

    signature: inspect.Signature
    remarks: str = ""
    definitions: str = ""


class Source(str):
    """Shows in a signature as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def interface_of(signature: inspect.Signature) -> Interface:
    """Annotations that name a class of the user's are written out. Others, such as `list[int]`, stay as they are."""
    types = SchemaTypes({}, is_public=False)
    parameters, remarks = [], []
    for parameter in signature.parameters.values():
        if schema := _schema_of(parameter.annotation, "validation"):
            types.switch_to(schema)
            annotation = Source(types.annotation(schema, parameter.name))
            notes = [note for note in getattr(parameter.annotation, "__metadata__", ()) if isinstance(note, str)]
            parameter = parameter.replace(annotation=annotation, default=_as_json(parameter.default))
            if remark := " ".join([*notes, types.remark(schema)]).strip():
                remarks.append(f"{parameter.name}: {remark}")
        parameters.append(parameter)
    returns = signature.return_annotation
    if schema := _schema_of(returns, "serialization"):
        types.switch_to(schema)
        returns = Source(types.annotation(schema, "result"))
    return Interface(inspect.Signature(parameters, return_annotation=returns), "\n".join(remarks), types.definitions())


def _schema_of(annotation: Any, mode: Literal["validation", "serialization"]) -> dict[str, Any] | None:
    """None for an annotation that is clear as it stands, or that has no form in JSON."""
    parts = list(_parts(annotation, set()))
    if annotation is inspect.Parameter.empty or all(map(_is_well_known, parts)):
        return None
    from pydantic import PydanticUserError, TypeAdapter

    for part in filter(typing.is_typeddict, parts):
        _let_pydantic_read(part)
    try:
        return TypeAdapter(annotation).json_schema(mode=mode)
    except (PydanticUserError, NameError, SyntaxError, TypeError):
        return None


def _is_well_known(part: Any) -> bool:
    if isinstance(part, typing.NewType) or hasattr(part, "__value__"):  # The latter is a `type` alias.
        return False
    return (part if isinstance(part, type) else type(part)).__module__ in _KNOWN_MODULES


def _parts(annotation: Any, seen: set[type]) -> Iterator[Any]:
    """The annotation, and all that it is made of, down through the fields of classes."""
    yield annotation
    inner = [*typing.get_args(annotation), *filter(None, [typing.get_origin(annotation)])]
    if isinstance(annotation, type) and annotation not in seen:
        seen.add(annotation)
        if dataclasses.is_dataclass(annotation) or issubclass(annotation, dict | tuple):
            inner += _fields(annotation).values()
    for part in inner:
        yield from _parts(part, seen)


def _fields(kind: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(kind, localns={kind.__name__: kind}, include_extras=True)
    except (NameError, SyntaxError, TypeError):  # Such as a name that was imported for type checkers only.
        return {}


def _let_pydantic_read(kind: Any) -> None:
    """On Python 3.11 pydantic refuses `typing.TypedDict`, so the class is given a hook that hands it a copy."""
    import typing_extensions

    if sys.version_info >= (3, 12) or "__get_pydantic_core_schema__" in vars(kind):
        return
    fields = {
        key: hint if key in kind.__required_keys__ else typing.NotRequired[hint] for key, hint in _fields(kind).items()
    }
    if fields:
        copy = typing.cast(Any, typing_extensions.TypedDict)(kind.__name__, fields)
        copy.__doc__ = kind.__doc__
        kind.__get_pydantic_core_schema__ = classmethod(lambda cls, source, handler: handler.generate_schema(copy))


def _as_json(default: Any) -> Any:
    """An object's fields are not shown, since one may be a password."""
    from pydantic_core import to_jsonable_python

    if default is inspect.Parameter.empty:
        return default
    value = to_jsonable_python(default, fallback=repr)
    return Source("...") if value and isinstance(value, dict | list) else value
