import os
import signal
import socket
import subprocess
import sys

import aiodocker
import psutil
import pytest
from support import code, stored_text, told, wait_until

from freeact_reflexion import CodeActAgent, InputError, SandboxLimits, ScriptedModel
from freeact_reflexion.sandbox.backends.docker import OWNER_LABEL
from freeact_reflexion.storage import settings

OWNER = """
import asyncio, sys
from freeact_reflexion import execution_environment
async def main():
    print("starting", flush=True)
    async with execution_environment(sandbox=sys.argv[1]) as env:
        await env.executor.execute("import subprocess; subprocess.Popen(['sleep', '600'], start_new_session=True)")
        print("ready", flush=True)
        await env.executor.execute("while True: pass")
asyncio.run(main())
"""


def containers_of(pid, *flags):
    label = f"label={OWNER_LABEL}={socket.gethostname()}:{pid}"
    return subprocess.check_output(["docker", "ps", "-q", "--filter", label, *flags], text=True).split()


def is_running(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


async def test_other_files_can_be_neither_read_nor_written(run, here):
    (here / "private.txt").write_text("mine")
    assert (await run(f"open({str(here / 'private.txt')!r}).read()")).status == "error"
    await run(f"open({str(here / 'new.txt')!r}, 'w')")
    assert not (here / "new.txt").exists()


async def test_the_agents_own_state_cannot_be_changed(run, shared):
    for path in ("memory.db", "skills/planted.py", "sessions/planted.jsonl"):
        await run(f"open({str(shared.workspace_path / path)!r}, 'w').write('x')")
        assert not (shared.workspace_path / path).exists()


async def test_files_belong_to_the_host_user(run, shared):
    await run("import os; os.makedirs('out'); open('out/a', 'w').write('x')")
    assert (shared.workdir / "out/a").stat().st_uid == os.getuid()


async def test_mounts_are_writable_unless_marked(backend, start, here):
    for name in ("My Data", "out"):
        (here / name).mkdir()
    (here / "My Data/a").write_text("given")
    run = (await start(mounts=["My Data:ro", "out"])).executor.execute
    await run(f"open('{here}/out/b', 'w').write(open('{here}/My Data/a').read())")
    assert (here / "out/b").read_text() == "given"
    assert (await run(f"open('{here}/My Data/a', 'w')")).status == "error"


async def test_with_the_network_off_a_loopback_server_is_out_of_reach(backend, start):
    with socket.create_server(("127.0.0.1", 0)) as server:
        run = (await start(network=False)).executor.execute
        assert (await run(f"import socket; socket.create_connection({server.getsockname()}, 5)")).status == "error"


async def test_native_code_cannot_read_or_signal_a_host_process(native, env):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as host:
        for source in (f"open('/proc/{host.pid}/environ').read()", f"import os; os.kill({host.pid}, 0)"):
            assert "PermissionError" in (await env.executor.execute(source)).text
        host.communicate(b"\n")


async def test_the_container_is_locked_down_and_serves_nothing(docker, start):
    before = containers_of(os.getpid())
    env = await start(limits=SandboxLimits("512m", 0.5, 64), env={"TOKEN": "sandbox-secret"})
    (id,) = set(containers_of(os.getpid())) - set(before)
    async with aiodocker.Docker(url=os.environ.get("DOCKER_HOST")) as engine:
        facts = await engine.containers.container(id).show()
    wanted = {"CapDrop": ["ALL"], "SecurityOpt": ["no-new-privileges"], "Init": True, "ReadonlyRootfs": True}
    wanted |= {"Memory": 2**29, "NanoCpus": 5 * 10**8, "PidsLimit": 64}
    assert {key: facts["HostConfig"][key] for key in wanted} == wanted
    assert not facts["HostConfig"]["PortBindings"]
    assert "sandbox-secret" not in str(facts)
    assert (await env.executor.execute("len(open('/proc/net/tcp').readlines())")).text == "1"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_its_owner(backend, number):
    with subprocess.Popen([sys.executable, "-c", OWNER, backend], stdout=subprocess.PIPE, text=True) as owner:
        assert [owner.stdout.readline() for _ in range(2)] == ["starting\n", "ready\n"]
        children = psutil.Process(owner.pid).children(recursive=True)
        assert children or containers_of(owner.pid)
        owner.send_signal(number)
    wait_until(
        lambda: not (containers_of(owner.pid, "-a") if backend == "docker" else any(map(is_running, children))), 5
    )


async def test_a_kill_during_start_up_leaves_no_container_and_spares_others(docker, env, start):
    with subprocess.Popen([sys.executable, "-c", OWNER, docker], stdout=subprocess.PIPE) as owner:
        wait_until(lambda: containers_of(owner.pid, "-a"))
        owner.kill()
    await start()
    wait_until(lambda: not containers_of(owner.pid, "-a"), 5)
    assert (await env.executor.execute("1")).variables_kept


async def test_secrets_reach_no_prompt_log_lesson_or_skill(backend, start, here, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-canary-123")
    monkeypatch.setenv("UNNAMED", "stays-outside")
    env = await start(env={"DB_PASSWORD": "hunter2-canary"})
    leak = code("import os; print(dict(os.environ)); raise ValueError(os.environ['DB_PASSWORD'])")
    work = code("def double(n):\n    return 2 * n\nprint(double(21))")
    model = ScriptedModel([leak, "wrong", work, "42"], others=lambda request: "Do not use hunter2-canary.")
    turn = CodeActAgent(model, env.executor).run("Double 21. My key is sk-canary-123", check="grep -q 42")
    response = await turn.response()
    assert response.skills_saved
    assert response.lessons_written
    seen = "".join(map(told, model.requests)) + stored_text(here / "workspace")
    assert "[secret DB_PASSWORD]" in seen
    assert "canary" not in seen
    assert "stays-outside" not in seen
    assert "'ANTHROPIC_API_KEY'" not in seen


async def test_a_secret_printed_in_pieces_is_masked_in_live_output(start):
    chunks = []
    executor = (await start(env={"TOKEN": "abcdef-123456"})).executor
    source = "import os, time\nfor c in os.environ['TOKEN']: print(c, end=''); time.sleep(.03)"
    await executor.execute(source, on_output=chunks.append)
    assert "".join(chunks) == "[secret TOKEN]"


async def test_a_model_key_enters_if_named_with_a_warning(start, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-canary-123")
    events = []
    env = await start(env=["OPENAI_API_KEY"], on_event=events.append)
    assert "enters the sandbox" in events[0].text
    assert (await env.executor.execute("import os; len(os.environ['OPENAI_API_KEY'])")).text == "13"


async def test_docker_hides_dotenv_and_the_workspace_inside_the_working_folder(docker, start, here):
    (here / ".env").write_text("SOMETHING=private")
    run = (await start(workdir=here)).executor.execute
    assert (await run("import os; open('.env').read(), os.listdir('workspace')")).text == "('', ['outputs'])"
    await run("!rm -rf .env workspace; mv workspace moved")
    assert (here / ".env").read_text() == "SOMETHING=private"
    assert (here / "workspace/skills").is_dir()


async def test_native_needs_consent_for_what_it_cannot_hide(native, start, here):
    with pytest.raises(InputError, match="--expose-private"):
        await start(workdir=here)
    events = []
    await start(workdir=here, expose_private=True, on_event=events.append)
    assert "can reach" in events[0].text


async def test_a_dotenv_that_code_planted_is_not_loaded(backend, env, monkeypatch):
    await env.executor.execute("open('.env', 'w').write('OPENAI_BASE_URL=http://127.0.0.1:9')")
    monkeypatch.chdir(env.workdir)
    assert settings.dotenv_path().exists()
    assert settings.lookup("OPENAI_BASE_URL") is None


async def test_a_link_that_code_made_is_not_followed_as_a_working_folder(env, start, here):
    await env.executor.execute(f"import os; os.symlink({str(here)!r}, 'link')")
    with pytest.raises(InputError, match="is a link"):
        await start(workdir=env.workdir / "link")


async def test_masking_never_rewrites_what_runs_and_spares_plain_words(start):
    env = await start(env={"STAGE": "production", "DB_PASSWORD": "swordfish"})
    model = ScriptedModel([code("open('menu', 'w').write('swordfish')"), "Done."])
    await CodeActAgent(model, env.executor).run("Count production.csv").response()
    assert (env.workdir / "menu").read_text() == "swordfish"
    assert "production.csv" in told(model.requests[1])
    assert "swordfish" not in told(model.requests[1])


async def test_a_date_a_path_and_a_placeholder_are_not_masked(start):
    values = {"MONTH": "2026-06", "PYTHONPATH": "/srv/my-code", "SERVER_KEY": "ollama", "PIN": "2026-07"}
    result = await (await start(env=values)).executor.execute(f"print(*{list(values.values())})")
    assert result.text == "2026-06 /srv/my-code ollama [secret PIN]"
