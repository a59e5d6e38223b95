"""Ollama's native API. The answers played here are those of Ollama 0.24.0."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import of_kind
from support.provider import Events, Refuse
from support.services import model_of

from freeact_reflexion import ContextOverflowError, Image, InputError, Message, ModelError, load_model
from freeact_reflexion import events as e
from freeact_reflexion.models.servers import ollama_url


def notices(call):
    return " ".join(notice.text for notice in of_kind(call.events, e.Notice))


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("gpu-box", "http://gpu-box:11434"),
        (" 0.0.0.0 ", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("::1", "http://[::1]:11434"),
        ("[::]:9", "http://[::1]:9"),
        ("'https://example.org/ollama'", "https://example.org/ollama"),
        ("ollama.com", "https://ollama.com"),
    ],
)
def test_the_host_is_read_as_ollama_reads_it(host, url):
    assert ollama_url(host) == url


@given(st.text("htp:/[]0.a@ ", min_size=1, max_size=12))
def test_any_host_gives_a_url_or_a_clear_error(host):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OLLAMA_HOST", host)
        try:
            assert load_model("ollama/any").endpoint.base_url.startswith("http://")
        except InputError as error:
            assert "OLLAMA_HOST" in str(error)


async def test_the_variable_and_a_url_that_ends_in_v1_both_reach_the_native_api(provider, call, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", provider.url.removeprefix("http://"))
    await call(load_model("ollama/any"), "One.")
    await call(load_model("ollama/any", base_url=f"{provider.url}/v1/"), "Two.")
    assert provider.paths == ["/api/chat"] * 2


@pytest.mark.parametrize(
    ("shown", "chosen", "window"),
    [
        ({}, None, 32_768),
        ({"model_info": {"llama.context_length": 8192}}, None, 8192),
        ({"model_info": {"llama.context_length": 2**17}, "parameters": "stop  x\nnum_ctx   65536"}, None, 65_536),
        ({"model_info": {"llama.context_length": 2**17}, "parameters": "num_ctx   65536"}, 5000, 5000),
        ({"model_info": {"llama.context_length": 8192}}, 50_000, 8192),
    ],
)
async def test_the_server_and_the_agent_are_given_the_same_window(provider, call, shown, chosen, window):
    provider.ollama["/api/show"] = shown
    model = model_of("ollama", provider, context_window=chosen)
    await call(model, "Done.")
    assert (provider.bodies[0]["options"]["num_ctx"], model.info.context_window) == (window, window)
    assert ("at most 8,192 tokens" in notices(call)) == (chosen == 50_000)


@pytest.mark.parametrize(
    "reply",
    [
        Refuse(400, "the input length exceeds the context length"),
        Events([{"done": True, "done_reason": "length", "prompt_eval_count": 990, "eval_count": 11}]),
    ],
)
async def test_a_full_window_is_an_overflow(provider, call, reply):
    with pytest.raises(ContextOverflowError, match="1,000 tokens, which --context-window sets"):
        await call(model_of("ollama", provider, context_window=1000), reply)


async def test_images_for_a_model_that_cannot_see_are_not_lost_in_silence(provider, call):
    provider.ollama["/api/show"]["capabilities"] = ["completion"]
    await call(
        model_of("ollama", provider, vision=True), "Done.", messages=[Message("user", "See.", images=(Image("AA"),))]
    )
    assert "takes no images" in notices(call)
    assert "images" not in provider.bodies[0]["messages"][1]


async def test_an_old_server_is_named_once(provider, call):
    provider.ollama["/api/version"] = {"version": "0.11.10"}
    model = model_of("ollama", provider)
    await call(model, "One.")
    await call(model, "Two.")
    assert notices(call).count("Upgrade it") == 1


@pytest.mark.parametrize(("status", "by_variable"), [(404, False), (403, False), (404, True)])
async def test_a_gateway_without_the_native_api_still_works_with_a_warning(
    provider, call, monkeypatch, status, by_variable
):
    provider.ollama, provider.unknown_path_status = {}, status
    monkeypatch.setenv("OLLAMA_HOST", provider.url)
    model = load_model("ollama/any", base_url=None if by_variable else f"{provider.url}/v1")
    assert (await call(model, "Done.")).message.text == "Done."
    assert provider.paths == ["/v1/chat/completions"]
    assert "cuts a longer prompt" in notices(call)


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (Refuse(404, "model 'any' not found"), "ollama pull any"),
        (Refuse(400, "library/any:latest does not support tools"), "--actions fenced"),
        (Refuse(500, "model requires more system memory (9.1 GiB) than is available"), "--context-window"),
    ],
)
async def test_a_lasting_fault_names_the_way_out(provider, call, refusal, advice):
    with pytest.raises(ModelError, match=advice):
        await call(model_of("ollama with tools", provider), refusal)


async def test_a_line_ends_only_at_a_line_feed(provider, call):
    assert (await call(model_of("ollama", provider), "a\x85b\u2028c")).message.text == "a\x85b\u2028c"
