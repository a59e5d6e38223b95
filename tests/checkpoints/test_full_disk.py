import math

import pytest
from support import asked, cli, code, events_of
from support.disk import Disk

from freeact_reflexion import CodeActAgent, ScriptedModel, execution_environment
from freeact_reflexion import events as e
from freeact_reflexion.checkpoints import objects
from freeact_reflexion.sandbox import kernels

REWRITE = code("for name in 'abc': open(name, 'w').write('new' * 100)")
ADVICE = "To finish, free some disk space, and then undo again."


@pytest.fixture
def old_files(files):
    for name in "abc":
        (files / name).write_text(f"old {name}" * 100)
    return lambda: {path.name: path.read_text() for path in files.iterdir()}


def notices_before_the_action(events):
    first = next(n for n, event in enumerate(events) if isinstance(event, e.ActionStarted))
    return " ".join(event.text for event in events[:first] if isinstance(event, e.Notice))


@pytest.mark.parametrize("logs_too", [False, True])
async def test_an_action_with_no_checkpoint_is_announced_first(agent, old_files, monkeypatch, logs_too):
    Disk(monkeypatch, logs_too).writes_left = 0
    worker = agent(REWRITE, "Done.")
    told = notices_before_the_action(await events_of(worker.run("Go.")))
    assert "There is no checkpoint of a, b, c" in told
    assert "No space left" in told
    assert "no checkpoint" in asked(worker.model)[1]


async def test_the_warning_comes_before_the_question_of_approval_and_only_once(agent, old_files, monkeypatch):
    monkeypatch.setattr(objects, "MAX_FILE_BYTES", 10)
    worker = agent(code("1"), code("2"), "Done.", approve=lambda proposal: proposal.code == "2")
    notices = [event.text for event in await events_of(worker.run("Go.")) if isinstance(event, e.Notice)]
    assert [text[:31] for text in notices] == ["There is no checkpoint of a, b,", "The action was rejected."]


async def test_variables_with_no_checkpoint_are_announced_first(agent, monkeypatch):
    monkeypatch.setattr(kernels, "MEMORY_SHARE", 0)
    worker = agent(code("x = 0"), "a", code("x = 1"), "b")
    await worker.run("Go.").response()
    assert "no checkpoint of the variables" in notices_before_the_action(await events_of(worker.run("Go.")))


@pytest.mark.parametrize("writes", [0, 3, 5, 7])
async def test_each_file_is_old_or_new_and_the_advice_works(agent, old_files, monkeypatch, writes):
    before, disk = old_files(), Disk(monkeypatch)
    worker = agent(code("open('first', 'w').close()"), "a", REWRITE, "b")
    for _ in range(2):
        await worker.run("Go.").response()
    disk.writes_left = writes
    for _ in range(2):
        assert (await worker.undo()).problems[-1] == ADVICE
        assert all(text in (before.get(name, ""), "new" * 100) for name, text in old_files().items())
    disk.writes_left = math.inf
    assert (await worker.undo()).problems == ()
    assert old_files() == {**before, "first": ""}
    assert (await worker.undo()).files == ("first",)


async def test_another_process_finishes_the_undo(kind, old_files, monkeypatch):
    before = old_files()
    async with execution_environment(sandbox=kind) as env:
        worker = CodeActAgent(ScriptedModel([REWRITE, "Done."]), env.executor)
        await worker.run("Go.").response()
        Disk(monkeypatch, logs_too=False).writes_left = 4
        assert (await worker.undo()).problems[-1] == ADVICE
    assert cli("sessions", "undo", "last").returncode == 0
    assert old_files() == before


async def test_the_log_catches_up_once_there_is_room(agent, monkeypatch):
    disk, worker = Disk(monkeypatch), agent("First answer.", "Second answer.")
    disk.writes_left = 0
    await worker.run("Go.").response()
    disk.writes_left = math.inf
    await worker.run("Go.").response()
    assert "First answer." in cli("sessions", "show", "last").stdout
