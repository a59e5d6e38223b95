"""What a plain `run` loads."""

import importlib
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from support import cli, code
from support.provider import KEY, Refuse, Say
from support.services import SERVICES

from freeact_reflexion.common import lazy_sdks

OWN = ["serve", "telemetry", "tools.served_turn", "tools.subagents", "sandbox.value_format", "sessions.input_use"]
LIBRARIES = ["acp", "argcomplete", "mcp", "opentelemetry", "nest_asyncio2", "numpy", "pandas", "pyarrow", "dulwich"]


def test_a_plain_run_loads_no_feature_that_it_does_not_use(provider, docker):
    flags = provider.play(lambda body: "Mango." if len(body["messages"]) > 2 else code("6 * 7"))
    result = cli("run", "Go.", *flags, "--sandbox", docker, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.stdout.strip() == "Mango."
    assert "freeact_reflexion.stock_hooks" in loaded
    assert not loaded & {*LIBRARIES, *(f"freeact_reflexion.{name}" for name in OWN)}


@pytest.mark.parametrize("service", ["anthropic", "responses", "chat with tools"])
def test_a_run_loads_only_the_part_of_its_sdk_that_it_uses(provider, kind, service):
    provider.play(Refuse(429, headers={"retry-after": 0}), Say(code="6 * 7", thinking="Hm."), "Mango.")
    flags = ["--model-name", SERVICES[service][0], "--base-url", provider.url, "--api-key", KEY, "--actions", "tool"]
    result = cli("run", "Go.", *flags, "--sandbox", kind, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.stdout.strip() == "Mango."
    assert "rate-limited" in result.stderr
    assert ("anthropic._" if service == "anthropic" else "openai._") in result.stderr
    all_types = 3_400 if service == "anthropic" else 570
    assert result.stderr.count(".types.") < 0.7 * all_types


def test_the_users_own_code_gets_the_whole_sdk(provider, kind, here):
    (here / "mine.py").write_text(
        f"import openai\nopenai.api_key, openai.base_url = 'none', '{provider.url}/v1/'\n"
        f"assert str(openai.chat.completions._client.base_url) == '{provider.url}/v1/'\n"
        "from freeact_reflexion import ResetStrategy as Own\n"
    )
    flags = [*provider.play("Mango."), "--sandbox", kind, "--strategy", "mine:Own", "--trust-settings"]
    assert cli("run", "Go.", *flags, fresh=True).stdout == "Mango.\n"


def test_a_lazy_package_offers_all_that_the_real_one_does(here, monkeypatch):
    package = here / "sdk"
    package.mkdir()
    (package / "__init__.py").write_text(
        "from .one import A as A, B as Renamed  # C, D\nfrom .two import (\n    C as C,  # E\n    D,\n)\n"
        "from .three import *\nfrom . import four\nOWN = A + C\n"
    )
    for name, source in {
        "one": "A, B = 1, 2",
        "two": "C, D = 3, 4",
        "three": "import time; time.sleep(0.1); E = 5",
        "four": "F = 6",
    }.items():
        (package / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(here)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(lazy_sdks, "_PACKAGES", re.compile("sdk"))
    lazy_sdks.install()
    sdk = importlib.import_module("sdk")
    assert (sdk.Renamed, sdk.four.F) == (2, 6)
    assert "sdk.two" not in sys.modules
    assert (sdk.C, sdk.D) == (3, 4)
    assert "sdk.three" not in sys.modules
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(partial(getattr, sdk), ["E", "OWN", "E"])) == [5, 4, 5]
    assert not hasattr(sdk, "B")
    lazy_sdks.uninstall()
    assert not [finder for finder in sys.meta_path if isinstance(finder, lazy_sdks._Finder)]
