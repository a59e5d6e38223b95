"""The spans of `OpenTelemetryHook`: their tree, their attributes, and what they must not hold."""

import asyncio
import json
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.trace import SpanKind, StatusCode
from support import cancel_at, code, events_of
from support.provider import KEY, Refuse, Say

from freeact_reflexion import CodeActAgent, InputError, ModelError, Price, load_model
from freeact_reflexion.events import OutputChunk
from freeact_reflexion.telemetry import OpenTelemetryHook, content
from freeact_reflexion.telemetry.hook import CONTENT_VARIABLE

SECRET = "tok-7f3a9c1e5b8d2f4a6c0e"


class Traces:
    def __init__(self):
        self.provider, self.exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.span = self.provider.get_tracer("test").start_as_current_span

    def hooks(self, **options):
        return [OpenTelemetryHook(self.provider, **options)]

    def named(self, start=""):
        spans = (span for span in self.exporter.get_finished_spans() if span.name.startswith(start))
        return sorted(spans, key=lambda span: span.start_time)

    def tree(self, parent=None, indent=""):
        children = [span for span in self.named() if (span.parent and span.parent.span_id) == parent]
        return [line for s in children for line in (indent + s.name, *self.tree(s.context.span_id, indent + "  "))]

    def take_text(self):
        text = "".join(span.to_json() for span in self.named())
        self.exporter.clear()
        return text


@pytest.fixture
def traces():
    return Traces()


@pytest.fixture
async def env(start, traces):
    def look_up(name: str) -> int:
        with traces.span("SELECT"):
            return len(name)

    def refuse(name: str) -> None:
        raise LookupError(f"{name} and {SECRET}")

    return await start(tools=[look_up, refuse], env=[f"SHOP_TOKEN={SECRET}"])


def claude(provider, *replies):
    provider.play(*replies)
    return load_model("anthropic/claude-x", base_url=provider.url, api_key=KEY, price=Price(1, 5), max_tokens=900)


