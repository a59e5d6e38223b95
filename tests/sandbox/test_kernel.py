import asyncio
import time
import zipfile

import psutil
import pytest

from freeact_reflexion import InputError, SandboxError, SandboxLimits, execution_environment


async def test_a_timeout_interrupts_and_keeps_variables(run):
    result = await run("x = 1\nwhile True: pass", timeout=1)
    assert (result.status, result.variables_kept) == ("timeout", True)
    assert (await run("x")).text == "1"


async def test_code_that_ignores_the_interrupt_is_restarted_and_says_so(run):
    result = await run("x = 1\nimport signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass", 1)
    assert (result.status, result.variables_kept) == ("timeout", False)
    assert "variables and imports are gone" in result.text
    assert (await run("print(1)")).text == "1"


@pytest.mark.parametrize("source", ["import os; os._exit(1)", "import ctypes; ctypes.string_at(0)"])
async def test_a_crash_is_reported_as_died_and_the_next_action_works(run, source):
    await run("x = 1")
    result = await run(source, timeout=None)
    assert (result.status, result.variables_kept) == ("died", False)
    assert "Files were not rewound" in result.text
    assert "NameError" in (await run("x")).text
    assert (await run("import edit_file")).status == "ok"


async def test_running_out_of_memory_costs_the_action_and_not_the_sandbox(backend, start):
    executor = (await start(limits=SandboxLimits("256m"))).executor
    result = await executor.execute("b = b'x' * 2**30")
    assert result.status == {"docker": "died", "native": "error"}[backend]
    assert "memory" in result.text.lower()
    assert (await executor.execute("print(1)")).text == "1"


async def test_a_cancelled_action_stops_and_never_swallows_the_next(run):
    started = asyncio.Event()
    source = "import time\nx = 1\nprint('go')\ntime.sleep(60)\nx = 2"
    task = asyncio.create_task(run(source, on_output=lambda _: started.set()))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    assert (await run("print(x)", timeout=20)).text == "1"


async def test_cancelling_at_any_moment_leaves_a_working_kernel(run):
    for delay in (0, 0.0005, 0.001, 0.002, 0.005):
        task = asyncio.create_task(run("import time; time.sleep(60)"))
        await asyncio.sleep(delay)
        task.cancel()
        assert (await run("print('next')", timeout=20)).text == "next"


@pytest.mark.parametrize(
    "source", ["input()", "import sys; sys.stdin.read()", "!cat", "import getpass as g; g.getpass()"]
)
async def test_nothing_waits_on_standard_input(run, source):
    assert (await run(source, timeout=20)).status in ("ok", "error")


async def test_calls_made_at_once_take_turns(run):
    results = await asyncio.gather(*(run(f"print({n})") for n in range(20)))
    assert [result.text for result in results] == list(map(str, range(20)))


async def test_a_blocked_host_finds_the_same_kernel(run):
    await run("x = 1")
    time.sleep(3)
    assert (await run("print(x)")).text == "1"


async def test_a_lost_sandbox_is_replaced_and_the_action_is_not_sent_again(backend, env):
    result = await env.executor.execute("import os\nopen('ran', 'a').write('x')\nos.kill(os.getppid(), 9)\nwhile 1: 0")
    assert (result.status, result.variables_kept) == ("died", False)
    assert (await env.executor.execute("print(open('ran').read())")).text == "x"


async def test_an_installed_package_imports_at_once_and_in_the_next_session(backend, files):
    with zipfile.ZipFile(files / "tinypkg-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tinypkg.py", "VALUE = 7")
        wheel.writestr("tinypkg-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tinypkg\nVersion: 1.0\n")
        wheel.writestr("tinypkg-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tinypkg-1.0.dist-info/RECORD", "")
    async with execution_environment(sandbox=backend, network=False) as env:
        run = env.executor.execute
        assert (await run("import tinypkg")).status == "error"
        await run("%pip install --no-index ./tinypkg-1.0-py3-none-any.whl")
        assert (await run("import tinypkg; tinypkg.VALUE")).text == "7"
        assert (await run("!python -c 'import tinypkg; print(tinypkg.VALUE)'")).text == "7"
    async with execution_environment(sandbox=backend) as env:
        assert (await env.executor.execute("import tinypkg; tinypkg.VALUE")).text == "7"


async def test_two_thousand_actions_leak_nothing(run):
    count = "import os; print(sum(os.path.exists(n) for n in range(500)))"
    for _ in range(200):
        await run(count)
    host = psutil.Process()
    descriptors, memory, guest = host.num_fds(), host.memory_info().rss, (await run(count)).text
    for n in range(2000):
        await run(f"print({n}); 1 / ({n} % 10)")
    assert host.num_fds() <= descriptors
    assert host.memory_info().rss - memory < 10 * 2**20
    assert (await run(count)).text == guest


async def test_module_sources_come_from_the_sandbox(shared):
    assert "def dedent" in await shared.executor.get_module_sources(module_names=["textwrap"])
    with pytest.raises(InputError, match="no_such_module"):
        await shared.executor.get_module_sources(["no_such_module"])


async def test_a_closed_environment_says_so(backend):
    async with execution_environment(sandbox=backend) as env:
        pass
    with pytest.raises(SandboxError, match="closed"):
        await env.executor.execute("1")
