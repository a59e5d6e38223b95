"""What servers that imitate OpenAI really send and refuse."""

import json
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import of_kind
from support.provider import Events, Provider, Refuse, Say
from support.services import model_of

from freeact_reflexion import Action, Image, Message, ModelError, load_model
from freeact_reflexion import events as e
from freeact_reflexion.models import model_client
from freeact_reflexion.models.base import Native
from freeact_reflexion.models.written_calls import find_written_call

CALL = '{"name": "run_python", "arguments": {"code": "print(42)"}}'
FORMS = [
    lambda code: f"<tool_call>\n{json.dumps({'name': 'run_python', 'arguments': {'code': code}})}\n</tool_call>",
    lambda code: json.dumps({"name": "run_python", "arguments": {"code": code}}, indent=2),
    lambda code: json.dumps({"name": "run_python", "arguments": json.dumps({"code": code})}),
    lambda code: json.dumps({"type": "function", "function": {"name": "run_python", "arguments": {"code": code}}}),
    lambda code: "<|python_tag|>" + json.dumps({"name": "run_python", "parameters": {"code": code}}),
    lambda code: "[TOOL_CALLS]" + json.dumps([{"name": "run_python", "arguments": {"code": code}}]),
    lambda code: "[TOOL_CALLS]run_python[ARGS]" + json.dumps({"code": code}),
    lambda code: f"<function=run_python>{json.dumps({'code': code})}</function>",
    lambda code: (
        f"<tool_call>\n<function=run_python>\n<parameter=code>\n{code}\n</parameter>\n</function>\n</tool_call>"
    ),
    lambda code: f"<tool_call>run_python\n<arg_key>code</arg_key>\n<arg_value>{code}</arg_value>\n</tool_call>",
    lambda code: f'<invoke name="run_python">\n<parameter name="code">{code}</parameter>\n</invoke>',
]


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def piece(arguments, id=None, name=None, index=0):
    return chunk(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}])


@pytest.fixture
def model(provider):
    return model_of("kimi", provider)


@given(st.sampled_from(FORMS), st.sampled_from(["", "Let me see.\n\n"]), st.text("ab{}\"'\\`<>\n é", max_size=30))
def test_a_call_written_as_text_is_found_whatever_its_code(form, prose, text):
    written = find_written_call(prose + form(code := f"x = {text}1"))
    assert (written.prose, written.code) == (prose.strip(), code)


@given(st.lists(st.sampled_from([*'{}[]"`:\n', "run_python", "<tool_call>", '"name":', "<parameter=code>", CALL])))
def test_no_text_breaks_the_search_for_a_call(parts):
    written = find_written_call("".join(parts))
    assert written is None or written.code in (None, "print(42)")


@pytest.mark.parametrize(
    "text",
    [
        f"Such a server sends `<tool_call>{CALL}</tool_call>`.",
        f"The log holds:\n```\n<tool_call>{CALL}</tool_call>\n```\nThat is all.",
        '{"name": "run_python", "calls": 3}',
        '{"name": "Oslo", "arguments": {"code": "NO"}}',
        "I used run_python.",
        f"```json\n{CALL}\n```\nThat is the call in the log. Its result:\n```\n42\n```",
    ],
)
def test_an_answer_that_mentions_a_call_is_an_answer(text):
    assert find_written_call(text) is None


@pytest.mark.parametrize(
    "text", [f"<tool_call>{CALL[:-9]}", f"The file says <tool_call>{CALL}</tool_call>", f"It says:\n\n    {CALL}\n"]
)
def test_a_written_call_that_is_broken_or_doubtful_has_no_code(text):
    assert find_written_call(text).code is None


@pytest.mark.parametrize("text", [f"<tool_call>{CALL}</tool_call>\nIt printed 41.", CALL, f"```json\n{CALL}\n```"])
async def test_a_written_call_is_an_action_only_with_tools_on(provider, model, call, text):
    reply = await call(model, text)
    assert (reply.code, reply.message.text) == ("print(42)", "")
    assert not (await call(model_of("chat", provider), text)).message.actions


@pytest.mark.parametrize("done", ["[DONE]", b"data: [DONE]\n", b"data:[DONE]", b": ping\r\n\r\ndata: [DONE]\r\n\r\n"])
async def test_done_ends_a_stream_that_has_no_finish_reason(model, call, done):
    assert (await call(model, Events([chunk(content="Whole."), done]))).message.text == "Whole."
    assert not of_kind(call.events, e.ModelRetrying)


@pytest.mark.parametrize(
    "ending",
    [
        [],
        [b'error: {"code": 500, "message": "out of memory"}\n\n', "[DONE]"],
        [b'event: error\ndata: {"message": "out of memory"}\n\n', "[DONE]"],
        [{"object": "error", "message": "out of memory"}, "[DONE]"],
    ],
)
async def test_a_stream_with_neither_or_with_an_error_is_broken(model, call, monkeypatch, ending):
    monkeypatch.setattr(model_client, "FIRST_WAIT_SECONDS", 0)
    assert (await call(model, Events([chunk(content="Half"), *ending]), "Whole.")).message.text == "Whole."


async def test_content_may_be_a_list_of_thinking_and_text(model, call):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}
    parts = [chunk(content=[thinking, {"type": "text", "text": "It is"}]), chunk("stop", content=" 4\u20282.")]
    assert (await call(model, Events(parts))).message.text == "It is 4\u20282."
    assert [event.text for event in of_kind(call.events, e.ThinkingChunk)] == ["Hmm."]


