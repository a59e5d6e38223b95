"""The local model's worker, with a stand-in for an engine that hangs."""

import asyncio
import contextlib
import importlib.util
import os
import shutil
import subprocess
import sys

import psutil
import pytest
from support import ROOT, need, wait_until

from freeact_reflexion import LocalModel, Message, ModelError, Request
from freeact_reflexion import events as e
from freeact_reflexion.models.local import stalls
from freeact_reflexion.models.local.stalls import Sample, StallDetector

REQUEST = Request("", (Message("user", "Say yes."),), "critique")


@pytest.fixture
def loads(here, monkeypatch):
    """Puts the stand-in in place, and gives the kind and the process id of each load so far."""
    need(not importlib.util.find_spec("mistralrs") and "the `local` extra is not installed")
    for folder in ("engine", "model"):
        (here / folder).mkdir()
    shutil.copy(ROOT / "tests/support/stand_in_engine.py", here / "engine/mistralrs.py")
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        (here / "model" / name).write_text("{}")
    (here / "loads").touch()
    monkeypatch.setenv("PYTHONPATH", str(here / "engine"), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(here / "cache"))
    monkeypatch.setenv("STAND_IN_LOG", str(here / "loads"))
    monkeypatch.setattr(stalls, "SAMPLE_SECONDS", 0.02)
    monkeypatch.setattr(stalls, "IDLE_SAMPLES", 20)
    return lambda: [line.split() for line in (here / "loads").read_text().splitlines()]


async def said(model):
    items = [item async for item in model.stream(REQUEST)]
    return " ".join(item.text for item in items if isinstance(item, e.Notice | e.TextChunk))


async def test_after_a_stall_every_call_is_answered_and_later_starts_do_not_wait(loads, here, monkeypatch):
    monkeypatch.setenv("STAND_IN", "write=hang")
    with contextlib.closing(LocalModel("local/model")) as model:
        for text in await asyncio.gather(said(model), said(model)):
            assert "stalled" in text
            assert text.endswith("Yes.")
        (mark,) = here.glob("cache/*/models/*")
        assert not psutil.pid_exists(int(loads()[0][1]))
    with contextlib.closing(LocalModel("local/model")) as model:
        assert f"delete {mark}" in await said(model)
    assert [kind for kind, _ in loads()] == ["write", "plain", "plain"]


async def test_slow_work_is_no_stall_but_a_hang_on_the_kept_copy_is_and_a_second_is_an_error(loads, monkeypatch):
    monkeypatch.setenv("STAND_IN", "write=compute")
    with contextlib.closing(LocalModel("local/model")) as model:
        assert "stalled" not in await said(model)
        model.close()
        monkeypatch.setenv("STAND_IN", "read=hang,plain=hang")
        await model.prepare()  # This loads the kept copy, while no call is waiting.
        wait_until(lambda: len(loads()) == 3 and not psutil.pid_exists(int(loads()[2][1])))
        with pytest.raises(ModelError, match="stalled while loading"):
            await said(model)
    assert [kind for kind, _ in loads()] == ["write", "read", "read", "plain"]


def test_a_worker_that_is_stuck_with_the_gil_ends_when_its_owner_is_killed(loads, monkeypatch):
    monkeypatch.setenv("STAND_IN", "write=hang")
    program = """
import asyncio
from freeact_reflexion import LocalModel, Request
async def main():
    async for _ in LocalModel("local/model").stream(Request("", (), "critique")):
        pass
asyncio.run(main())
"""

    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    with subprocess.Popen([sys.executable, "-c", program]) as owner:
        try:
            wait_until(loads)
            children = psutil.Process(owner.pid).children()
        finally:
            owner.kill()  # It is not waited for yet, as a shell may not do at once.
        assert int(loads()[0][1]) in [child.pid for child in children]
        wait_until(lambda: not any(map(is_alive, children)))


@pytest.mark.parametrize(
    ("sample_at", "stall"),
    [
        pytest.param(lambda n: Sample(n * 0.004, n % 50 == 0, n % 2 * 4096, 0, 7), 60, id="idle but for a timer"),
        pytest.param(lambda n: Sample(n * 8, True, 0, 0, 7), 600, id="spinning"),
        pytest.param(lambda n: Sample(n * 0.001, True, 0, 0, 0), None, id="starved of the CPU"),
        pytest.param(lambda n: Sample(0, False, 0, n * 50_000, 0), None, id="reading from a slow disk"),
        pytest.param(lambda n: Sample(0, False, 0, 0, n // 50), None, id="writing now and then"),
        pytest.param(lambda n: Sample(n * 2, True, n * 10_000, 0, 0), None, id="quantising for an hour"),
    ],
)
def test_only_a_process_that_gets_no_further_has_stalled(sample_at, stall):
    detector = StallDetector(sample_at(0))
    assert next((n for n in range(1, 3600) if detector.has_stalled(sample_at(n))), None) == stall
