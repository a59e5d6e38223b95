"""What a user is told where a part has no wheel, or its extra is not installed. The module is hidden for that."""

import json
import platform
import subprocess
import sys
from itertools import product

import pytest
from support import ROOT

from freeact_reflexion import InputError, LocalModel, SandboxError, execution_environment
from freeact_reflexion.common import optional
from freeact_reflexion.memory import meaning

PARTS = [part for part in vars(optional).values() if isinstance(part, optional.OptionalPart)]
INTEL_MAC, LINUX = ("Darwin", "x86_64"), ("Linux", "x86_64")
PROGRAM = """
import platform, sys
sys.modules.update(mistralrs=None, nono_py=None, onnxruntime=None, turbohtml=None)
platform.system, platform.machine = lambda: "Darwin", lambda: "x86_64"
platform.python_version_tuple = lambda: ("3", "15", "0")
from freeact_reflexion.cli.main import main
main()
"""


@pytest.fixture
def pretend(monkeypatch, here):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{here}/absent.sock")

    def pretend(python, computer, *hidden):
        monkeypatch.setattr(platform, "python_version_tuple", lambda: (*python.split("."), "0"))
        monkeypatch.setattr(platform, "system", lambda: computer[0])
        monkeypatch.setattr(platform, "machine", lambda: computer[1])
        for module in hidden:
            monkeypatch.setitem(sys.modules, module, None)

    return pretend


def on_an_intel_mac_with_python_3_15(*words):
    return subprocess.run([sys.executable, "-c", PROGRAM, *words], capture_output=True, text=True, input="")


def test_the_messages_agree_with_the_markers(declared, wheels, pretend):
    for python, target in product(wheels.PYTHONS, wheels.PLATFORMS):
        pretend(python, (target.system, target.machine))
        values = wheels.marker_values(python, target)
        for part in PARTS:
            if part is optional.NATIVE_SANDBOX and target.system == "Windows":
                continue  # It has a message of its own.
            markers = [each.marker for each in declared[part.extra] if each.name == part.package]
            is_installed = any(marker.evaluate(values) for marker in markers)
            assert is_installed == (part.why_no_wheel() is None), (part.name, python, target.name)


def test_every_package_that_a_marker_leaves_out_has_a_message(declared):
    conditional = {each.name for group in declared.values() for each in group if each.marker}
    only_capped = {"argon2-cffi-bindings", "cryptography", "nbconvert"}
    assert conditional - only_capped == {part.package for part in PARTS}


@pytest.mark.parametrize(
    ("computer", "message"),
    [(INTEL_MAC, r"mistralrs, which has no wheel for Intel Macs.*_API_KEY"), (LINUX, r"pip install '\.\[local\]'")],
)
def test_the_embedded_model_says_why_it_is_absent(pretend, computer, message):
    pretend("3.12", computer, "mistralrs")
    with pytest.raises(InputError, match=message):
        LocalModel()


@pytest.mark.parametrize("sandbox", ["native", "auto"])
async def test_the_native_sandbox_says_why_it_is_absent(pretend, sandbox):
    pretend("3.15", LINUX, "nono_py")
    events = []
    with pytest.raises(SandboxError, match=r"nono-py, which has no wheel for Python 3\.15.*Docker.*Python 3\.14"):
        async with execution_environment(sandbox=sandbox, on_event=events.append):
            pass
    assert not events


async def test_an_absent_native_sandbox_is_not_offered_in_place_of_docker(pretend):
    pretend("3.15", LINUX, "nono_py")
    with pytest.raises(SandboxError, match=r"start Docker\.$"):
        async with execution_environment(sandbox="docker"):
            pass


@pytest.mark.parametrize(
    ("python", "hidden", "setting", "said"),
    [
        ("3.15", ["onnxruntime"], "", "onnxruntime, which has no wheel for Python 3.15"),
        ("3.15", ["onnxruntime"], "off", None),
        ("3.15", ["onnxruntime", "tokenizers"], "", None),
        ("3.12", ["onnxruntime"], "", None),
        ("3.12", ["onnxruntime"], "my/folder", "pip install '.[recall]'"),
    ],
)
def test_only_who_asked_for_recall_by_meaning_is_told_once(pretend, monkeypatch, python, hidden, setting, said):
    pretend(python, LINUX, *hidden)
    monkeypatch.setenv(meaning.VARIABLE, setting)
    monkeypatch.setattr(meaning, "_loaded", {})
    notices = []
    assert meaning.load_encoder(notices.append) is meaning.load_encoder(notices.append) is None
    assert [said in notice for notice in notices] == ([True] if said else [])


def test_the_example_says_that_the_engine_has_no_wheel(pretend):
    result = on_an_intel_mac_with_python_3_15("run", "What is the sum?", "--workdir", ROOT / "examples/data")
    assert result.returncode == 2
    assert "no wheel for Intel Macs" in result.stderr
    assert "ANTHROPIC_API_KEY" in result.stderr
    assert "pip install" not in result.stderr
    assert "Traceback" not in result.stderr


def test_doctor_names_each_package_that_has_no_wheel(pretend):
    result = on_an_intel_mac_with_python_3_15("doctor", "--json")
    report = json.loads(result.stdout)
    assert result.returncode == 1
    packages = {"mistralrs": "model", "nono-py": "native", "onnxruntime": "optional", "turbohtml": "optional"}
    for package, check in packages.items():
        assert not report[check]["ok"]
        assert f"{package}, which has no wheel" in report[check]["detail"]
