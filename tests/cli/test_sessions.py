import json
import subprocess
import sys

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbclient import NotebookClient
from support import PROGRAM, cli, code, stored_text, wait_until

from freeact_reflexion import CodeActAgent, InputError, ScriptedModel
from freeact_reflexion.events import ActionFinished, ExecutionResult, Failure, Step
from freeact_reflexion.sessions.records import decode, encode
from freeact_reflexion.storage import jsonlines


def test_after_a_kill_the_session_goes_on_and_its_files_can_be_undone(playing, provider, files, here):
    flags = playing(code("x = 1; print('first')"), code("open('made', 'w'); __import__('time').sleep(60)"), "Resumed.")
    with subprocess.Popen([*PROGRAM, "run", "The first task.", *flags]) as process:
        wait_until((files / "made").exists)
        assert "open elsewhere" in cli("run", "Too.", "--continue", *flags).stderr
        process.kill()
    (log,) = here.glob("workspace/sessions/*.jsonl")
    with log.open("a") as file:
        file.write('{"type": "Torn')
    shown = cli("--continue", *flags, stdin="Go on.\n").stdout
    assert all(text in shown for text in ("The first task.", "first", "variables and imports are gone", "Resumed."))
    assert all(
        text in json.dumps(provider.actions[-1]) for text in ("first", "cut off", "variables and imports are gone")
    )
    assert [cli("sessions", "undo", log.stem).returncode for _ in range(2)] == [0, 0]
    assert not (files / "made").exists()
    cli("sessions", "redo", "last")
    assert (files / "made").exists()
    assert json.loads(cli("sessions", "list", "--json").stdout)[0]["turn_count"] == 2


def test_after_a_kill_run_has_the_variables_of_the_last_finished_turn(backend, playing, provider, files):
    cut_off = code("rate = 3; open('made', 'w'); __import__('time').sleep(60)")
    flags = playing(code("rate = 2; tax = lambda: 10 * rate"), "Set.", cut_off, code("print('is', tax())"), "Done.")
    with subprocess.Popen([*PROGRAM, *flags], stdin=subprocess.PIPE, text=True) as process:
        process.stdin.write("Set them.\nChange them.\n")
        process.stdin.flush()
        wait_until((files / "made").exists)
        wait_until(lambda: list(files.parent.glob("sessions/*.variables/1.json")))
        process.kill()
    said = "are back, as the last finished turn left them: rate, tax."
    assert said in " ".join(cli("run", "Go on.", "--continue", *flags).stderr.split())
    assert said in json.dumps(provider.actions[-1])
    assert "is 20" in json.dumps(provider.actions[-1])


@pytest.fixture
async def session(agent):
    plot = "import matplotlib.pyplot as plt\nplt.plot([1, 2]); plt.show()"
    replies = [code("x = 20\n1/0"), code("!echo shell\ny = x + 1"), code(plot), "<script>alert(1)</script>"]
    worker = agent(*replies, code("y = 0"), "Undone.", code("from edit_file import *\ny * 2"), "42", reflect=False)
    for task in ("<b>First</b>", "Second"):
        await worker.run(task).response()
    await worker.undo()
    await worker.run("Third").response()
    return worker.session


def test_every_export_is_valid_and_the_programs_run(session, here, monkeypatch):
    for name in ("a.py", "a.ipynb", "a.md", "a.html"):
        assert cli("sessions", "export", session, "--output", name).returncode == 0
    monkeypatch.setenv("MPLBACKEND", "agg")
    assert subprocess.check_output([sys.executable, "a.py"], text=True).split() == ["shell", "42"]
    notebook = nbformat.read("a.ipynb", 4)
    nbformat.validate(notebook)
    assert "image/png" in str(notebook)
    NotebookClient(notebook).execute()
    assert [cell for cell in notebook.cells if cell.cell_type == "code"][-1].outputs[0].data["text/plain"] == "42"
    page = (here / "a.html").read_text()
    assert "<script>" not in page
    assert "<b>" not in page
    assert "data:image/png" in page
    assert "(undone)" in (here / "a.md").read_text()
    assert ".ipynb" in cli("sessions", "export", session, "--output", "a.pdf").stderr


