import socket

import pytest
from skills_ref.validator import validate
from support import asked, cli, code, events_of, of_kind, stored_text

from freeact_reflexion import CodeActAgent, InputError, ScriptedModel
from freeact_reflexion import events as e
from freeact_reflexion.skills.library import Library

TASK = "Total the amounts in march.txt"
DEFINE = """
import math, os
UNIT = 100
unused = 5
def parse(line):
    return int(line) / UNIT
def total(path):
    "Total the cents in a file."
    return math.fsum(map(parse, open(path)))
"""
CALL = "print(total('march.txt'))"
STRAIGHT = "lines = open('march.txt').read().split()\nprint(sum(map(int, lines)))"


@pytest.fixture(autouse=True)
def data(files):
    (files / "march.txt").write_text("150\n250\n")
    (files / "april.txt").write_text("700\n")


@pytest.fixture
def library(env):
    return Library.of(env.executor.spec, env.executor.workspace)


@pytest.fixture
async def saved(agent, library):
    assert (await agent(code(DEFINE), code(CALL), "4").run(TASK).response()).skills_saved == ("total",)
    return library.get("total")


async def test_a_function_is_lifted_with_what_it_needs_and_a_new_session_uses_it(backend, saved, start, here):
    folder = here / "workspace/skills/total"
    source = (folder / "scripts/total.py").read_text()
    assert "UNIT = 100" in source
    assert "def parse" in source
    assert "unused" not in source
    assert validate(folder) == []
    assert (saved.status, saved.task) == ("unverified", TASK)
    env = await start(workdir=here / "workspace/files")
    model = ScriptedModel([code("from total import total\nprint(total('april.txt'))"), "7"])
    response = await CodeActAgent(model, env.executor).run("Total the amounts in april.txt").response()
    assert "(unverified)" in asked(model)[0]
    assert f"from total import total\n{CALL}" in asked(model)[0]
    assert (response.steps[0].result.text, response.skills_used, response.skills_saved) == ("7.0", ("total",), ())


async def test_a_saved_skill_runs_and_is_checked_with_no_model(saved, kind, files):
    assert cli("skills", "run", "total", "april.txt", "--sandbox", kind).stdout == "7.0\n"
    (files / "march.txt").unlink()
    assert "passed  total  replay 1" in cli("skills", "check", "total", "--sandbox", kind).stdout


async def test_straight_code_is_rewritten_after_a_verified_turn(agent, library):
    rewrite = code("def add_up(path):\n    return sum(map(int, open(path)))\nprint(add_up('march.txt'))")
    await agent(code(STRAIGHT), "400", others=[rewrite]).run(TASK, check="grep 400").response()
    assert (library.get("add_up").status, library.get("add_up").signatures) == ("verified", ("add_up(path)",))


@pytest.mark.parametrize(
    "rewrite", ["No idea.", "def f(p):\n    return 400\nprint(f(1))", "def f(p): pass\nprint(f(1))"]
)
async def test_a_rewrite_that_does_not_hold_gives_way_to_wrapping(agent, env, rewrite):
    worker = agent(code(STRAIGHT), "400", others=[code(rewrite)])
    (name,) = (await worker.run(TASK, check="grep 400").response()).skills_saved
    assert (await env.executor.execute(f"from {name} import *\n{name}('april.txt')")).text == "700"


@pytest.mark.parametrize(
    ("actions", "check"),
    [
        ([DEFINE + CALL], "false"),
        ([STRAIGHT], None),
        (["print(6 * 7)"], "true"),
        (["rows = open('march.txt').readlines()", "def count():\n    return len(rows)\nprint(count())"], None),
        (["import time\ndef now():\n    return time.time_ns()\nprint(now())"], None),
        (["def login():\n    password = 'hunter2222'\n    return len(password)\nprint(login())"], None),
        ([f"def size():\n    return len({list(range(900))})\nprint(size())"], None),
    ],
    ids=["failed", "unverified straight code", "trivial", "live state", "unrepeatable", "secret", "bulk data"],
)
async def test_what_is_not_worth_or_fit_to_keep_is_not_saved(agent, here, actions, check):
    await agent(*map(code, actions), "Done.", reflect=False).run(TASK, check=check, attempts=1).response()
    assert not list(here.glob("workspace/skills/[!.]*"))


