import asyncio

import psutil
import pytest
from support import asked, code

from freeact_reflexion import InputError
from freeact_reflexion.sandbox import kernels

STATE = """
import itertools, random, sqlite3, pandas as pd
frame, numbers = pd.DataFrame({'a': [1, 2]}), (n for n in itertools.count())
open('lines', 'w').write('a\\nb\\n'); lines = open('lines', 'rb', buffering=0); lines.readline()
random.seed(1); open('effects', 'a').write('x');
"""


async def play(worker, turns):
    for _ in range(turns):
        response = await worker.run("Go.").response()
    return response


async def test_undo_restores_files_variables_and_conversation_and_can_be_undone(backend, agent, files):
    spoil = "frame['a'] = 0; next(numbers); lines.read(); random.random(); later = 1; open('new', 'w').close()"
    worker = agent(code(STATE), "Set.", code(spoil), "Spoilt.", "Clean.")
    assert (await play(worker, 2)).files_changed == ("new",)
    restored = await worker.undo()
    assert (restored.files, restored.variables, restored.problems) == (("new",), True, ())
    look = "int(frame.a.sum()), next(numbers), lines.read(), round(random.random(), 3), 'later' in globals()"
    assert (await worker.executor.execute(look)).text == r"(3, 0, b'b\n', 0.134, False)"
    assert (files / "effects").read_text() == "x"
    assert not (files / "new").exists()
    await worker.redo()
    assert (await worker.executor.execute("later")).text == "1"
    assert (files / "new").exists()
    await worker.undo()
    await play(worker, 1)
    assert "Set." in asked(worker.model)[-1]
    assert "Spoilt." not in asked(worker.model)[-1]
    with pytest.raises(InputError, match="no undone turn"):
        await worker.redo()


async def test_variables_come_back_after_a_plot(agent):
    worker = agent(code("import matplotlib.pyplot as plt; x = 1; plt.plot([1, 2])"), "a", code("x = 2"), "b")
    await play(worker, 2)
    await worker.undo()
    result = await worker.executor.execute("plt.plot([3, 4]); x")
    assert result.text.startswith("1\n")
    assert len(result.images) == 1


async def test_the_users_own_edits_stay_or_can_be_had_back(agent, files):
    for name in ("shared", "mine"):
        (files / name).write_text("old")
    worker = agent(code("open('shared', 'w').write('agent')"), "Done.")
    await play(worker, 1)
    for name in ("shared", "mine"):
        (files / name).write_text("user")
    restored = await worker.undo()
    assert [(files / name).read_text() for name in ("shared", "mine")] == ["old", "user"]
    assert restored.edited == ("shared",)
    assert (restored.recovered / "shared").read_text() == "user"


@pytest.mark.parametrize(
    "action",
    [
        "import threading, time; threading.Thread(target=time.sleep, args=(60,)).start()",
        "import ipykernel; ipykernel.version_info = (99, 0)",
    ],
)
async def test_where_a_fork_is_unsafe_user_and_model_hear_of_just_the_variables_that_are_gone(agent, action):
    worker = agent(code(f"{action}\nx, rows = 1, (n for n in [1])"), "a", code("x = 2"), "b", code("x"), "c")
    await play(worker, 2)
    restored = await worker.undo()
    assert restored.variables
    assert restored.problems == ("These variables could not be brought back: rows (cannot pickle 'generator' object).",)
    assert (await play(worker, 1)).steps[0].result.text == "1"
    assert restored.problems[0] in asked(worker.model)[-1]


async def test_a_dead_kernel_comes_back_from_its_checkpoint(backend, agent):
    worker = agent(code("x = 1"), "a", code("x = 2; __import__('os')._exit(1)"), code("x"), "b", reflect=False)
    died, after = (await play(worker, 2)).steps
    assert "as they were at the start of this turn" in died.result.text
    assert "not rewound" in died.result.text
    assert after.result.text == "1"


async def test_old_checkpoints_are_dropped_and_undo_says_so(agent):
    worker = agent(*[code("x = 1"), "Done."] * 12)
    await play(worker, 12)
    kept = [(await worker.undo()).variables for _ in range(11)]
    assert kept[:3] == [True] * 3
    assert not kept[-1]


async def test_agents_at_once_get_separate_folders_and_a_shared_one_is_not_reset(agent, env, start):
    assert (await start(on_event=lambda event: None)).workdir != env.workdir
    worker = agent(code("open('a', 'w').close()"), "Done.")
    await play(worker, 1)
    await start(workdir=env.workdir)
    with pytest.raises(InputError, match="Another session"):
        await worker.undo()
    assert (env.workdir / "a").exists()


async def test_two_hundred_cycles_leak_no_process_or_descriptor(native, env):
    executor, host, counts = env.executor, psutil.Process(), []
    # Asked now, since a restored kernel is the checkpoint's child until that has ended.
    supervisor = psutil.Process(int((await executor.execute("import os; x = 0; os.getppid()")).text))
    for cycle in range(200):
        checkpoint = await executor.checkpoint("then")
        await executor.execute("x += 1")
        assert (await executor.restore(checkpoint)).variables
        await executor.release(checkpoint)
        if cycle in (5, 199):
            await asyncio.sleep(1)  # The kernel closes its socket only after it has replied.
            counts.append([process.num_fds() for process in (host, supervisor, *supervisor.children(recursive=True))])
    assert counts[0] == counts[1]
    assert (await executor.execute("x, os.getppid()")).text == f"(0, {supervisor.pid})"


async def test_an_open_file_that_was_replaced_is_reported(agent):
    worker = agent(code("f = open('log', 'w')"), "a", code("f.close(); __import__('os').rename('log', 'old')"), "b")
    await play(worker, 2)
    assert "opened again" in (await worker.undo()).problems[0]


async def test_an_edit_between_two_turns_is_reported_when_it_is_reverted(agent, files):
    worker = agent(code("open('f', 'w').write('one')"), "Done.", code("open('f', 'w').write('two')"), "Done.")
    await play(worker, 1)
    (files / "f").write_text("user")
    await play(worker, 1)
    first, second = await worker.undo(), await worker.undo()
    assert (first.edited, second.edited, (second.recovered / "f").read_text()) == ((), ("f",), "user")


async def test_variables_from_an_older_checkpoint_are_not_said_to_be_this_turns(agent, monkeypatch):
    worker = agent(code("x = 1"), "a", code("x = 2"), "b", code("import os; os._exit(1)"), "c", reflect=False)
    await play(worker, 2)
    monkeypatch.setattr(kernels, "MEMORY_SHARE", 0)
    assert "as they were at an earlier checkpoint" in (await play(worker, 1)).steps[0].result.text


async def test_clear_spares_the_variables_of_another_agent(backend, agent, env):
    one, other = agent(code("mine = 1"), "a"), agent(code("theirs = 2"), "b")
    for worker in (other, one):
        await play(worker, 1)
    await one.clear()
    assert (await env.executor.execute("theirs")).text == "2"
    await other.clear()
    assert "NameError" in (await env.executor.execute("theirs")).text