async def test_a_turn_is_a_tree_under_the_callers_span_by_the_conventions(env, provider, traces, backend):
    model = claude(provider, "No.", Say(code="look_up('ann')"), "3")
    agent = CodeActAgent(model, env.executor, skills=False, hooks=traces.hooks(agent_name="billing"))
    with traces.span("POST /ask"):
        response = await agent.run("Count.", check="grep -q 3").response()

    assert traces.tree() == [
        "POST /ask",
        "  invoke_agent billing",
        "    chat claude-x",
        "    chat claude-x",
        "    chat claude-x",
        "    execute_tool run_python",
        "      execute_tool look_up",
        "        SELECT",
        "    chat claude-x",
    ]
    (turn,), chats, tools = map(traces.named, ["invoke_agent", "chat", "execute_tool"])
    assert dict(chats[2].attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.conversation.id": response.session,
        "gen_ai.request.model": "claude-x",
        "gen_ai.request.max_tokens": 900,
        "gen_ai.request.stream": True,
        "gen_ai.response.finish_reasons": ("tool_call",),
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.cache_read.input_tokens": 40,
        "gen_ai.usage.output_tokens": 20,
        "server.address": "127.0.0.1",
        "server.port": provider.server_port,
        "freeact.purpose": "action",
        "freeact.cost": pytest.approx(response.usage.cost / 4),
    }
    assert chats[1].attributes["freeact.purpose"] == "critique"
    totals = {"status": "verified", "verdict.by": "check", "attempts": 2, "steps": 1, "cost": response.usage.cost}
    assert {name: turn.attributes[f"freeact.{name}"] for name in totals} == totals
    assert turn.attributes["gen_ai.usage.input_tokens"] == response.usage.input_tokens == 400
    assert [tool.attributes["gen_ai.tool.name"] for tool in tools] == ["run_python", "look_up"]
    assert {span.kind for span in chats} == {SpanKind.CLIENT}
    assert {span.kind for span in (turn, *tools)} == {SpanKind.INTERNAL}
    assert {span.status.status_code for span in traces.named()} == {StatusCode.UNSET}
    used = {name for span in traces.named() for name in span.attributes if name.startswith("gen_ai.")}
    assert used <= {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI_")}


async def test_model_calls_and_subagents_from_code_nest_under_their_action(agent, traces):
    parent = code("llm('Hi.'); llm_map('Sort.', ['a', 'b']); print(subagent('Count.'))")
    child = code("look_up('ann'); llm('Again.')")
    made = agent(parent, child, "Three.", "Done.", others=lambda request: "x", hooks=traces.hooks())
    response = await made.run("Go.").response()

    assert response.steps[0].result.text == "Three."
    assert traces.tree() == [
        "invoke_agent",
        "  chat scripted",
        "  execute_tool run_python",
        "    execute_tool llm",
        "      chat scripted",
        "    execute_tool llm_map",
        "      chat scripted",
        "      chat scripted",
        "    execute_tool subagent",
        "      invoke_agent subagent",
        "        chat scripted",
        "        execute_tool run_python",
        "          execute_tool look_up",
        "            SELECT",
        "          execute_tool llm",
        "            chat scripted",
        "        chat scripted",
        "  chat scripted",
    ]
    (turn, subagent), chats = traces.named("invoke_agent"), traces.named("chat")
    assert turn.attributes["freeact.run.id"] != subagent.attributes["freeact.run.id"]
    assert (turn.attributes["freeact.attempts"], turn.attributes["freeact.steps"]) == (1, 1)
    assert [chat.attributes["freeact.purpose"] for chat in chats].count("llm") == 4
    tokens = "gen_ai.usage.input_tokens"
    assert sum(chat.attributes[tokens] for chat in chats) == turn.attributes[tokens]


async def test_content_is_opt_in_and_never_holds_a_secret(env, provider, traces, monkeypatch):
    async def traced(**options):
        leaking = (
            "import os; print('plum'.upper(), os.environ['SHOP_TOKEN']); refuse('cherry' + os.environ['SHOP_TOKEN'])"
        )
        model = claude(provider, Say("Apple.", code=leaking), f"Mango {SECRET}", Refuse(400, f"lemon {KEY}"))
        agent = CodeActAgent(model, env.executor, reflect=False, hooks=traces.hooks(**options))
        await agent.run(f"Banana {KEY} {SECRET}").response()
        with pytest.raises(ModelError):
            await agent.run("More.").response()
        errors = [span.attributes.get("error.type") for span in traces.named()]
        assert errors == [None, None, "error", "LookupError", None, "ModelError", "ModelError"]
        assert [span.status.status_code is StatusCode.ERROR for span in traces.named()] == list(map(bool, errors))
        assert not any(span.events for span in traces.named())
        text = traces.take_text()
        assert SECRET[-8:] not in text
        assert KEY not in text
        return [word in text for word in ("Banana", "Apple", "PLUM", "cherry", "Mango", "lemon", "You solve")]

    assert not any(await traced())
    assert all(await traced(capture_content=True))
    monkeypatch.setenv(CONTENT_VARIABLE, "SPAN_ONLY")
    assert all(await traced())
    assert not any(await traced(capture_content=False))
    monkeypatch.setenv(CONTENT_VARIABLE, "EVENT_ONLY")
    assert not any(await traced())


async def test_content_has_the_conventions_form_and_is_bounded(agent, traces):
    long = [code(f"{number} # {'é' * 20_000}") for number in range(5)]
    await agent(*long, "Done.", hooks=traces.hooks(capture_content=True)).run("Go.").response()

    last = traces.named("chat")[-1].attributes
    *_, call, result = json.loads(last["gen_ai.input.messages"])
    assert (call["role"], call["parts"][-1]["type"]) == ("assistant", "tool_call")
    assert "characters cut" in call["parts"][-1]["arguments"]["code"]
    response = {"type": "tool_call_response", "id": call["parts"][-1]["id"], "response": "4"}
    assert result == {"role": "tool", "parts": [response]}
    assert content.MAX_TEXT_CHARACTERS < len(last["gen_ai.input.messages"]) <= content.MAX_MESSAGES_CHARACTERS
    answer = [{"role": "assistant", "parts": [{"type": "text", "content": "Done."}], "finish_reason": "stop"}]
    assert json.loads(last["gen_ai.output.messages"]) == answer
    assert json.loads(traces.named("invoke_agent")[0].attributes["gen_ai.output.messages"]) == answer
    assert json.loads(traces.named("execute_tool")[0].attributes["gen_ai.tool.call.result"]) == {"output": "0"}


async def test_a_turn_that_ends_badly_says_how(agent, traces):
    slow = code("import time; print(1, flush=True); time.sleep(60)")
    made = agent("No.", code("1"), slow, hooks=traces.hooks(), reflect=False)
    await made.run("Go.", check="false", attempts=1).response()
    await made.run("Go.", max_total_tokens=1).response()
    await cancel_at(made.run("Go."), OutputChunk)
    turns = [(span.attributes["freeact.status"], span.attributes["error.type"]) for span in traces.named("invoke")]
    assert turns == [("failed", "failed"), ("limit", "limit"), ("error", "cancelled")]
    assert traces.named("execute_tool")[-1].attributes["error.type"] == "cancelled"


async def test_the_hook_changes_no_request_and_no_event(agent, traces):
    async def played(hooks):
        made = agent(code("look_up('ann')"), "3", hooks=hooks)
        return [type(event) for event in await events_of(made.run("Go."))], [r.size for r in made.model.requests]

    assert await played([]) == await played(traces.hooks(capture_content=True))


async def test_concurrent_turns_have_their_own_traces_in_the_global_provider(start, provider, traces, monkeypatch):
    monkeypatch.setattr("opentelemetry.trace.get_tracer_provider", lambda: traces.provider)
    monkeypatch.setenv("ANTHROPIC_OPEN_TELEMETRY", "false")  # Or its SDK adds spans of its own.
    provider.play(lambda body: "Done." if len(body["messages"]) > 1 else Say(code="import time; time.sleep(0.1)"))
    hooks, model = [OpenTelemetryHook()], load_model("anthropic/claude-x", base_url=provider.url, api_key=KEY)
    environments = [await start(workspace_path=name) for name in ("ann", "bob")]
    await asyncio.gather(*(CodeActAgent(model, e.executor, hooks=hooks).run("Go.").response() for e in environments))
    assert traces.tree() == ["invoke_agent", "  chat claude-x", "  execute_tool run_python", "  chat claude-x"] * 2
    assert len({(s.context.trace_id, s.attributes["gen_ai.conversation.id"]) for s in traces.named()}) == 2


@pytest.mark.parametrize("wrong", [{"tracer_provider": "http://x"}, {"capture_content": "false"}, {"agent_name": 1}])
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(InputError, match=f"{next(iter(wrong))}= takes"):
        OpenTelemetryHook(**wrong)


def test_without_the_extra_the_hook_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry", None)
    monkeypatch.delitem(sys.modules, "opentelemetry.trace")
    with pytest.raises(InputError, match=r"pip install '\.\[otel\]'"):
        OpenTelemetryHook()
