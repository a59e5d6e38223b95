"""The host's CPU time and peak memory for a large input of each kind, and for one ten times its size.

python benchmarks/growth.py [KIND ...]
"""

import asyncio
import json
import random
import sys
import tempfile
import time
import tracemalloc
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from freeact_reflexion import CodeActAgent, Environment, Lesson, Memory, ScriptedModel, execution_environment
from freeact_reflexion.checkpoints.saved_variables import SavedVariables
from freeact_reflexion.checkpoints.variable_store import VariableStore
from freeact_reflexion.cli.chat.attachments import attach
from freeact_reflexion.evaluation import load_dataset
from freeact_reflexion.events import Event, TextChunk
from freeact_reflexion.memory.protocol import Record
from freeact_reflexion.models.base import Completion, ModelInfo, Price, Request
from freeact_reflexion.sandbox import drift_jobs
from freeact_reflexion.sessions.log import SessionLog, find_session
from freeact_reflexion.sessions.state import SessionState
from freeact_reflexion.skills import skill_files
from freeact_reflexion.skills.drift.guarding import call_guarded
from freeact_reflexion.skills.drift.store import Entry, ProfileStore, case_key
from freeact_reflexion.skills.library import Library
from freeact_reflexion.skills.replays import Replay, replays_text

Job = Callable[[], Awaitable[object]]

READER = "import csv\ndef run(path):\n    with open(path) as file:\n        return len(list(csv.DictReader(file)))\n"
CALL = "import job_0; job_0.run('table.csv')"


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


async def rules(env: Environment, size: int) -> Job:
    """They share a vocabulary, as real ones do. Stems are cached, so new words would slow only the larger size."""
    draw, vocabulary = random.Random(0), prose(3_500).split()
    lines = [" ".join(draw.sample(vocabulary, 10)) for _ in range(size)]
    memory = Memory(env.workspace_path / "memory.db")
    memory.add([Record(Lesson(0, line, "taught", always=True)) for line in lines])
    return turn(env, f"From now on, {lines[0]} too.", action(f"remember('{lines[0]} too')"))


async def add_profiled_skills(env: Environment, sources: list[str], columns: int) -> Library:
    """The skills are `job_0` and so on. Each has the profile of a table with so many columns, which the first reads."""
    rows = ([f"c{column}" if row == 0 else f"label {row % 20}" for column in range(columns)] for row in range(200))
    (env.workdir / "table.csv").write_text("\n".join(map(",".join, rows)))
    library, case = Library.of(env.executor.spec, env.executor.workspace), Replay("run('table.csv')", "")
    for number, source in enumerate(sources):
        name = f"job_{number}"
        page = skill_files.page(name, prose(70), {}, case.call)
        files = {"SKILL.md": page, f"scripts/{name}.py": source, "tests/replays.json": replays_text([case])}
        skill_files.create(env.executor.workspace.skills, name, files)
    await drift_jobs.watch(env.executor, ["job_0"])
    await env.executor.execute(CALL)
    await drift_jobs.stop_watching(env.executor)
    entry = Entry(await drift_jobs.watched_inputs(env.executor, "job_0", ["table.csv"]))
    assert entry.inputs
    for name, skill in library.skills().items():
        if name.startswith("job_"):
            ProfileStore(library).add_cases(skill, {case_key(case): entry})
    return library


async def profile_columns(env: Environment, size: int) -> Job:
    await add_profiled_skills(env, [READER], columns=size)
    return turn(env, "Go.", action(CALL))


async def profiled_skills(env: Environment, size: int) -> Job:
    await add_profiled_skills(env, [READER] * size, columns=5)
    return turn(env, "Go.", action(CALL))


async def profiles_in_one_call(env: Environment, size: int) -> Job:
    """As `skills run` calls a skill that imports all the others."""
    imports = "".join(f"import job_{number}\n" for number in range(1, size))
    library = await add_profiled_skills(env, [imports + READER, *[READER] * (size - 1)], columns=5)

    async def call() -> None:
        assert (await call_guarded(env.executor, library, library.get("job_0"), "run", ["table.csv"], 60)).worked

    return call


def saving_and_loading(env: Environment, code: str) -> Job:
    async def play() -> None:
        agent = CodeActAgent(ScriptedModel([action(code), "Done."]), env.executor)
        await agent.run("Go.").response()
        saved = SavedVariables(VariableStore(env.executor.workspace, agent.session), env.executor)
        await env.executor.turn_lock.sessions[agent.session].finish_saving()
        await env.executor.reset()
        loaded = await saved.load([1])
        assert loaded.names, loaded.why_gone
        assert not loaded.problems, loaded.problems

    return play


async def saved_variables(env: Environment, size: int) -> Job:
    return saving_and_loading(env, f"globals().update((f'v{{n}}', [n]) for n in range({size}))")


async def saved_bytes(env: Environment, size: int) -> Job:
    return saving_and_loading(env, f"data = __import__('os').urandom({size})")


class InstantModel:
    """Unlike a scripted model it keeps no requests, which would count as our memory."""

    info = ModelInfo("instant", price=Price(0, 0))

    async def stream(self, request: Request) -> AsyncIterator[Event | Completion]:
        yield TextChunk("billing")
        yield Completion()


def mapping(env: Environment, count: int, characters: int) -> Job:
    async def play() -> None:
        code = f"len(llm_map('Which topic?', [f'{{n:x<{characters}}}' for n in range({count})]))"
        agent = CodeActAgent(ScriptedModel([action(code), "Done."]), env.executor, sub_model=InstantModel())
        result = (await agent.run("Go.").response()).steps[0].result
        assert result.text == str(count), result.text

    return play


async def llm_map_items(env: Environment, size: int) -> Job:
    return mapping(env, count=size, characters=50)


async def llm_map_characters(env: Environment, size: int) -> Job:
    return mapping(env, count=size // 50_000, characters=50_000)


SIZES = {
    task_characters: 190_000,
    reply_characters: 190_000,
    output_characters: 5_000_000,
    attachment_bytes: 9_000_000,
    working_files: 1_000,
    skill_characters: 90_000,
    resumed_steps: 100,
    data_set_rows: 10_000,
    rules: 199,
    profile_columns: 30,
    profiled_skills: 100,
    profiles_in_one_call: 20,
    saved_variables: 990,
    saved_bytes: 50_000_000,
    llm_map_items: 10_000,
    llm_map_characters: 10_000_000,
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


async def main(kinds: list[str]) -> None:
    for prepare, size in SIZES.items():
        if kinds and prepare.__name__ not in kinds:
            continue
        await measure(prepare, size, False)  # Imports are paid for here.
        for memory, unit in ((False, "ms"), (True, "MB")):
            small, large = [await measure(prepare, size * factor, memory) for factor in (1, 10)]
            print(f"{size:,} {prepare.__name__}: {small:,.1f} {unit}; tenfold {large:,.1f}; ratio {large / small:.1f}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
