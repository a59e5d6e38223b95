"""The host's CPU time and peak memory for a large input of each kind, and for one ten times its size."""

import asyncio
import json
import random
import tempfile
import time
import tracemalloc
from collections.abc import Awaitable, Callable
from pathlib import Path

from freeact_reflexion import CodeActAgent, Environment, Memory, ScriptedModel, execution_environment
from freeact_reflexion.cli.chat.attachments import attach
from freeact_reflexion.evaluation import load_dataset
from freeact_reflexion.sessions.log import SessionLog, find_session
from freeact_reflexion.sessions.state import SessionState

Job = Callable[[], Awaitable[object]]


def prose(characters: int) -> str:
    draw = random.Random(0)
    lines = (" ".join("".join(draw.choices("aeioustrnlm", k=6)) for _ in range(10)) for _ in range(characters // 70))
    return "\n".join(lines)


def action(code: str) -> str:
    return f"```python\n{code}\n```"


def turn(env: Environment, task: str, *replies: str) -> Job:
    async def play() -> None:
        agent = CodeActAgent(ScriptedModel([*replies, "Done."]), env.executor)
        assert (await agent.run(task, max_steps=10_000).response()).text == "Done."

    return play


async def task_characters(env: Environment, size: int) -> Job:
    Memory(env.workspace_path / "memory.db").teach(prose(140))
    return turn(env, prose(size))


async def reply_characters(env: Environment, size: int) -> Job:
    return turn(
        env, "Go.", f"{prose(size // 2)}\n" + action("x = [1, 2]\n" * (size // 220) + f"y = {prose(size // 3)!r}")
    )


async def output_characters(env: Environment, size: int) -> Job:
    return turn(env, "Go.", action(f"for n in range({size // 100}): print(f'{{n:99}}')"))


async def attachment_bytes(env: Environment, size: int) -> Job:
    (path := env.workdir.parents[1] / "data.csv").write_bytes(random.Random(0).randbytes(size))

    async def hand_over() -> None:
        await turn(env, attach(f"Read @{path}", [env.workdir])[0], action("1"))()

    return hand_over


async def working_files(env: Environment, size: int) -> Job:
    for number in range(size):
        (env.workdir / f"{number}.txt").write_text(str(number))
    return turn(env, "Go.", action("1"))


async def skill_characters(env: Environment, size: int) -> Job:
    source = "".join(f'def rate_{n}(day):\n    """{prose(70)}"""\n    return {n}\n' for n in range(size // 120))
    (env.workspace_path / "skills/rates.py").write_text(source)
    return turn(env, "What are the rates?")


async def resumed_steps(env: Environment, size: int) -> Job:
    await turn(env, "Count.", *(action(f"print({n})") for n in range(size)))()

    log = SessionLog(env.executor.workspace, find_session(env.executor.workspace, "last"))
    return lambda: asyncio.to_thread(SessionState().replay, log.read())


async def data_set_rows(env: Environment, size: int) -> Job:
    row = json.dumps({"question": prose(350), "answer": 1})
    (path := env.workdir / "rows.jsonl").write_text(f"{row}\n" * size)
    return lambda: asyncio.to_thread(load_dataset, str(path))


SIZES = {
    task_characters: 190_000,
    reply_characters: 190_000,
    output_characters: 5_000_000,
    attachment_bytes: 9_000_000,
    working_files: 1_000,
    skill_characters: 90_000,
    resumed_steps: 100,
    data_set_rows: 10_000,
}


async def measure(prepare: Callable[[Environment, int], Awaitable[Job]], size: int, memory: bool) -> float:
    """Tracing the memory slows the job, so the two are taken in separate runs."""
    with tempfile.TemporaryDirectory() as folder:
        async with execution_environment(workspace_path=Path(folder, "workspace"), on_event=lambda event: None) as env:
            job, start = await prepare(env, size), time.process_time()
            if memory:
                tracemalloc.start()
            await job()
            taken = tracemalloc.get_traced_memory()[1] / 2**20 if memory else 1000 * (time.process_time() - start)
            tracemalloc.stop()
    return taken


async def main() -> None:
    for prepare, size in SIZES.items():
        await measure(prepare, size, False)  # Imports are paid for here.
        for memory, unit in ((False, "ms"), (True, "MB")):
            small, large = [await measure(prepare, size * factor, memory) for factor in (1, 10)]
            print(f"{size:,} {prepare.__name__}: {small:,.1f} {unit}; tenfold {large:,.1f}; ratio {large / small:.1f}")


if __name__ == "__main__":
    asyncio.run(main())
