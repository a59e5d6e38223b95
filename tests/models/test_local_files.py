"""Finding and downloading a local model, from a loopback hub. A stand-in takes the engine's place."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from support import ROOT, cli, events_of, need, of_kind, wait_until
from support.hub import Hub

from freeact_reflexion import CodeActAgent, InputError, LocalModel, Message, ModelError, Request
from freeact_reflexion import events as e
from freeact_reflexion.common.optional import EMBEDDED_MODEL

WEIGHTS = random.Random(0).randbytes(300_000)
NEEDED = {
    "config.json": b'{"hidden_size": 256}',
    "model.safetensors": WEIGHTS,
    "tokenizer.json": b"{}",
    "tokenizer_config.json": b"{ }",
}
REPOSITORIES = {
    "maker/whole": {**NEEDED, "README.md": b"", "onnx/config.json": b""},
    "maker/pickled": {"config.json": b"{}", "pytorch_model.bin": b""},
}
EACH_ONCE = {name: len(content) for name, content in NEEDED.items()}
PROGRAM = """
import asyncio
from freeact_reflexion import LocalModel, Message, Request

async def main():
    async for _ in LocalModel("maker/whole").stream(Request("", (Message("user", "Hello."),))):
        pass

asyncio.run(main())
"""


@pytest.fixture
def hub(monkeypatch, here):
    need(EMBEDDED_MODEL.why_absent())
    (here / "engine").mkdir()
    shutil.copy(ROOT / "tests/support/stand_in_engine.py", here / "engine/mistralrs.py")
    monkeypatch.setenv("PYTHONPATH", str(here / "engine"), prepend=os.pathsep)
    monkeypatch.setenv("STAND_IN", "")
    monkeypatch.setenv("STAND_IN_LOG", str(here / "loads"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(here / "cache"))
    monkeypatch.setenv("HF_TOKEN", "hf_test")
    with Hub(REPOSITORIES) as server:
        server.stand_in(monkeypatch, here / "hub")
        yield server


async def prepare(name):
    with contextlib.closing(LocalModel(name)) as model:
        await model.prepare()


async def notices_of(model):
    items = [item async for item in model.stream(Request("", (Message("user", "Hello."),)))]
    assert of_kind(items, e.TextChunk)
    return " ".join(notice.text for notice in of_kind(items, e.Notice))


async def use():
    with contextlib.closing(LocalModel("maker/whole")) as model:
        return await notices_of(model)


def cached(here):
    return {path.name: path.read_bytes() for path in here.glob("hub/*/snapshots/*/*")}


async def test_only_the_files_that_the_engine_needs_are_looked_up(hub):
    await prepare("maker/whole")
    assert hub.sized == set(NEEDED)
    assert not hub.sent


@pytest.mark.parametrize(("name", "cause"), [("maker/absent", "Check the name"), ("maker/pickled", "no safetensors")])
async def test_a_model_that_cannot_be_had_is_refused_with_the_cause(hub, name, cause):
    with pytest.raises(InputError, match=cause):
        await prepare(name)


async def test_after_a_failed_download_the_next_call_resumes_it(hub, here):
    hub.faults = [("cut", 100_000), *[("status", 503)] * 4]
    with contextlib.closing(LocalModel("maker/whole")) as model:
        with pytest.raises(ModelError, match=r"model\.safetensors.*503.*resumes"):
            await notices_of(model)
        assert "Resuming" in await notices_of(model)
    assert hub.sent == EACH_ONCE
    assert cached(here) == NEEDED


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
async def test_a_download_resumes_after_its_program_was_ended(hub, here, ending):
    hub.faults = [("hang", 123_457)]
    with subprocess.Popen([sys.executable, "-c", PROGRAM], stderr=subprocess.DEVNULL) as program:
        wait_until(lambda: hub.sent["model.safetensors"])
        wait_until(lambda: [path for path in here.glob("hub/*/blobs/*") if path.stat().st_size == 123_457])
        for child in psutil.Process(program.pid).children() if ending == signal.SIGKILL else ():
            child.kill()
        program.send_signal(ending)
    assert "Resuming" in await use()
    assert hub.sent == EACH_ONCE
    assert cached(here) == NEEDED
    assert not list(here.rglob("*.incomplete"))


def test_a_first_run_says_the_size_and_the_quicker_way_and_a_later_one_says_nothing_of_a_download(hub, kind):
    words = ("run", "Hello.", "--model-name", "local/maker/whole", "--sandbox", kind)
    first = cli(*words, env={"STAND_IN": "write=compute"})
    assert first.stdout == "Yes.\n"
    assert first.stderr.count("Downloading maker/whole: 0.3 MB, once.") == 1
    assert "ANTHROPIC_API_KEY" in first.stderr
    assert "Preparing the model: " in first.stderr
    assert "\x1b" not in first.stderr
    events = [json.loads(line) for line in cli(*words, "--events").stdout.splitlines()]
    assert not [event for event in events if "ownload" in str(event)]


def test_doctor_downloads_nothing(hub, here):
    no_docker = {"DOCKER_HOST": f"unix://{here}/absent.sock"}
    report = json.loads(cli("doctor", "--json", "--model-name", "local/maker/whole", env=no_docker).stdout)
    assert report["model"]["ok"]
    assert not hub.sent


async def test_a_model_that_the_machine_cannot_take_is_refused_before_any_byte(hub, here):
    (here / "engine/sitecustomize.py").write_text(
        "import shutil, types\nshutil.disk_usage = lambda path: types.SimpleNamespace(free=400_000)"
    )
    with pytest.raises(ModelError, match=r"needs 0\.4 MB of disk"):
        await use()
    assert not hub.sent


async def test_a_program_hears_of_the_download_by_on_event_and_in_the_turns_stream(hub, start):
    env = await start(on_event=(events := []).append)
    with contextlib.closing(LocalModel("maker/whole")) as model:
        streamed = await events_of(CodeActAgent(model, env.executor).run("Hello."))
    for heard in (events, streamed):
        assert "Downloading maker/whole" in " ".join(notice.text for notice in of_kind(heard, e.Notice))


async def test_a_call_shows_the_progress_of_a_download_that_a_cancelled_call_began(hub):
    async def first_progress(model):
        async with contextlib.aclosing(model.stream(Request("", ()))) as items:
            return await anext(item async for item in items if isinstance(item, e.Progress) and item.total > 1)

    hub.faults = [("hang", 1000)]
    with contextlib.closing(LocalModel("maker/whole")) as model:
        await first_progress(model)
        assert (await first_progress(model)).label == "Downloading"


async def test_a_cached_file_that_was_damaged_is_fetched_again_and_no_other(hub, here):
    await use()
    for name in ("model.safetensors", "config.json"):
        hub.sent.clear()
        next(here.glob(f"hub/*/snapshots/*/{name}")).write_bytes(NEEDED[name][::-1])
        await use()
        assert hub.sent == {name: len(NEEDED[name])}
        assert cached(here) == NEEDED
    hub.sized.clear()
    assert await use() == ""
    assert not hub.sized
