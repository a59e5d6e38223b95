"""One contract for every adapter, through its real SDK."""

import asyncio
import json
from itertools import pairwise

import pytest
from support import cancel_at, events_of, of_kind
from support.provider import KEY, Refuse, Say
from support.services import model_of

from freeact_reflexion import CodeActAgent, Hooks, Message, ModelError, Request, execution_environment, load_model
from freeact_reflexion import events as e

WIRES = ["anthropic", "bedrock", "gemini", "responses", "chat", "chat with tools", "ollama with tools"]
WRITE = "open('ran', 'w').close()"


@pytest.fixture(params=WIRES)
def wire(request):
    return request.param


@pytest.fixture
def model(wire, provider, clouds):
    return lambda **options: model_of(wire, provider, **options)


@pytest.fixture(scope="module")
async def one_sandbox(tmp_path_factory):
    async with execution_environment(workspace_path=tmp_path_factory.mktemp("w"), sandbox="none") as env:
        yield env


@pytest.fixture
def agent(model, provider, one_sandbox):
    def make(*replies, **options):
        provider.play(*replies)
        return CodeActAgent(model(**options), one_sandbox.executor, memory=False, skills=False)

    yield make
    assert not (one_sandbox.workdir / "ran").exists()


async def test_an_action_runs_and_its_result_goes_back(wire, agent, provider):
    events = await events_of(agent(Say("Let me see.", "print(6 * 7)", "Hmm."), "It is 42.").run("Multiply."))
    response = events[-1].response
    assert (response.text, response.steps[0].result.text) == ("It is 42.", "42")
    assert "".join(chunk.text for chunk in of_kind(events, e.ThinkingChunk)) == "Hmm."
    assert "42" in json.dumps(provider.actions[1])
    assert KEY in str(provider.headers[0])
    usage = response.usage
    assert (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens) == (
        200,
        40,
        0 if "ollama" in wire else 80,
    )
    assert usage.cost > 0


async def test_a_turn_keeps_one_connection_for_all_its_steps(agent, provider):
    provider.keeps_connections = True
    await agent(Say(code="1"), Say(code="2"), "Done.").run("Go.").response()
    assert len(provider.actions) == 3
    assert len(provider.clients) == 1


async def test_a_call_that_a_hook_has_left_running_outlives_the_turn(one_sandbox, provider):
    model, calls = model_of("chat", provider), []

    async def ask():
        return [item async for item in model.stream(Request("Later.", (Message("user", "Go."),)))]

    class Asking(Hooks):
        async def on_verdict(self, ctx, result):
            calls.append(asyncio.create_task(ask()))
            await asyncio.sleep(0.05)

    provider.play("Done.")
    provider.critique = Say("Still here.", pause=0.1)
    await CodeActAgent(model, one_sandbox.executor, hooks=[Asking()]).run("Go.").response()
    assert (await calls[0])[-1].stop == "end"


async def test_two_models_at_one_server_each_send_their_own_key(one_sandbox, provider):
    provider.play(Say(code="1 / 0"), "Done.")
    actor, reflector = (model_of("chat", provider, api_key=key) for key in ("key-of-the-actor", "key-of-the-critic"))
    await CodeActAgent(actor, one_sandbox.executor, reflector_model=reflector, memory=False).run("Go.").response()
    keys = [headers["authorization"].removeprefix("Bearer key-of-the-") for headers in provider.headers]
    assert keys == ["actor", "critic", "actor"]


async def test_the_first_request_is_small_and_later_ones_extend_it(agent, provider):
    await agent(Say(code="1"), Say(code="2"), "Done.").run("Go.").response()
    assert len(json.dumps(provider.actions[0])) < 3000
    unmarked = json.loads(json.dumps(provider.actions).replace(', "cache_control": {"type": "ephemeral"}}]', "}]"))
    for earlier, later in pairwise(unmarked):
        for key, value in earlier.items():
            assert later[key][: len(value)] == value if isinstance(value, list) else later[key] == value


async def test_thinking_goes_back_also_after_undo_and_is_kept_from_other_models(wire, agent, provider):
    step = Say(code="1", thinking="Private thought.")
    worker = agent(step, "One.", step, "Two.", "Three.", "Four.")
    for task in ("First.", "Second."):
        await worker.run(task).response()
    await worker.undo()
    await worker.run("Third.").response()
    mark = "U0VBTEVE" if wire in ("gemini", "responses") else "Private thought."
    assert json.dumps(provider.actions[-1]).count(mark) == (wire != "chat")
    worker.model = load_model("anthropic/claude-haiku-5-5", base_url=provider.url, api_key=KEY)
    assert (await worker.run("Fourth.").response()).text == "Four."
    assert mark not in json.dumps(provider.actions[-1])


