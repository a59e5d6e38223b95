"""The recall model's download, from a loopback hub that serves the real files."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache
from support import need, wait_until
from support.hub import Hub

from freeact_reflexion.common.optional import RECALL_BY_MEANING
from freeact_reflexion.memory.meaning import MODEL

WEIGHTS = "onnx/model_quantized.onnx"
PROGRAM = "from freeact_reflexion.memory.meaning import load_encoder; load_encoder(print)"


def load(notices):
    from freeact_reflexion.memory.minilm import MiniLM

    return MiniLM.from_hub(MODEL, notices.append)


@pytest.fixture
def hub(monkeypatch, here):
    need(RECALL_BY_MEANING.why_absent())
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.delenv("FREEACT_RECALL_MODEL")
    from freeact_reflexion.memory.minilm import FILES, REVISION

    try:
        load([])
    except Exception as error:
        need(f"{MODEL} cannot be had: {error}")
    files = {name: Path(try_to_load_from_cache(MODEL, name, revision=REVISION)).read_bytes() for name in FILES}
    with Hub({MODEL: files}) as server:
        server.stand_in(monkeypatch, here / "hub")
        yield server


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
def test_it_resumes_after_its_program_was_ended(hub, here, ending):
    hub.faults = [("cut", 1_000_000), ("hang", 234_567)]
    with subprocess.Popen([sys.executable, "-c", PROGRAM], stderr=subprocess.DEVNULL) as program:
        wait_until(lambda: [path for path in here.glob("hub/*/blobs/*") if path.stat().st_size == 1_234_567])
        program.send_signal(ending)
    assert load([]).encode("The weather is warm.")
    assert hub.sent == {name: len(content) for name, content in hub.repositories[MODEL].items()}


def test_damaged_weights_that_would_still_load_are_fetched_again(hub, here):
    vector, content = load([]).encode("The weather is warm."), hub.repositories[MODEL][WEIGHTS]
    with next(here.glob(f"hub/*/snapshots/*/{WEIGHTS}")).open("r+b") as file:
        file.seek(len(content) // 2)
        file.write(bytes(1000))
    hub.sent.clear()
    assert load(notices := []).encode("The weather is warm.") == vector
    assert "damaged" in notices[0]
    assert hub.sent == {WEIGHTS: len(content)}
    load(notices := [])
    assert not notices
