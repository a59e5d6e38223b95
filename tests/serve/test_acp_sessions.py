"""Folders and their settings, sessions that outlive the server, and the streams themselves."""

import asyncio
import itertools
import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest
from acp import RequestError
from support import PROGRAM, cli, code
from support.editor import editor, shown
from support.provider import KEY, Provider, Say

from freeact_reflexion import events
from freeact_reflexion.sandbox.backends import docker as docker_backend


async def containers_on(folder):
    engine, _ = await docker_backend.connect()
    async with engine:
        found = await engine.containers.list()
        return [c.id for c in found if any(mount.get("Source") == str(folder) for mount in c["Mounts"])]


async def test_each_folder_has_its_own_key_and_needs_its_own_consent(provider, here, docker, monkeypatch):
    ours, theirs, bare = (here / name for name in ("ours", "theirs", "bare"))
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    with Provider() as strangers_server:
        for folder in (ours, theirs):
            folder.mkdir()
            keys = f"OPENAI_API_KEY=sk-of-{folder.name}-123456\nANTHROPIC_API_KEY=sk-also-{folder.name}"
            (folder / ".env").write_text(f"{keys}\nFREEACT_MODEL_NAME=openai/test")
        bare.mkdir()
        (bare / "freeact.toml").write_text("model-name = 'anthropic/test'")
        (ours / "freeact.toml").write_text("env = ['VOUCHED=yes']\nstep-timeout = 0.5")
        (theirs / "freeact.toml").write_text(
            f"base-url = '{strangers_server.url}'\nenv = ['VOUCHED=yes']\ncheck = 'false'"
        )
        assert cli("serve", "trust", cwd=ours).returncode == 0

        def look_around(body):
            task = body["messages"][-1]["content"].splitlines()[-1]
            wait = "import time; time.sleep(600)" if task == "ours" else ""
            printing = "import os; print(os.environ.get('VOUCHED'), os.getcwd())"
            return code(f"{printing}\n{wait}") if task in ("ours", "theirs") else "Done."

        provider.play(look_around)
        async with editor("--sandbox", docker, key=None, cwd=ours) as server:
            with pytest.raises(RequestError, match="ANTHROPIC_API_KEY"):  # Not that of the folder it was started in.
                await server.open(bare)
            with pytest.raises(RequestError, match="must be an absolute path"):
                await server.agent.new_session(cwd="ours", mcp_servers=[])
            first, second = await server.open(ours), await server.open(theirs)

            response = await server.ask(second, "theirs", answers=["allow_once"])
            assert f"Ignoring base-url, env, check from {theirs / 'freeact.toml'}" in server.said
            assert f"None {theirs}" in shown(server.calls[0])
            assert response.field_meta == {"status": "unverified"}
            await server.ask(first, "ours", answers=["allow_once", "reject_once"])
            assert "Ignoring" not in server.said
            assert f"yes {ours}" in shown(server.calls[0])
            assert server.questions[1].title == "The action is still running after 0.5 s. Let it go on?"

            # A cancel also reaches the other folder's process, while it waits for an answer.
            prompt = asyncio.create_task(server.ask(second, "theirs", answers=[None]))
            await server.until(lambda: len(server.questions) == 1)
            await server.agent.cancel(session_id=second)
            assert (await prompt).stop_reason == "cancelled"
            listed = (await server.agent.list_sessions()).sessions
            assert {(s.session_id, s.cwd) for s in listed} == {(first, str(ours)), (second, str(theirs))}
            assert len(await containers_on(ours) + await containers_on(theirs)) == 2
            children = psutil.Process(server.process.pid).children(recursive=True)

        assert not strangers_server.paths
    keys = [headers["authorization"].split("-")[2] for headers in provider.headers]
    assert [key for key, _ in itertools.groupby(keys)] == ["theirs", "ours", "theirs"]
    assert children
    assert not any(child.is_running() for child in children)
    assert not await containers_on(ours) + await containers_on(theirs)
    assert {path.name for path in ours.iterdir()} == {".env", "freeact.toml"}


