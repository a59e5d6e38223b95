"""Headers, request options and reasoning effort."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cli, stored_text
from support.provider import Refuse, Say
from support.services import SERVICES, model_of

from freeact_reflexion import InputError, ModelError, load_model
from freeact_reflexion.app.request_settings import headers_from, request_options_from

EFFORT = {
    "anthropic": '"output_config": {"effort": "low"}',
    "gemini": '"thinking_level": "LOW"',
    "responses": '"reasoning": {"effort": "low", "summary": "auto"}',
    "chat": '"reasoning_effort": "low"',
    "openrouter": '"reasoning": {"effort": "low"}',
    "ollama": '"think": "low"',
}


@pytest.mark.parametrize("service", SERVICES)
async def test_headers_and_options_reach_every_service(provider, clouds, call, service):
    await call(model_of(service, provider, headers={"X-Team": "a b"}, request_options={"extra": {"a": [1]}}), "Done.")
    assert {name.lower(): value for name, value in provider.headers[0].items()}["x-team"] == "a b"
    assert provider.bodies[0]["extra"] == {"a": [1]}


@pytest.mark.parametrize("service", EFFORT)
async def test_the_effort_takes_each_services_form(provider, call, service):
    await call(model_of(service, provider, reasoning_effort="low"), "Done.")
    assert EFFORT[service] in json.dumps(provider.bodies[0])


@pytest.mark.parametrize("service", EFFORT)
async def test_an_effort_that_is_refused_is_an_error_and_is_never_dropped(provider, call, service):
    with pytest.raises(ModelError, match="no such effort"):
        await call(
            model_of(service, provider, reasoning_effort="low"),
            lambda body: Refuse(400, "reasoning, thinking: no such effort"),
        )
    assert all('low"' in json.dumps(body).lower() for body in provider.bodies)


async def test_an_option_is_merged_into_ours_and_null_removes_one(provider, call):
    options = {"thinking": {"display": "omitted"}, "cache_control": None}
    await call(model_of("anthropic", provider, request_options=options), "Done.")
    assert provider.bodies[0]["thinking"] == {"type": "adaptive", "display": "omitted"}
    assert "cache_control" not in provider.bodies[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"headers": {"X-A": "b\r\nX-B: c"}}, "line break"),
        ({"headers": {"X A": "b"}}, "header's name"),
        ({"headers": ["X-A: b"]}, "must map"),
        ({"headers": {"X-A": "b" * 16_000}}, "16,000"),
        ({"request_options": {"messages": []}}, "sets itself"),
        ({"request_options": {"a": {1, 2}}}, "JSON value"),
        ({"request_options": {"a": "b" * 100_000}}, "100,000"),
        ({"request_options": {"options": {"num_ctx": 9}}}, "--context-window"),
        ({"reasoning_effort": "hard"}, "one of none"),
    ],
)
def test_a_wrong_option_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        load_model("ollama/any", **options)


def test_values_are_read_as_people_type_them():
    assert headers_from(["X-A: old", " x-a = b: c=d ", "X-B:"]) == {"x-a": "b: c=d", "X-B": ""}
    typed = ["a.b = 1", "a.c=high", "d=True", 'e=["x"]', "f=null"]
    assert request_options_from(typed) == {"a": {"b": 1, "c": "high"}, "d": True, "e": ["x"], "f": None}
    with pytest.raises(InputError, match="shell removes"):
        request_options_from(["a={b: 1}"])


@given(st.recursive(st.none() | st.booleans() | st.integers() | st.text(), st.lists, max_leaves=5))
def test_any_json_value_is_read_back(value):
    assert request_options_from([f"a.b={json.dumps(value)}"]) == {"a": {"b": value}}


def test_the_flags_reach_the_server_and_a_secret_header_is_stored_nowhere(provider, kind, here, apart_from_the_user):
    secret = "gateway-7f3a9c1e5b2d8046"
    model = provider.play(Say(code=f"print('{secret[:5]}' '{secret[5:]}')"), "Done.", "Again.")
    flags = [
        "--header",
        f"X-Gateway-Key: Bearer {secret}",
        "--request-option",
        "top_p=0.5",
        "--reasoning-effort",
        "Low",
    ]
    flags += ["--request-option", f"extra.api_key={secret[::-1]}"]
    first = cli("run", "Go.", "--sandbox", kind, *model, *flags)
    assert "Actions are fenced code (or --actions tool), and vision is off (or --vision on)." in first.stderr
    assert f"Bearer {secret}" in provider.headers[0].values()
    assert secret not in json.dumps(provider.bodies) + stored_text(here) + stored_text(apart_from_the_user / "state")

    second = cli("run", "Again.", "--continue")
    assert "give it again if it is needed: --header X-Gateway-Key, --request-option extra.api_key." in second.stderr
    assert secret[::-1] not in second.stderr + stored_text(here) + stored_text(apart_from_the_user / "state")
    assert [(body["top_p"], body["reasoning_effort"]) for body in provider.actions] == [(0.5, "low")] * 3
