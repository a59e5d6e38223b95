"""A real model, too small to be right, through the real engine."""

import asyncio
import importlib.util
from types import SimpleNamespace

import pytest
from support import cancel_at, events_of, need, of_kind

from freeact_reflexion import CodeActAgent, InputError, LocalModel, Message, ModelError, Request
from freeact_reflexion import events as e

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
async def model():
    need(not importlib.util.find_spec("mistralrs") and "the `local` extra is not installed")
    model = LocalModel("HuggingFaceTB/SmolLM2-135M-Instruct", max_tokens=200)
    try:
        await model.prepare()
    except ModelError as error:
        need(str(error))
    yield model
    model.close()


async def test_it_acts_through_the_loop_can_be_cancelled_and_keeps_its_logs_to_itself(model, env, capfd):
    agent = CodeActAgent(model, env.executor, reflect=False)
    assert (await cancel_at(agent.run("Tell a long story."), e.TextChunk)).reason == e.INTERRUPTED
    await agent.clear()
    playing = asyncio.create_task(events_of(agent.run("Write Python code that prints 6 * 7.", max_steps=1)))
    ticks = 0
    while not playing.done():
        ticks += 1
        await asyncio.sleep(0.01)
    events = playing.result()
    assert of_kind(events, e.ActionFinished) and events[-1].response.usage.output_tokens > 0
    assert ticks > 10
    assert capfd.readouterr() == ("", "")


async def test_a_folder_that_is_no_model_is_refused(model, here):
    with pytest.raises(InputError, match="is not a model"):
        await LocalModel(f"local/{here}").prepare()


def test_the_engine_is_unloaded_once_its_cache_has_grown(model, tmp_path, monkeypatch):
    from freeact_reflexion.models import local_worker

    engine = local_worker.Engine(local_worker.ModelFiles(model.info.name.removeprefix("local/"), None), tmp_path)
    engine._runner = "loaded"
    monkeypatch.setattr(local_worker, "MIN_CACHE_BYTES", 2**26)
    monkeypatch.setattr(local_worker.psutil, "virtual_memory", lambda: SimpleNamespace(available=0))
    engine.shed()
    assert engine._runner
    grown = b"x" * 2**28
    engine.shed()
    assert grown and not engine._runner


async def test_a_reply_that_goes_in_circles_is_cut_short(model):
    said = (
        Message("user", "Go on, and never stop: " + "one and two and " * 60),
        Message("assistant", "one and two and " * 60),
    )
    items = [item async for item in model.stream(Request("", (*said, said[0])))]
    assert items[-1].stop == "length" and items[-1].usage.output_tokens < 150