async def test_a_duplicate_saves_nothing_and_a_clash_never_overwrites(saved, agent, library):
    renamed = (DEFINE + CALL).replace("total", "summed")
    assert not (await agent(code(renamed), "4").run(TASK).response()).skills_saved
    other = code("def total(n):\n    return n + 1\nprint(total(1))")
    assert (await agent(other, "2").run("Add one.").response()).skills_saved == ("total_2",)
    assert library.get("total").digest == saved.digest


async def test_the_replay_repeats_no_effect(backend, start, files, here):
    (here / "out").mkdir()
    env = await start(mounts=["out"])
    for path in ("log", here / "out/log"):
        action = f"def note(path):\n    open(path, 'a').write('x')\n    return {len(str(path))}\nnote('{path}')"
        await CodeActAgent(ScriptedModel([code(action), "Done."]), env.executor).run("Note it.").response()
        assert (files / path).read_text() == "x"


async def test_code_that_needs_the_network_is_saved_only_on_request(native, agent, library):
    with socket.create_server(("127.0.0.1", 0)) as server:
        action = "import socket\ndef ping(port):\n    socket.create_connection(('127.0.0.1', port))\n    return 'up'\n"
        worker = agent(code(f"{action}print(ping({server.getsockname()[1]}))"), "Up.")
        events = await events_of(worker.run("Ping it."))
        assert "ping was not saved" in of_kind(events, e.Notice)[0].text
        await worker.save_skill("is_up")
        server.setblocking(False)
        server.accept()[0].close()
        with pytest.raises(BlockingIOError):
            server.accept()
    assert library.get("is_up").status == "unverified"


async def test_the_users_verdict_confirms_or_flags_it(agent, library, here):
    worker = agent(code(DEFINE + CALL), "4", reflect=False)
    await worker.run(TASK).response()
    await worker.accept()
    assert library.get("total").status == "verified"
    assert "250" not in stored_text(here / "workspace/skills/total/scripts")
    await worker.correct("")
    assert library.get("total").status == "flagged"
    assert not library.search(TASK, 3)


async def test_a_failing_skill_is_flagged_then_repaired_as_a_new_version_that_can_be_reverted(
    saved, agent, library, files
):
    (files / "may.txt").write_text("100\n\n")
    for _ in range(3):
        await agent(code("from total import total\ntotal('may.txt')"), "No.", reflect=False).run(TASK).response()
    assert (library.get("total").status, library.get("total").failed) == ("flagged", 3)
    breaking = code(DEFINE.replace("open(path)", "[next(open(path))]") + "print(total('may.txt'))")
    repair = code(DEFINE.replace("open(path)", "open(path).read().split()") + "print(total('may.txt'))")
    assert (await agent(breaking, "1").run(TASK).response()).skills_saved == ("total_2",)
    assert (await agent(repair, "1").run(TASK).response()).skills_saved == ("total",)
    assert (library.get("total").version, library.get("total").status) == (2, "unverified")
    assert cli("skills", "revert", "total").returncode == 0
    assert library.get("total").digest == saved.digest
    assert len(cli("skills", "history", "total").stdout.splitlines()) == 3


async def test_a_skill_records_the_packages_it_needs(agent, library):
    action = "import pandas as pd\ndef rows(path):\n    return len(pd.read_csv(path))\nprint(rows('march.txt'))"
    await agent(code(action), "1").run(TASK).response()
    assert library.get("rows").metadata["packages"] == "pandas"