async def test_a_log_from_a_newer_version_is_refused(env):
    (env.workspace_path / "sessions/later.jsonl").write_text('{"format": 99}\n')
    with pytest.raises(InputError, match="newer version"):
        await CodeActAgent(ScriptedModel([]), env.executor, session="later").run("Go.").response()


@given(st.lists(st.text(), min_size=1, max_size=4), st.integers(0, 300))
def test_a_log_cut_anywhere_keeps_its_whole_lines(tmp_path_factory, texts, lost):
    path = tmp_path_factory.mktemp("log") / "log"
    events = [ActionFinished(Step(1, t, ExecutionResult(t, "error", failure=Failure(t, 1, t, (t,))))) for t in texts]
    for record in [{"format": 1}, *map(encode, events)]:
        jsonlines.append(path, record)
    kept = path.read_bytes()[: max(13, path.stat().st_size - lost)]
    path.write_bytes(kept)
    jsonlines.repair(path)
    jsonlines.append(path, encode(events[0]))
    assert list(map(decode, list(jsonlines.read(path, 1))[1:])) == [*events[: kept.count(b"\n") - 1], events[0]]


async def test_the_script_has_what_the_sandbox_gave_and_what_failed_actions_left(agent, here):
    actions = [
        "print(search_skills('nothing of the kind')[:0], end='')",
        "d = {'a': 3}\n!(echo n,m; echo 1,2) > t.csv\nfor key in 'ab':\n    d[key] *= 100",
        "import os; os.makedirs('sub', exist_ok=True); os.chdir('sub')",
        "from load_table import load_table\nprint(d['a'] + load_table('t.csv').m.sum())",
    ]
    worker = agent(*map(code, actions), "Done.", reflect=False)
    assert (await worker.run("Go.").response()).steps[-1].result.text == "302"
    cli("sessions", "export", "last", "--output", "a.py")
    assert subprocess.check_output([sys.executable, "a.py"], text=True).split() == ["302"]


async def test_another_agent_in_the_same_environment_takes_a_session_over(agent):
    first = agent(code("x = 1"), "Set.")
    await first.run("Go.").response()
    second = agent(code("x"), "One.", session=first.session, approve=lambda proposal: True)
    assert (await second.run("Go on.").response()).steps[0].result.text == "1"
    assert await second.tasks() == ["Go.", "Go on."]


def test_good_confirms_a_lesson_after_a_resume(playing):
    flags = playing(code("d = {'K': 1}; print(d['k'])"), code("print(sum(d.values()))"), "1")
    cli("run", "Go.", *flags)
    assert "Lesson 1 is confirmed" in cli("--continue", *flags, stdin="/good\n").stdout.partition("Resumed.")[2]


def test_an_undo_after_a_kill_leaves_private_files_alone(playing, here):
    (project := here / "project").mkdir()
    (project / ".env").write_text("TOKEN=only-here")
    flags = [*playing(code("open('made', 'w'); __import__('time').sleep(60)")), "--workdir", "project"]
    with subprocess.Popen([*PROGRAM, "run", "Go.", *flags, "--expose-private"]) as process:
        wait_until((project / "made").exists)
        process.kill()
    assert cli("sessions", "undo", "last").returncode == 0
    assert [path.name for path in project.iterdir()] == [".env"]
    assert "only-here" not in stored_text(here / "workspace")


def test_an_undo_whose_record_was_pruned_is_refused(playing, here, files):
    cli("run", "Go.", *playing(code("open('made', 'w')"), "Done."))
    next(here.glob("workspace/checkpoints/*/*.jsonl")).unlink()
    result = cli("sessions", "undo", "last")
    assert result.returncode == 2
    assert "pruned" in result.stderr
    assert (files / "made").exists()


def test_a_session_is_found_again_though_its_folder_is_a_masked_value(playing, here):
    (project := here / "Project").mkdir()
    flags = [*playing("One.", "Two."), "--env", f"SECRET_HOME={project}"]
    cli("run", "Go.", "--workdir", project, *flags)
    assert cli("run", "Go on.", "--continue", *flags).stdout == "Two.\n"
