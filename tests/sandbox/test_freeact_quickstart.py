"""The quickstart in the README of freeact 0.4.0, on images with the layouts of ipybox's. See ipybox.Dockerfile."""

import os
import subprocess
import sys

import pytest
from filelock import FileLock
from support import PROGRAM, need, of_kind
from support.provider import KEY, Refuse, Say

from freeact_reflexion import InputError, SandboxError
from freeact_reflexion.events import Notice
from freeact_reflexion.sandbox.backends import docker as docker_backend

IMAGE = "ghcr.io/gradion-ai/ipybox:basic"
MODULE = "freeact_skills.search.google.stream.api"
MODEL = "claude-3-5-sonnet-20241022"

SCRIPT = f"""
import asyncio

from rich.console import Console

from freeact_reflexion import Claude, CodeActAgent, execution_environment
from freeact_reflexion.cli.utils import stream_conversation


async def main():
    async with execution_environment(ipybox_tag="{IMAGE}") as env:
        skill_sources = await env.executor.get_module_sources(module_names=["{MODULE}"])
        model = Claude(model_name="anthropic/{MODEL}")
        agent = CodeActAgent(model=model, executor=env.executor)
        await stream_conversation(agent, console=Console(), skill_sources=skill_sources)


if __name__ == "__main__":
    asyncio.run(main())
"""
FLAGS = [f"--model-name=anthropic/{MODEL}", f"--ipybox-tag={IMAGE}", f"--skill-modules={MODULE}"]
COMMANDS = {"script": [sys.executable, "-c", SCRIPT], "command line": [*PROGRAM, *FLAGS]}


def has_image(name):
    return subprocess.run(["docker", "image", "inspect", name], capture_output=True).returncode == 0


def stand_in(layout):
    name = f"freeact-test-ipybox:{layout}"
    need(not has_image(name) and f"{name} is absent; .ci/docker builds it")
    return name


@pytest.fixture
def one_at_a_time(docker, tmp_path_factory):
    """The workers share the engine. They should neither build one copy twice, nor take a tag from one another."""
    with FileLock(tmp_path_factory.getbasetemp().parent / "ipybox.lock"):
        yield


@pytest.fixture
def published_image(one_at_a_time):
    """The real image if it is here. Otherwise the stand-in has its name, but only for this test."""
    if has_image(IMAGE):
        yield
        return
    subprocess.run(["docker", "tag", stand_in("uv"), IMAGE], check=True)
    yield
    subprocess.run(["docker", "rmi", IMAGE], check=True, capture_output=True)


@pytest.fixture
def chat(published_image, provider, here):
    (here / ".env").write_text(f"ANTHROPIC_API_KEY={KEY}\n\nGOOGLE_API_KEY=google-canary-123456\n")

    def chat(command):
        env = {**os.environ, "ANTHROPIC_BASE_URL": provider.url}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        result = subprocess.run(command, input="Go.\nq\n", env=env, **options)
        return result.returncode, " ".join(result.stdout.split())

    return chat


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_the_quickstart_runs(chat, provider, command):
    action = (
        f"import os, web_search, {MODULE} as api\nprint(api.InternetSearch().api_key, 'GOOGLE_API_KEY' in os.environ)"
    )
    provider.play(Say(code=action), "All is well.")
    status, output = chat(command)
    assert status == 0, output
    assert "None False" in output
    assert "All is well." in output
    assert "lacks its key" in output
    assert "`web_search`" in output
    assert [body["model"] for body in provider.actions] == [MODEL, MODEL]
    assert "class InternetSearch" in str(provider.actions[0]["system"])
    assert "from web_search import web_search` instead" in str(provider.actions[0]["system"])


def test_the_quickstarts_retired_model_gets_a_clear_error(chat, provider):
    provider.play(Refuse(404, f"model: {MODEL}"))
    _, output = chat(COMMANDS["script"])
    assert f"{MODEL} is unknown or retired" in output
    assert "Traceback" not in output


@pytest.mark.parametrize("layout", ["uv", "conda"])
async def test_an_ipybox_image_is_confined_like_ours(one_at_a_time, docker, start, files, monkeypatch, layout):
    user = os.getuid() or 1234  # Root could enter one of the homes anyway.
    monkeypatch.setattr(docker_backend, "container_user", lambda facts: f"{user}:{os.getgid()}")
    os.chown(files, user, -1)
    events = []
    env = await start(ipybox_tag=stand_in(layout), on_event=events.append)
    assert "weaker in one way" in of_kind(events, Notice)[-1].text

    run = env.executor.execute
    status = (await run("open('made', 'w').close(); print(open('/proc/self/status').read())")).text.split()
    assert (files / "made").stat().st_uid == user
    assert int(status[status.index("CapBnd:") + 1], 16) == 0
    assert status[status.index("NoNewPrivs:") + 1] == "1"
    assert (await run("import os, sys; os.statvfs(sys.prefix).f_flag & os.ST_RDONLY")).text == "1"
    assert (await run("import IPython; os.path.exists(IPython.__cached__)")).text == "True"
    result, _ = await env.executor.shell("python -c 'import ipykernel; print(6 * 7)'", "", 30)
    assert result.text.strip() == "42"


async def test_an_image_that_starts_as_it_is_is_not_copied(docker, start):
    image_id = subprocess.check_output(["docker", "images", "-q", "freeact-reflexion:2"], text=True).strip()
    events = []
    env = await start(ipybox_tag=image_id, on_event=events.append)
    assert env.executor.backend.image_id.startswith(f"sha256:{image_id}")
    assert events == []


async def test_an_image_without_a_kernel_is_an_error_and_no_reason_for_a_weaker_sandbox(docker, start):
    need(not has_image("freeact-reflexion-base-tools") and "the base image is absent; .ci/docker builds it")
    with pytest.raises(SandboxError, match=r"no Python with ipykernel.*image build"):
        await start(ipybox_tag="freeact-reflexion-base-tools", sandbox="auto", on_event=lambda event: None)


@pytest.mark.parametrize(("network", "advice"), [(True, "needs GOOGLE_API_KEY"), (False, "network is off")])
async def test_without_the_search_module_user_and_model_are_pointed_to_web_search(start, network, advice):
    events = []
    executor = (await start(network=network, on_event=events.append)).executor
    sources = await executor.get_module_sources([MODULE, "colorsys"])
    (notice,) = of_kind(events, Notice)
    assert advice in notice.text
    assert "def rgb_to_hsv" in sources
    for text in (notice.text, sources):
        assert f"{MODULE} is not installed" in text
        assert "web_search" in text
    with pytest.raises(InputError, match="No module named"):
        await executor.get_module_sources([MODULE.replace("google", "gogle")])


async def test_with_its_key_the_search_module_is_shown_as_it_is(one_at_a_time, docker, start):
    events = []
    env = await start(ipybox_tag=stand_in("uv"), env={"GEMINI_API_KEY": KEY}, on_event=events.append)
    events.clear()
    sources = await env.executor.get_module_sources(MODULE)
    assert "class InternetSearch" in sources
    assert "web_search" not in sources
    assert events == []
