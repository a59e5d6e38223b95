"""What is checked and offered before the embedded model is downloaded, and how its preparation is measured."""

from types import SimpleNamespace

import pytest
from support import need

from freeact_reflexion import ModelError, load_model
from freeact_reflexion.common.optional import EMBEDDED_MODEL
from freeact_reflexion.models.local import resources
from freeact_reflexion.models.local.alternatives import alternatives
from freeact_reflexion.models.local.embedded import SMOLLM2, SMOLLM3, better_one
from freeact_reflexion.models.local.stages import Compression

GB = 10**9


@pytest.fixture
def memory(monkeypatch, here):
    """A machine with 8 GB, of which 3 are free, and its cgroups in `here`."""
    monkeypatch.setattr(resources.psutil, "virtual_memory", lambda: SimpleNamespace(total=8 * GB, available=3 * GB))
    monkeypatch.setattr(resources, "_OWN_CGROUPS", here / "own")
    monkeypatch.setattr(resources, "_CGROUPS", here)


def test_folders_on_one_disk_share_its_space(monkeypatch, here):
    monkeypatch.setattr(resources.shutil, "disk_usage", lambda path: SimpleNamespace(free=4 * GB))
    resources.require_disk({here / "hub/new": 2 * GB, here / "copy": 2 * GB}, "set a key")
    with pytest.raises(ModelError, match=r"needs 5\.0 GB .*hub.* and .*copy, and 4\.0 GB is free.*HF_HOME.*set a key"):
        resources.require_disk({here / "hub/new": 3 * GB, here / "copy": 2 * GB}, "set a key")


def test_memory_that_is_lacking_is_refused_and_memory_that_is_in_use_is_a_warning(memory):
    with pytest.raises(ModelError, match=r"about 14\.0 GB of memory, and this machine has 8\.0 GB.*set a key"):
        resources.require_memory(10 * GB, "set a key")
    resources.require_memory(3 * GB, "set a key")
    assert "only 3.0 GB is free" in resources.memory_warning(3 * GB)
    assert resources.memory_warning(GB) is None


@pytest.mark.parametrize(
    ("own", "file"), [("0::/a/b", "a/memory.max"), ("1:cpu:/\n4:memory:/a/b", "memory/memory.limit_in_bytes")]
)
def test_the_limit_of_a_cgroup_above_this_one_counts(memory, here, own, file):
    for name, text in {"own": own, "a/b/memory.max": "max", file: str(2 * GB)}.items():
        (here / name).parent.mkdir(parents=True, exist_ok=True)
        (here / name).write_text(f"{text}\n")
    with pytest.raises(ModelError, match=r"cgroup is limited to 2\.0 GB"):
        resources.require_memory(3 * GB, "set a key")


@pytest.mark.parametrize(
    ("downloaded", "installed", "default", "is_told"),
    [
        ({}, 16, SMOLLM3, False),
        ({}, 8, SMOLLM2, False),
        ({SMOLLM2: 1}, 16, SMOLLM2, True),
        ({SMOLLM2: 1, SMOLLM3: 0.8}, 16, SMOLLM2, True),
        ({SMOLLM2: 1, SMOLLM3: 1}, 16, SMOLLM3, False),
        ({SMOLLM2: 0}, 16, SMOLLM3, False),
    ],
)
def test_the_default_is_the_better_model_unless_that_needs_a_second_download_or_more_memory(
    memory, monkeypatch, here, downloaded, installed, default, is_told
):
    need(EMBEDDED_MODEL.why_absent())
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(here))
    monkeypatch.setattr(resources.psutil, "virtual_memory", lambda: SimpleNamespace(total=installed * GB))
    for model, share in downloaded.items():
        (snapshot := here / f"models--{model.id.replace('/', '--')}/snapshots/abc").mkdir(parents=True)
        with open(snapshot / "model.safetensors", "wb") as weights:
            weights.truncate(round(model.weight_bytes * share))  # Sparse, so it takes no space.
    name = load_model().info.name
    assert name == f"local/{default.id}"
    assert ("local/smollm3" in better_one(name)) == is_told


@pytest.mark.parametrize("sign", ["variable", "program", "folder", None])
def test_ollama_is_mentioned_only_if_there_is_a_sign_of_it(monkeypatch, here, sign):
    for name in ("HOME", "PATH"):
        monkeypatch.setenv(name, str(here))
    if sign == "variable":
        monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1:1")
    elif sign == "program":
        (here / "ollama").touch(0o755)
    elif sign == "folder":
        (here / ".ollama").mkdir()
    assert ("--model-name ollama/NAME" in alternatives()) == bool(sign)


def test_compression_is_counted_only_once_the_weights_are_read_and_never_goes_back():
    compression = Compression(3_400_000_000)
    megabytes = [50, 2300, 3400, 4000, 3600, 3400, 3450, 3200, 1500]
    assert [compression.percent(count * 10**6) for count in megabytes] == [0, 0, 0, 0, 0, 27, 27, 64, 99]
