"""Writes JSON Schemas as Python types, which is the form in which a model that writes Python reads them best."""

import keyword
import re
from dataclasses import dataclass
from itertools import chain
from typing import Any
from urllib.parse import unquote

from .text import one_line, visible

Schema = dict[str, Any]

# Past either limit, a type is written as `Any`.
MAX_DEPTH = 40
MAX_SCHEMAS = 5_000

HEADING = "# These classes are not defined. They describe plain dicts."
_SIMPLE = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_RESERVED = {"Any", "Literal", "NotRequired", "TypedDict", "None", "True", "False"}
_CONSTRAINTS = (
    "format", "pattern", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf",
    "minLength", "maxLength", "minItems", "maxItems", "uniqueItems",
)  # fmt: skip
# Zod gives every integer these bounds, which tell the model nothing.
_ANY_INTEGER = (2**53 - 1, 1 - 2**53)


@dataclass(frozen=True)
class Field:
    """One property of an object."""

    schema: Any
    required: bool


class SchemaTypes:
    """Writes the parts of one schema, `root`, and collects the classes that their annotations name.

    A schema may come from anywhere, so whatever cannot be understood is `Any`. Nothing is fetched for a `$ref`.
    """

    def __init__(self, root: Any, is_public: bool = True) -> None:
        """Unless the schema `is_public`, a default that is free text is left out. It may be a password."""
        self.root = root
        self._is_public = is_public
        self._definitions: dict[str, str] = {}
        self._written: dict[int, str] = {}
        self._in_progress: set[int] = set()
        self._room = MAX_SCHEMAS
        self._roots = [root]  # Keeps each `id` in use.

    def switch_to(self, root: Any) -> None:
        """Go on with another schema, whose classes get names that are not yet taken."""
        self.root = root
        self._roots.append(root)

    def definitions(self) -> str:
        return "\n".join([HEADING, *self._definitions.values()]) if self._definitions else ""

    def annotation(self, schema: Any, name: str, depth: int = 0) -> str:
        """`name` is for a class that has no title of its own."""
        return " | ".join(self.alternatives(schema, name, depth))

    def fields(self, schema: Any) -> dict[str, Field]:
        """An object's properties. Those of its alternatives are included, as optional ones."""
        parts = self._parts(schema)
        required = [key for part in parts for key in _list(part.get("required"))]
        options = [other for part in parts for option in _options(part) for other in self._parts(option)]
        properties = {key: value for part in [*parts, *options] for key, value in _dict(part.get("properties")).items()}
        for key in required:
            if isinstance(key, str):
                properties.setdefault(key, {})
        return {key: Field(value, key in required) for key, value in properties.items()}

    def merged(self, schema: Any) -> Schema:
        """The schema's own keywords, over those that it takes from `$ref` and `allOf`."""
        return {key: value for part in reversed(self._parts(schema)) for key, value in part.items()}

    def remark(self, schema: Any) -> str:
        """What an annotation cannot say: descriptions and constraints, of a list's items too."""
        whole = self.merged(schema)
        inner = [self.merged(part) for part in [*_options(whole), whole.get("items")]]
        # A class has its own description beside its name.
        described = [part for part in [_dict(schema), whole, *inner] if "properties" not in part]
        texts = [text for part in described if (text := _description(part))]
        limits = [
            f"{key}={part[key]!r}"
            for part in [whole, *inner]
            for key in _CONSTRAINTS
            if key in part and part[key] not in _ANY_INTEGER
        ]
        return " ".join([*dict.fromkeys(texts), *([f"({', '.join(dict.fromkeys(limits))})"] if limits else [])])

    def alternatives(self, schema: Any, name: str, depth: int = 0) -> list[str]:
        """The members of the union that is its annotation."""
        self._room -= 1
        if not isinstance(schema, dict) or depth > MAX_DEPTH or self._room < 0:
            return ["Any"]
        if id(schema) in self._written:
            return [self._written[id(schema)]]
        if id(schema) in self._in_progress:  # It refers to itself, and not by way of a class.
            return ["Any"]
        self._in_progress.add(id(schema))
        found = self._written_out(schema, name, depth + 1)
        self._in_progress.remove(id(schema))
        found += ["None"] if schema.get("nullable") is True else []
        return ["Any"] if "Any" in found or not found else list(dict.fromkeys(found))

    def _written_out(self, schema: Schema, name: str, depth: int) -> list[str]:
        if "properties" not in schema:
            if "$ref" in schema:
                place, _, last = str(schema["$ref"]).rpartition("/")
                is_named = place.endswith(("$defs", "definitions"))
                return self.alternatives(self._target(schema["$ref"]), last if is_named else name, depth)
            if len(_list(schema.get("allOf"))) == 1:
                return self.alternatives(schema["allOf"][0], name, depth)
        whole = self.merged(schema)
        if values := [whole["const"]] if "const" in whole else _list(whole.get("enum")):
            listed = ", ".join(repr(value) for value in values if value is not None)
            return [*([f"Literal[{listed}]"] if listed else []), *(["None"] if None in values else [])]
        if _options(whole) and "properties" not in whole:
            return [text for option in _options(whole) for text in self.alternatives(option, name, depth)]
        implied = "object" if "properties" in whole else "array" if "items" in whole else None
        kinds = _list(whole.get("type")) or [whole.get("type", implied)]
        return [self._of_kind(str(kind), schema, name, depth) for kind in kinds]

    def _of_kind(self, kind: str, schema: Schema, name: str, depth: int) -> str:
        whole = self.merged(schema)
        if kind == "array":
            if places := _list(whole.get("prefixItems")) or _list(whole.get("items")):
                return f"tuple[{', '.join(self.annotation(place, name, depth) for place in places)}]"
            item = self.annotation(whole.get("items"), f"{name} item", depth)
            return "list" if item == "Any" else f"list[{item}]"
        if kind != "object":
            return _SIMPLE.get(kind, "Any")
        if self.fields(schema):
            return self._class(schema, name, depth)
        values = whole.get("additionalProperties") or next(iter(_dict(whole.get("patternProperties")).values()), None)
        value = self.annotation(values, f"{name} value", depth)
        return "dict" if value == "Any" else f"dict[str, {value}]"

    def _class(self, schema: Schema, name: str, depth: int) -> str:
        name = _class_name(str(schema.get("title") or name))
        numbered = (f"{name}{number}" for number in range(2, len(self._definitions) + 3))
        free = next(each for each in chain([name], numbered) if each not in self._definitions and each not in _RESERVED)
        # Before the fields are written, since they may refer to it.
        self._written[id(schema)], self._definitions[free] = free, ""
        lines = []
        for key, field in self.fields(schema).items():
            annotation, remark = self.annotation(field.schema, key, depth), self.remark(field.schema)
            default = self.merged(field.schema).get("default")
            is_harmless = isinstance(default, int | float) or annotation.startswith("Literal[")
            if default is not None and (self._is_public or is_harmless):
                remark = f"{remark} Default: {default!r}".strip()
            lines.append((key, annotation if field.required else f"NotRequired[{annotation}]", remark))
        description = _description(schema)
        renamed = [(key, re.sub(rf"\b{free}\b", name, annotation), remark) for key, annotation, remark in lines]
        if name != free and self._definitions.get(name) == _definition(name, description, renamed):
            del self._definitions[free]
            free = self._written[id(schema)] = name
        else:
            self._definitions[free] = _definition(free, description, lines)
        return free

    def _parts(self, schema: Any) -> list[Schema]:
        """The schema, and all that it includes by `$ref` and `allOf`."""
        parts: dict[int, Schema] = {}
        waiting = [schema]
        while waiting:
            part = waiting.pop(0)
            if isinstance(part, dict) and id(part) not in parts:
                parts[id(part)] = part
                waiting += [self._target(part.get("$ref")), *_list(part.get("allOf"))]
        return list(parts.values())

    def _target(self, reference: Any) -> Any:
        if not (isinstance(reference, str) and (reference == "#" or reference.startswith("#/"))):
            return None
        found = self.root
        for step in unquote(reference).split("/")[1:]:
            children = {str(i): item for i, item in enumerate(found)} if isinstance(found, list) else _dict(found)
            found = children.get(step.replace("~1", "/").replace("~0", "~"))
        return found


def _definition(name: str, description: str, fields: list[tuple[str, str, str]]) -> str:
    """`fields` are keys with their annotations and remarks. A key such as `from` needs the second syntax."""
    is_class = all(key.isidentifier() and not keyword.iskeyword(key) for key, _, _ in fields)
    lines = [
        (f"    {key}: {annotation}" if is_class else f"    {key!r}: {annotation},") + _comment(remark)
        for key, annotation, remark in fields
    ]
    head = f"class {name}(TypedDict):" if is_class else f"{name} = TypedDict({name!r}, {{"
    return "\n".join([head + _comment(description), *lines, *([] if is_class else ["})"])])


def _description(schema: Schema) -> str:
    """A server that cuts its text may leave half of a character, which source code cannot hold."""
    return visible(one_line(str(schema.get("description") or ""), 1_000))


def _comment(text: str) -> str:
    return f"  # {text}" if text else ""


def _class_name(text: str) -> str:
    name = "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", text))
    return name if name.isidentifier() else f"Object{name}"


def _options(schema: Schema) -> list[Any]:
    return [*_list(schema.get("anyOf")), *_list(schema.get("oneOf"))]


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _dict(value: Any) -> Schema:
    return value if isinstance(value, dict) else {}