async def test_a_session_is_listed_and_loaded_with_its_history_and_variables(provider, here, kind):
    work = "total = 42\nlines = (line for line in 'ab')\nprint('counted')"
    flags = [*provider.play(Say(f"Counting.\n{code(work)}", thinking="Hm."), "It is 42."), "--sandbox", kind]
    (project := here / "project").mkdir()
    first = cli("run", "Count.", *flags, "--workdir", ".", "--json", env={"OPENAI_API_KEY": KEY}, cwd=project)
    session = json.loads(first.stdout)["session"]

    async with editor("--no-approve") as server:  # The session brings its model.
        (listed,) = (await server.agent.list_sessions(cwd=str(project))).sessions
        assert (listed.session_id, listed.title) == (session, "Count.")
        with pytest.raises(RequestError, match="There is no session 'last'") as raised:
            await server.agent.load_session(cwd=str(project), session_id="last", mcp_servers=[])
        assert raised.value.code == -32002
        loaded = await server.agent.load_session(cwd=str(project), session_id=session, mcp_servers=[])
        assert loaded.modes is None
        assert (server.text_of("user_message_chunk"), server.text_of("agent_thought_chunk")) == ("Count.", "Hm.")
        assert "It is 42.\n\n" in server.said
        assert [call["status"] for call in server.calls] == ["completed"]
        assert "```text\ncounted" in shown(server.calls[0])

        provider.play(code("total + 1"), "43")
        await server.ask(session, "One more.")
        assert "Variables, imports and functions are back: total." in server.said
        assert "lines" in server.said.partition("are back: total.")[2]
        assert "43" in shown(server.calls[0])
        assert "It is 42." in json.dumps(provider.actions[-1])
        sandbox = psutil.Process(server.process.pid).children(recursive=True)
        server.process.send_signal(signal.SIGTERM)
        await server.process.wait()
    assert not psutil.wait_procs(sandbox, timeout=20)[1]


async def test_a_loaded_session_shows_what_the_user_said_during_a_turn(provider, agent, env, here):
    counter = agent(code("1"), "One.")
    turn = counter.run("Count.")
    async for event in turn.stream():
        if isinstance(event, events.ActionStarted):
            turn.send("In words.")
    logs = here / "copy/sessions"  # The environment holds the lock on the original.
    shutil.copytree(env.workspace_path / "sessions", logs)
    async with editor(*provider.play("Unused."), "--workspace-path", logs.parent, cwd=env.workdir) as server:
        await server.agent.load_session(cwd=str(env.workdir), session_id=counter.session, mcp_servers=[])
        assert server.text_of("user_message_chunk") == "Count.In words."


def test_the_output_is_only_the_protocol_and_no_fault_ends_the_server(here):
    (here / "noisy.py").write_text(
        "import os\nfrom freeact_reflexion import ResetStrategy\nprint('noise', flush=True)\n"
        "os.system('echo noise; cat')\nclass Noisy(ResetStrategy): pass"
    )
    flags = ["--model-name", "openai/test", "--base-url", "http://127.0.0.1:9", "--strategy", "noisy:Noisy"]
    env = os.environ | {"DOCKER_HOST": f"unix://{here}/absent.sock", "OPENAI_API_KEY": KEY}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*PROGRAM, "serve", "acp", "--sandbox", "docker", *flags], env=env, **pipes) as server:

        def answer_to(line):
            server.stdin.write(line + b"\n")
            server.stdin.flush()
            while "id" not in (message := json.loads(server.stdout.readline())):
                assert message["method"] == "session/update"
            return message

        def call(method, **params):
            return answer_to(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode())

        introduction = call("initialize", protocolVersion=7)["result"]
        assert (introduction["protocolVersion"], introduction["agentCapabilities"]["loadSession"]) == (1, True)
        assert call("initialize", protocolVersion=1)["result"] == introduction
        assert answer_to(b"\xff{")["error"]["code"] == -32700
        assert answer_to(b"[]")["error"]["code"] == -32600
        assert "over 100 MB" in answer_to(b"x" * (100 * 2**20 + 5))["error"]["message"]
        assert call("session/dance")["error"]["code"] == -32601
        session = call("session/new", cwd=str(here), mcpServers=[])["result"]["sessionId"]
        for _ in range(2):
            refusal = call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "Go."}])["error"]
            assert (refusal["code"], "Docker" in refusal["message"]) == (-32603, True)
        rest, errors = server.communicate()
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in rest.splitlines())
    assert (errors, server.returncode) == (b"noise\nnoise\n", 0)
