import asyncio
import socket
import subprocess
import sys
from pathlib import PureWindowsPath

import pytest
from support import cli, code

from freeact_reflexion import CodeActAgent, InputError, SandboxError, SandboxLimits, ScriptedModel
from freeact_reflexion.sandbox.backends.docker import DockerBackend


@pytest.fixture
def no_engine(here, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{here}/absent.sock")


async def test_without_an_engine_auto_takes_native_and_says_so(native, start, no_engine):
    events = []
    assert (await start(sandbox="auto", on_event=events.append)).sandbox == "native"
    (notice,) = events
    assert "native" in notice.text
    assert "start Docker" in notice.text
    assert "\n" not in notice.text


async def test_without_an_engine_docker_is_an_error(start, no_engine):
    with pytest.raises(SandboxError, match=r"absent\.sock.*--sandbox native"):
        await start(sandbox="docker")


def test_help_works_without_the_modules_that_windows_lacks():
    source = """
import signal, sys
sys.modules.update(fcntl=None, termios=None); del signal.SIGALRM
from freeact_reflexion.cli.main import execute
execute(["run", "--workspace-path", r"C:\\My Data\\w", "--help"])
"""
    assert "--workdir" in subprocess.check_output([sys.executable, "-c", source], text=True)


def test_a_windows_path_gets_a_place_in_the_container():
    assert DockerBackend(None, {}, "").guest_path(PureWindowsPath(r"C:\My Data\w")) == "/mnt/c/My Data/w"


def test_importing_the_package_loads_no_sdk_and_writes_nothing(here):
    source = "import sys, freeact_reflexion as f; f.Claude, f.Gemini, f.OpenAI, f.CodeActAgent; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    assert not {"anthropic", "openai", "google.genai", "mcp", "mistralrs", "pandas"} & set(loaded)
    assert not list(here.iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"workdir": "absent"}, "does not exist"),
        ({"mounts": ["absent:ro"]}, "Cannot mount"),
        ({"env": ["NOT_SET_ANYWHERE"]}, "is not set"),
        ({"sandbox": "vm"}, "no sandbox 'vm'"),
        ({"sandbox": "none", "network": False}, "Only a sandbox"),
        ({"network": "off"}, "True or False"),
    ],
)
async def test_bad_arguments_name_their_cause(start, options, cause):
    with pytest.raises(InputError, match=cause):
        await start(**options)


def test_a_bad_memory_size_is_refused():
    with pytest.raises(InputError, match="512m"):
        SandboxLimits("lots")


def test_image_build_names_a_folder_without_wheels(here):
    result = cli("image", "build", "--wheels", here)
    assert result.returncode == 2
    assert "no wheels" in result.stderr


def test_a_registry_that_never_answers_is_given_up_on(docker):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = cli("image", "build", "--ipybox-tag", "never", "--base", f"127.0.0.1:{silent.getsockname()[1]}/base")
    assert result.returncode == 3
    assert "cannot be pulled" in result.stderr
    assert "--wheels" in result.stderr


def test_seatbelt_lets_code_follow_links_and_use_semaphores(native, here):
    """macOS is not at hand. This checks what reaches nono, and that nono accepts it."""
    source = """
import sys, nono_py
from freeact_reflexion.sandbox.backends import launcher

class Recorded:
    def __init__(self, real=nono_py.CapabilitySet()):
        self.real = real
    def __getattr__(self, name):
        return lambda *given: print(name, *given) or getattr(self.real, name)(*given)

nono_py.CapabilitySet, nono_py.apply, sys.platform = Recorded, lambda grants: print("apply"), "darwin"
launcher.confine({"read": [], "write": [], "network": True}, ".")
"""
    *calls, last = subprocess.check_output([sys.executable, "-c", source], text=True).splitlines()
    assert last == "apply"
    assert "platform_rule (allow file-read-metadata)" in calls
    assert "platform_rule (allow ipc-posix-sem*)" in calls


@pytest.mark.timeout(400)
async def test_twenty_agents_in_one_loop_do_not_hear_each_other(backend, start):
    async def work(number):
        env = await start(on_event=lambda event: None)
        replies = [code(f"n = {number}; open('mine', 'w').write(str(n));"), code("n, open('mine').read()"), "Done."]
        return await CodeActAgent(ScriptedModel(replies), env.executor).run("Count.").response()

    responses = await asyncio.gather(*map(work, range(20)))
    assert [response.steps[1].result.text for response in responses] == [f"({n}, '{n}')" for n in range(20)]
