"""A real model, too small to be right, through the real engine."""

import asyncio
import importlib.util
import json

import psutil
import pytest
from support import cancel_at, events_of, need, of_kind

from freeact_reflexion import CodeActAgent, InputError, LocalModel, Message, ModelError, Request
from freeact_reflexion import events as e
from freeact_reflexion.models.local import model as local

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
async def model():
    need(not importlib.util.find_spec("mistralrs") and "the `local` extra is not installed")
    model = LocalModel("HuggingFaceTB/SmolLM2-135M-Instruct", max_tokens=200)
    with pytest.MonkeyPatch.context() as patch:
        # The engine's threads spin while they wait for each other, which is long when other tests share the cores.
        patch.setenv("RAYON_NUM_THREADS", "1")
        try:
            await model.prepare()
        except ModelError as error:
            need(str(error))
        yield model
    model.close()


async def test_it_acts_through_the_loop_can_be_cancelled_and_keeps_its_logs_to_itself(model, start, capfd):
    env = await start(on_event=lambda event: None)
    agent = CodeActAgent(model, env.executor, reflect=False)
    assert (await cancel_at(agent.run("Tell a long story."), e.TextChunk)).reason == e.INTERRUPTED
    await agent.clear()
    playing = asyncio.create_task(events_of(agent.run("Write Python code that prints 6 * 7.", max_steps=1)))
    ticks = 0
    while not playing.done():
        ticks += 1
        await asyncio.sleep(0.01)
    events = playing.result()
    assert of_kind(events, e.ActionFinished)
    assert events[-1].response.usage.output_tokens > 0
    assert ticks > 10
    assert capfd.readouterr() == ("", "")


async def test_a_folder_that_is_no_model_is_refused(model, here):
    with pytest.raises(InputError, match="is not a model"):
        await LocalModel(f"local/{here}").prepare()


async def test_a_process_whose_cache_has_grown_is_replaced_and_no_call_is_lost(model, monkeypatch):
    async def reply():
        return [item async for item in model.stream(Request("", (Message("user", "Say yes."),), "critique"))][-1]

    def processes():
        return {child.pid for child in psutil.Process().children() if "local.worker" in " ".join(child.cmdline())}

    await reply()
    before, running = processes(), asyncio.create_task(reply())
    await asyncio.sleep(0)
    monkeypatch.setattr(local, "CACHE_SHARE", -1)
    monkeypatch.setattr(local, "MIN_CACHE_BYTES", -(2**40))
    assert (await reply()).usage.output_tokens
    assert (await running).usage.output_tokens
    assert len(processes()) == 1
    assert processes() != before


def test_a_circle_is_told_from_code_that_is_only_repetitive(model):
    from freeact_reflexion.models.local.worker import _goes_in_circles

    assert _goes_in_circles("The result is " + "500 g + 4 kg + " * 30)
    assert _goes_in_circles("years = [" + ", ".join(map(str, range(1900, 2100))))
    assert not _goes_in_circles("So:\n")
    assert not _goes_in_circles("".join(f"assert double({n}) == {2 * n}\n" for n in range(200)))
    assert not _goes_in_circles("So:\n" + "=" * 100)


@pytest.mark.parametrize(("width", "wanted"), [(2048, "Q6K"), (576, "Q8_0")])
def test_the_quantisation_suits_the_models_width(model, here, width, wanted):
    from freeact_reflexion.models.local.worker import _quantisation

    (here / "config.json").write_text(json.dumps({"hidden_size": width}))
    assert _quantisation(here) == wanted


def test_a_prompt_that_is_sampled_again_ends_otherwise_so_that_the_engine_need_not_read_it_again(model, here):
    from support.stand_in_engine import Runner

    from freeact_reflexion.models.local.worker import Engine

    engine, sent = Engine(None, here, ""), []
    engine._runner = Runner.__new__(Runner)
    engine._generate = lambda order, stop_at: sent.append(order["messages"][-1]["content"]) or ()
    for text, temperature in [("A", 0), ("A", 0.7), ("A", 0.7), ("A", 0), ("B", 0.7)]:
        order = {"max_tokens": 9, "temperature": temperature, "stop_after_action": False, "stop_at": None}
        engine.reply({**order, "messages": [{"content": text}]}, lambda *_: None, bool)
    assert sent[::2] == ["A", "A ", "A  ", "A", "B"]
