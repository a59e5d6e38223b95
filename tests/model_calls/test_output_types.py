"""The guest's own check of JSON types, held against pydantic's."""

import json
from typing import Any, Literal

import pydantic
from hypothesis import given, settings
from hypothesis import strategies as st

from freeact_reflexion.sandbox.guest.runtime.output_types import OutputType

KINDS = st.recursive(
    st.sampled_from([int, float, bool, str, Any, list, dict, Literal["a", "b"], Literal[2, "b"]]),
    lambda inner: st.one_of(
        inner.map(lambda kind: list[kind]), inner.map(lambda kind: dict[str, kind]), inner.map(lambda kind: kind | None)
    ),
    max_leaves=3,
).filter(lambda kind: kind is not str)
VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 2, -7, 0.5, "a", "b", "c", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=4,
)


def outcome(read, text):
    try:
        return repr(read(text))
    except ValueError:
        return "refused"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(KINDS, VALUES)
def test_it_takes_what_strict_pydantic_takes(kind, value):
    text, adapter = json.dumps(value), pydantic.TypeAdapter(kind)
    assert outcome(OutputType(kind).read, text) == outcome(lambda x: adapter.validate_json(x, strict=True), text)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(KINDS, st.text() | st.sampled_from(["NaN", "1e999", "9" * 400, "9" * 5000, "[" * 5000]))
def test_any_reply_is_a_value_or_a_value_error(kind, text):
    assert outcome(OutputType(kind).read, text)


def test_a_number_that_is_not_finite_or_not_whole_is_refused():
    assert [outcome(OutputType(float).read, text) for text in ("NaN", "Infinity", "2")] == ["refused", "refused", "2.0"]
    assert [outcome(OutputType(int).read, text) for text in ("2.5", "true", "2.0")] == ["refused", "refused", "2"]