@pytest.mark.parametrize(
    "pieces",
    [
        [piece('{"code": "1"}', "a", "run_python"), piece('{"code": "2"}', "b", "run_python")],
        [piece('{"code"', "a", "run_python"), piece(': "1"}'), piece("", "b", "run_python"), piece('{"code": "2"}')],
        [piece('{"code"', "a", "run_python"), piece('{"code": "2"}', "b", "run_python"), piece(': "1"}', "a")],
        [piece('{"code": "1"}', "", "run_python", None), piece({"code": "2"}, "", "run_python", None)],
        [piece('{"code": "1"}', "a", "run_python"), piece('{"code": "2"}', "a", "run_python", 1)],
        [piece('{"code"', "a", "run_python"), piece(': "1"}', "x"), piece('{"code": "2"}', "b", "run_python", 1)],
    ],
)
async def test_two_calls_stay_two_however_they_are_numbered(model, call, pieces):
    first, second = (await call(model, Events([*pieces, chunk("tool_calls")]))).message.actions
    assert (first.code, second.code) == ("1", "2")
    assert first.id != second.id


async def test_thinking_and_signatures_go_back_under_the_servers_own_names(provider, model, call):
    signed = piece('{"code": "1"}', "a", "run_python")
    signed["choices"][0]["delta"]["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "s"}}
    said = (await call(model, Events([chunk(reasoning="Hmm."), signed, chunk("tool_calls")]))).message
    await call(model, "Done.", messages=[Message("user", "Go."), said, Message("user", "1", answers="a")])
    sent = provider.bodies[-1]["messages"][2]
    assert (sent["reasoning"], "reasoning_content" in sent) == ("Hmm.", False)
    assert sent["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": "s"}}


async def test_thinking_from_a_log_of_format_1_goes_back(provider, model, call):
    said = Message("assistant", "", (Action("a", "1"),), native=Native(model.info.name, "Hmm."))
    await call(model, "Done.", messages=[Message("user", "Go."), said, Message("user", "1", answers="a")])
    assert provider.bodies[-1]["messages"][2]["reasoning_content"] == "Hmm."


async def test_the_limit_on_a_reply_takes_the_name_that_the_server_wants(provider, call):
    model = model_of("chat", provider, max_tokens=50)
    refusal = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
    await call(model, Refuse(400, refusal), "One.")
    await call(model, "Two.")
    limits = [(body.get("max_tokens"), body.get("max_completion_tokens")) for body in provider.bodies]
    assert limits == [(50, None), (None, 50), (None, 50)]


async def test_a_limit_that_is_too_large_is_an_error(provider, call):
    with pytest.raises(ModelError, match="too large"):
        await call(model_of("chat", provider, max_tokens=10**6), Refuse(400, "max_tokens is too large: 1000000."))


@pytest.mark.parametrize(
    "refusal",
    [
        Refuse(404, "No endpoints found that support image input"),
        Refuse(500, "image input is not supported - hint: you may need to provide the mmproj"),
        Refuse(400, "unknown variant `image_url`, expected `text`"),
    ],
)
@pytest.mark.parametrize("service", ["kimi", "anthropic", "responses"])
async def test_a_model_that_refuses_images_goes_on_without_and_says_so(provider, call, refusal, service):
    model = model_of(service, provider)
    reply = await call(model, refusal, "Done.", messages=[Message("user", "Look.", images=(Image("AAAA"),))])
    assert (reply.message.text, model.info.vision) == ("Done.", False)
    assert "takes no images" in of_kind(call.events, e.Notice)[0].text
    assert "AAAA" not in json.dumps(provider.bodies[-1])


async def test_a_model_that_refuses_tools_names_the_way_out(model, call):
    with pytest.raises(ModelError, match="--actions fenced"):
        await call(model, Refuse(404, "No endpoints found that support tool use."))


async def test_a_slow_call_is_still_tried_again(provider, model, call, monkeypatch):
    monkeypatch.setattr(model_client, "MAX_WAITING_SECONDS", 0.1)
    monkeypatch.setattr(model_client, "FIRST_WAIT_SECONDS", 0.01)
    assert (await call(model, Say("Slow", cut="dropped", pause=0.3), "Done.")).message.text == "Done."


@pytest.mark.parametrize("service", ["anthropic", "gemini", "responses", "chat", "ollama"])
@pytest.mark.parametrize(("variable", "scheme"), [("HTTP_PROXY", "http"), ("ALL_PROXY", "socks5")])
async def test_a_server_on_this_machine_is_reached_without_the_proxy(
    provider, call, no_proxies, monkeypatch, service, variable, scheme
):
    with Provider() as proxy:
        monkeypatch.setenv(variable, proxy.url.replace("http", scheme))
        assert (await call(model_of(service, provider), "Direct.")).message.text == "Direct."
    assert not proxy.paths


async def test_any_other_server_is_reached_through_the_proxy(provider, call, no_proxies, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", provider.url)
    await call(load_model("openai/any", base_url="http://models.invalid/v1"), "Proxied.")
    assert provider.paths == ["http://models.invalid/v1/chat/completions"]


@pytest.mark.parametrize(("scheme", "advice"), [("socks5", "pip install socksio"), ("socks", "socks5://HOST")])
async def test_a_proxy_that_cannot_be_used_says_why(provider, call, no_proxies, monkeypatch, scheme, advice):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("ALL_PROXY", provider.url.replace("http", scheme))
    with pytest.raises(ModelError, match=advice):
        await call(load_model("openai/any", base_url="http://models.invalid/v1"), "Unheard.")


@pytest.fixture
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
