"""How the types of arguments are shown to the model, for MCP tools and for host tools."""

import ast
import enum
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, Literal, NotRequired, TypedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from freeact_reflexion.common.schema_types import HEADING, SchemaTypes
from freeact_reflexion.sandbox.host_tools import HostTool

POINT = {"type": "object", "properties": {"x": {"type": "number"}}, "required": ["x"]}


def written(schema):
    types = SchemaTypes(schema)
    return types.annotation(schema, "it"), types.definitions().removeprefix(f"{HEADING}\n")


@pytest.mark.parametrize(
    ("schema", "annotation", "definitions"),
    [
        ({"type": ["integer", "null"]}, "int | None", ""),
        ({"type": "string", "nullable": True}, "str | None", ""),
        ({"enum": ["a", 1, None]}, "Literal['a', 1] | None", ""),
        ({"oneOf": [{"const": "a"}, {"type": "array", "items": {"type": "boolean"}}]}, "Literal['a'] | list[bool]", ""),
        ({"type": "array", "prefixItems": [{"type": "string"}, {}]}, "tuple[str, Any]", ""),
        ({"type": "object", "additionalProperties": {"type": "integer"}}, "dict[str, int]", ""),
        ({"type": "array", "items": POINT}, "list[ItItem]", "class ItItem(TypedDict):\n    x: float"),
        ({**POINT, "description": "a\ud83d\0"}, "It", "class It(TypedDict):  # a\\ud83d\\x00\n    x: float"),
        ({"$ref": "#/definitions/a~1b", "definitions": {"a/b": POINT}}, "A1b", "class A1b(TypedDict):\n    x: float"),
        (
            {"allOf": [POINT, {"properties": {"y": {"type": "integer", "minimum": 1, "default": 2}}}]},
            "It",
            "class It(TypedDict):\n    x: float\n    y: NotRequired[int]  # (minimum=1) Default: 2",
        ),
        (
            {"properties": {"next": {"$ref": "#"}, "a": {"type": "string"}, "b": {"$ref": "#/properties/a"}}},
            "It",
            "class It(TypedDict):\n    next: NotRequired[It]\n    a: NotRequired[str]\n    b: NotRequired[str]",
        ),
        (
            {"anyOf": [POINT, {"properties": {"from": {}}, "required": ["from"]}]},
            "It | It2",
            "class It(TypedDict):\n    x: float\nIt2 = TypedDict('It2', {\n    'from': Any,\n})",
        ),
        ({"type": "array", "items": {"$ref": "#"}}, "list", ""),
        ({"$ref": "other.json#/a"}, "Any", ""),
    ],
)
def test_a_schema_is_written_as_python(schema, annotation, definitions):
    assert written(schema) == (annotation, definitions)


def test_a_schema_that_doubles_at_each_level_stays_small():
    levels = {str(n): {"type": "array", "items": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(500)}
    assert len(written({"$ref": "#/$defs/0", "$defs": levels})[0]) < 100_000


WORDS = st.sampled_from([
    "type", "properties", "required", "items", "prefixItems", "anyOf", "oneOf", "allOf", "$ref", "$defs", "enum",
    "const", "title", "description", "default", "additionalProperties", "pattern", "object", "array", "string", "null",
    "#", "#/properties/type", "#/$defs/items", "class", "None", "1", "é\n",
])  # fmt: skip
SCHEMAS = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=5),
    max_leaves=25,
)


@given(st.dictionaries(WORDS, SCHEMAS, min_size=1, max_size=4))
def test_any_schema_gives_valid_python_that_names_each_property(properties):
    annotation, definitions = written({"properties": properties})
    tree = ast.parse(definitions)
    names = {getattr(node, "id", None) or getattr(node, "value", None) for node in ast.walk(tree)}
    assert annotation == "It"
    assert names >= set(properties)


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Address(TypedDict):
    city: str
    floor: NotRequired[int]
    forward_to: NotRequired["Address | None"]


class Line(BaseModel):
    sku: str = Field(description="The article's number.")
    unit: Literal["kg", "piece"] = "piece"


@dataclass
class Order:
    """What a customer wants."""

    to: Address
    lines: list[Line] = field(default_factory=list)


def ship(order: Order, day: date, speed: Speed = Speed.SLOW, boxes: Annotated[int, Field(ge=1)] = 1) -> Order:
    """Send an order."""
    assert isinstance(order.lines[0], Line)
    return order


def test_a_host_tools_classes_are_written_out():
    assert HostTool(ship).stub().splitlines() == [
        HEADING,
        "class Order(TypedDict):  # What a customer wants.",
        "    to: Address",
        "    lines: NotRequired[list[Line]]",
        "class Address(TypedDict):",
        "    city: str",
        "    floor: NotRequired[int]",
        "    forward_to: NotRequired[Address | None]",
        "class Line(TypedDict):",
        "    sku: str  # The article's number.",
        "    unit: NotRequired[Literal['kg', 'piece']]  # Default: 'piece'",
        "",
        "def ship(order: Order, day: str, speed: Literal['slow', 'fast'] = 'slow', boxes: int = 1) -> Order:",
        '    """Send an order.',
        "    ",
        "    day: (format='date')",
        '    boxes: (minimum=1)"""',
    ]


async def test_a_host_tool_takes_and_gives_the_dicts_that_were_shown():
    order = {"to": {"city": "Bonn", "forward_to": {"city": "Ulm"}}, "lines": [{"sku": "a", "unit": "kg"}]}
    assert await HostTool(ship).call([order, "2026-03-01"], {"speed": "fast"}) == order
    with pytest.raises(ValueError, match=r"to\.city"):
        await HostTool(ship).call([{"to": {}}, "2026-03-01"], {})


def test_a_note_in_annotated_is_still_shown():
    def paint(count: Annotated[int, "How many."], speed: Annotated[Speed, "How fast."]): ...

    assert "How many." in HostTool(paint).stub()
    assert "speed: How fast." in HostTool(paint).stub()


def test_a_class_whose_annotations_cannot_be_resolved_does_not_stop_its_tool():
    @dataclass
    class Report:
        rows: "OnlyForTypeCheckers"  # noqa: F821

    def report() -> Report: ...

    assert "Report" in HostTool(report).stub()


def test_a_class_with_no_form_in_json_keeps_its_name():
    def use(types: SchemaTypes, rows: list[dict[str, int]]) -> None: ...

    assert HostTool(use).stub().startswith(f"def use(types: {SchemaTypes.__module__}.SchemaTypes, rows: list[dict[")


@dataclass
class Database:
    port: int = 5432
    password: str = field(default="canary", repr=False)


PRODUCTION = Database()


def test_a_default_that_may_be_a_password_is_not_shown():
    def query(sql: str, database: Database = PRODUCTION) -> None: ...

    stub = HostTool(query).stub()
    assert "database: Database = ..." in stub
    assert "Default: 5432" in stub
    assert "canary" not in stub
