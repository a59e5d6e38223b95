"""The Docker sandbox beside stock ipybox, in one image. Make it with:

freeact-reflexion image build --ipybox-tag freeact-reflexion-bench --with jupyter-kernel-gateway
"""

import asyncio
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import AsyncIterator
from typing import Any

from timing import median_ms, report

IMAGE = "freeact-reflexion-bench"


@contextlib.asynccontextmanager
async def stock() -> AsyncIterator[Any]:
    """The gateway is polled every 25 ms, which is quicker than the client's own retries."""
    from ipybox.kernel_mgr.client import KernelClient

    gateway = ["jupyter", "kernelgateway", "--KernelGatewayApp.ip=0.0.0.0"]
    command = ["docker", "run", "--detach", "--rm", "--publish", "127.0.0.1::8888", IMAGE, *gateway]
    container = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    try:
        port = int(subprocess.check_output(["docker", "port", container, "8888"], text=True).rpartition(":")[2])
        while True:
            with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/api"):
                break
            await asyncio.sleep(0.025)
        async with KernelClient(host="127.0.0.1", port=port) as client:
            yield client
    finally:
        subprocess.run(["docker", "kill", container], capture_output=True, check=False)


@contextlib.asynccontextmanager
async def ours() -> AsyncIterator[Any]:
    from freeact_reflexion import execution_environment

    async with execution_environment(IMAGE, sandbox="docker", on_event=lambda event: None) as env:
        yield env.executor


def cold_start(which: str) -> float:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, __file__, which], stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline()
        return 1000 * (time.perf_counter() - start)


async def first_result(which: str) -> None:
    async with {"ours": ours, "stock": stock}[which]() as kernel:
        print((await kernel.execute("1 + 1")).text, flush=True)


async def compare() -> None:
    starts = [(cold_start("ours"), cold_start("stock")) for _ in range(5)]
    mine, theirs = map(statistics.median, zip(*starts, strict=True))
    report("Cold start", mine, "stock", theirs)
    async with ours() as executor, stock() as client:
        mine, theirs = [await median_ms(lambda k=k: k.execute("print(1)"), 300) for k in (executor, client)]
        report("Round trip", mine, "stock", theirs)
        lost = [sum([not (await k.execute(f"print({n})")).text for n in range(1000)]) for k in (executor, client)]
        print(f"Lost of 1,000 prints: {lost[0]}; stock {lost[1]}")

        async def then_run(kernel: Any, step: Any, code: str = "1") -> None:
            await step
            assert not getattr(await kernel.execute(code), "failure", None)

        others = [type(client)(host=client.host, port=client.port) for _ in range(5)]
        waiting = iter(others)
        theirs = await median_ms(lambda: then_run(other := next(waiting), other.connect()), 5)
        await asyncio.gather(*(other.disconnect() for other in others))
        report("Fresh kernel", await median_ms(lambda: then_run(executor, executor.reset()), 20), "stock", theirs)

        await executor.execute("import numpy; array = numpy.ones(25 * 2**20)")
        checkpoint = await executor.checkpoint("the start")
        mine = await median_ms(lambda: then_run(executor, executor.restore(checkpoint), "array[-1]"), 20)
        report("Restore with 200 MB", mine, "stock reset", await median_ms(lambda: then_run(client, client.reset()), 5))
        started = await median_ms(lambda: executor.execute("import os; os._exit(1)"), 5)
        print(f"A crash is reported, with a new kernel ready, in {started:.0f} ms")


async def crowd() -> None:
    """The longest that twenty agents hold up their event loop."""
    from freeact_reflexion import CodeActAgent, ScriptedModel

    async with contextlib.AsyncExitStack() as exits:
        executors = [await exits.enter_async_context(ours()) for _ in range(20)]
        replies = [*(f"```python\nprint({n})\n```" for n in range(25)), "Done."]
        turns = asyncio.gather(*(CodeActAgent(ScriptedModel(replies), e).run("Count.").response() for e in executors))
        longest = 0.0
        while not turns.done():
            longest = max(longest, await median_ms(lambda: asyncio.sleep(0.001), 1))
        assert all(len(response.steps) == 25 for response in turns.result())
    print(f"Longest pause of the loop with twenty agents: {longest:.0f} ms")


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(first_result(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            asyncio.run(crowd())
            asyncio.run(compare())
