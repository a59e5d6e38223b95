"""What an attempt leaves outside the working folder, or running, does not reach the next."""

import asyncio
import secrets
import time
from pathlib import Path

import pytest
from support import asked, code

from freeact_reflexion import CodeActAgent, ScriptedModel

PLACES = "import os, tempfile\nplaces = [tempfile.gettempdir(), os.path.expanduser('~'), '/dev/shm']\n"


def detached(script):
    return f"import subprocess\nsubprocess.Popen(['sh', '-c', {f'({script}) &'!r}], start_new_session=True).wait();\n"


class Slow(ScriptedModel):
    """It takes long enough over each reply for a background process to act meanwhile."""

    async def stream(self, request):
        await asyncio.sleep(0.5)
        async for item in super().stream(request):
            yield item


async def test_the_next_attempt_sees_no_scratch_file_and_no_detached_writer(backend, env):
    name = secrets.token_hex(6)
    litter = PLACES + f"for place in places: os.makedirs(f'{{place}}/{name}/deep'); os.chmod(f'{{place}}/{name}', 0)\n"
    writer = detached("sleep 0.2; while true; do echo x | tee -a written; sleep 0.02; done")
    look = PLACES + f"import time; time.sleep(0.5); [p for p in places if '{name}' in os.listdir(p)], os.listdir()"
    worker = CodeActAgent(Slow([code(litter + writer), "wrong", code(look), "42"]), env.executor, reflect=False)
    first, second = (await worker.run("Go.", check="grep 42").response()).steps
    assert first.result.status == "ok"
    assert second.result.text == "([], [])"


async def test_what_earlier_turns_put_in_scratch_space_comes_back(backend, agent):
    write = PLACES + "for place in places: open(f'{place}/note', 'w').write(%r)"
    read = PLACES + "[open(f'{place}/note').read() for place in places]"
    worker = agent(code(write % "one"), "a", code(write % "two"), "b")
    for _ in range(2):
        await worker.run("Go.").response()
    assert (await worker.undo()).problems == ()
    assert (await worker.executor.execute(read)).text == str(["one"] * 3)
    await worker.redo()
    assert (await worker.executor.execute(read)).text == str(["two"] * 3)


async def test_a_large_scratch_file_that_was_changed_is_reported(agent):
    append = code("import os; open(os.path.expanduser('~/big'), 'ab').write(bytes(17 * 2**20));")
    worker = agent(append, "a", append, "b")
    for _ in range(2):
        await worker.run("Go.").response()
    assert "too large to bring back" in (await worker.undo()).problems[0]


async def test_clearing_up_spares_mounts_links_and_the_hosts_shared_memory(backend, start, here):
    (here / "out").mkdir()
    env = await start(mounts=["out"])
    action = PLACES + f"open('{here}/out/kept', 'w').close(); os.symlink('{here}/out', places[0] + '/link')"
    worker = CodeActAgent(ScriptedModel([code(action), "wrong", "42"]), env.executor, reflect=False)
    hosts = Path("/dev/shm", secrets.token_hex(6))

    def check(attempt):
        hosts.touch()
        return attempt.answer == "42"

    try:
        await worker.run("Go.", check=check).response()
        assert hosts.exists()
    finally:
        hosts.unlink(missing_ok=True)
    assert (here / "out/kept").exists()
    assert f"written to {here}/out is still there" in asked(worker.model)[2]


async def test_packages_that_stay_are_reported(backend, agent):
    install = "import os, sys; site = next(p for p in sys.path if p.startswith(os.environ['VIRTUAL_ENV']))\n"
    worker = agent(code(install + "os.mkdir(site + '/tool-1.0.dist-info')"), "Done.")
    await worker.run("Go.").response()
    assert (await worker.undo()).problems == ("These packages stay installed: tool-1.0.",)


@pytest.mark.parametrize("check", [None, "grep 42"])
async def test_an_earlier_turns_job_goes_on_after_a_turn_and_its_resets(backend, agent, files, check):
    worker = agent(
        code(detached("while true; do echo x >> beat; sleep 0.02; done")),
        "Started.",
        code("1"),
        "wrong",
        "42",
        reflect=False,
    )
    await worker.run("Start it.").response()
    await worker.run("Go.", check=check).response()
    since = time.time()
    await asyncio.sleep(0.5)
    assert (files / "beat").stat().st_mtime > since