async def test_a_reply_cut_by_the_token_limit_runs_nothing(agent, provider):
    events = await events_of(agent(Say(code=WRITE, stop="length"), "Done.").run("Go."))
    assert "cut off" in of_kind(events, e.Notice)[0].text
    assert "cut off" in json.dumps(provider.actions[1])
    assert events[-1].response.text == "Done."


@pytest.mark.parametrize("cut", ["dropped", "early", "error"])
async def test_a_broken_stream_runs_nothing_and_is_tried_again(agent, provider, cut):
    events = await events_of(agent(Say("Half", WRITE, cut=cut), "Done.").run("Go."))
    assert len(of_kind(events, e.ModelRetrying)) == 1
    assert provider.actions[0] == provider.actions[1]
    assert (events[-1].response.text, events[-1].response.attempts) == ("Done.", 1)


async def test_rate_limits_wait_as_told_and_cost_no_attempt_or_critique(agent, provider):
    replies = [Refuse(status, headers={"Retry-After": "0.05"}) for status in (429, 500, 529)]
    events = await events_of(agent(*replies, "Done.").run("Go.", check="true"))
    assert [event.seconds for event in of_kind(events, e.ModelRetrying)] == [0.05] * 3
    assert (events[-1].response.status, events[-1].response.attempts, len(provider.bodies)) == ("verified", 1, 4)


async def test_the_back_off_can_be_cancelled(agent):
    response = await cancel_at(agent(Refuse(429, headers={"Retry-After": "170"})).run("Go."), e.ModelRetrying)
    assert response.reason == e.INTERRUPTED


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([Refuse(401, f"Wrong key {KEY}")], r"rejected the (key|request).*\[key\].*Check (--api-key|the credentials)"),
        ([Refuse(429, headers={"Retry-After": "3600"})], "wait 3600 s"),
        ([Refuse(503, headers={"Retry-After": "0"})] * 6, "Gave up after 6"),
        ([Refuse(404, "model: claude-3-5-sonnet-20241022")], "unknown or retired"),
        ([Say()] * 3, "3 empty replies"),
    ],
)
async def test_a_lasting_fault_is_named_and_the_conversation_survives(agent, provider, replies, cause):
    worker = agent(Say(code="print('kept')"), *replies, "Done.")
    with pytest.raises(ModelError, match=cause):
        await worker.run("Go.").response()
    assert (await worker.run("Go on.").response()).text == "Done."
    assert "kept" in json.dumps(provider.actions[-1])


@pytest.mark.parametrize("wire", [wire for wire in WIRES if "ollama" not in wire])
async def test_a_refusal_is_named_and_the_conversation_survives(agent, provider):
    await test_a_lasting_fault_is_named_and_the_conversation_survives(agent, provider, [Say(stop="refusal")], "refused")


async def test_an_interrupted_call_still_gets_a_result(agent, provider):
    worker = agent(Say(code="print('begun'); __import__('time').sleep(60)"), "Done.")
    await cancel_at(worker.run("Go."), e.OutputChunk)
    assert (await worker.run("Go on.").response()).text == "Done."
    assert "interrupted this action" in json.dumps(provider.actions[-1])


@pytest.mark.parametrize("wire", [wire for wire in WIRES if "ollama" not in wire])
async def test_a_temperature_that_the_model_lacks_is_a_warning(wire, agent, provider):
    refusal = [] if wire in ("anthropic", "bedrock") else [Refuse(400, "Unsupported parameter: temperature")]
    events = await events_of(agent(*refusal, "Done.", temperature=0.5).run("Go."))
    assert "no temperature" in of_kind(events, e.Notice)[0].text
    assert "temperature" not in json.dumps(provider.actions[-1])


async def test_plots_go_scaled_and_capped_to_models_that_see(wire, agent, provider):
    source = "from PIL import Image\nfor _ in range(6): display(Image.new('RGB', (3000, 30)))"
    await agent(Say(code=source), "Done.").run("Go.").response()
    sent = json.dumps(provider.actions[1])
    png_1280_wide = "iVBORw0KGgoAAAANSUhEUgAABQAA"
    assert sent.count(png_1280_wide) == (0 if wire == "chat" else 4)
    assert "Image saved" in sent


async def test_an_overflow_shrinks_the_request_and_thinking_stays_valid(agent, provider):
    provider.max_characters = 8000
    steps = [Say(code=f"print({n}, 'x' * 1000)", thinking="Hmm.") for n in range(30)]
    response = await agent(*steps, "Done.").run("The one task.").response()
    assert (response.text, len(response.steps)) == ("Done.", 30)
    assert all("The one task." in json.dumps(body) for body in provider.actions)