async def test_with_skills_off_none_is_offered_or_saved(saved, agent):
    worker = agent(code("def one():\n    return 1\nprint(one())"), "1", skills=False)
    assert not (await worker.run(TASK).response()).skills_saved
    assert "import total" not in asked(worker.model)[0]
    with pytest.raises(InputError, match="switched off"):
        await worker.save_skill()


async def run_saved(agent, env, actions, answer, task=TASK):
    """What the skill that a verified turn saves makes of another file."""
    response = await agent(*map(code, actions), answer).run(task, check="true").response()
    (name,) = response.skills_saved
    return (await env.executor.execute(f"from {name} import *\n{name}('other.txt')")).text


@pytest.mark.parametrize(
    ("middle", "wanted"),
    [
        ("for part in (rows,):\n    part[:] = set(part)", "3"),
        ("same = rows\nsame.extend([0] if len(rows) > 2 else [9999] * 0); same[2:] = []", "2"),
        ("assert len(set(rows)) == len(rows)", "AssertionError"),
    ],
)
async def test_cleaning_and_guards_that_changed_nothing_this_time_are_kept(agent, env, files, middle, wanted):
    (files / "other.txt").write_text("1\n1\n2\n")
    actions = ["rows = list(map(int, open('./march.txt')))", middle, "print(sum(rows))"]
    assert (await run_saved(agent, env, actions, "400")).endswith(wanted)


@pytest.mark.parametrize(
    "actions",
    [
        ["def total(path):\n    return len(open(path).read())\n" + CALL, STRAIGHT],
        [STRAIGHT, "print(len(lines), max(lines))"],
    ],
    ids=["an abandoned draft", "a last look"],
)
async def test_the_skill_is_the_work_that_gave_the_answer(agent, env, files, actions):
    (files / "other.txt").write_text("70\n")
    assert await run_saved(agent, env, actions, "It is 400.") == "70"


async def test_a_number_with_two_roles_is_no_parameter(agent, env, files):
    (files / "other.txt").write_text("2\n")
    action = "print(round(sum(sorted(map(int, open('march.txt')))[-3:]) / 7, 3))"
    assert await run_saved(agent, env, [action], "57.143", "A seventh of the top 3 in march.txt") == "0.286"


async def test_mending_a_source_file_is_no_skill(agent, files):
    (files / "m.py").write_text("x = 1")
    action = code("text = open('m.py').read().replace('1', '2')\nopen('m.py', 'w').write(text)")
    assert not (await agent(action, "Done.").run("Make the tests pass.", check="true").response()).skills_saved


async def test_a_skill_that_takes_a_frame_runs_on_a_file_and_keeps_its_index(agent, kind, files):
    (files / "a.csv").write_text("k;n\nx;1\nx;2\n")
    action = "import pandas as pd\ndef sums(df):\n    return df.groupby('k').sum()\nsums(pd.read_csv('a.csv', sep=';'))"
    await agent(code(action), "Done.").run("Sum by k.").response()
    assert '[{"k": "x", "n": 3}]' in cli("skills", "run", "sums", "a.csv", "--json", "--sandbox", kind).stdout
    failed = cli("skills", "run", "sums", "/elsewhere/a.csv", "--sandbox", kind).stderr
    assert "--mount" in failed
    assert "freeact_guest" not in failed


async def test_a_bundled_skill_is_not_flagged_for_what_it_was_given(agent, library):
    for _ in range(3):
        action = code("from edit_file import edit_file\nedit_file('march.txt', 'absent', 'x')")
        assert (await agent(action, "No.", reflect=False).run("Edit it.").response()).skills_used == ("edit_file",)
    assert library.get("edit_file").status == "verified"


async def test_a_superscript_is_not_taken_for_a_number(agent):
    action = code("text = open('march.txt').read().replace('²', '')\nlines = text.split()\nprint(len(lines))")
    response = await agent(action, "Done.", others=["No."]).run("Count m² in march.txt.", check="true").response()
    assert response.status == "verified"
    assert response.skills_saved
