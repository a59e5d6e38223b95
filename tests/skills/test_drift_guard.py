"""The guard around real calls: `skills run`, `skills confirm`, and an agent's turn."""

import hashlib
import io
import json
import os
import pty
import shutil
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest
from support import PROGRAM, asked, cli, code, events_of, of_kind

from freeact_reflexion import InputError
from freeact_reflexion import events as e
from freeact_reflexion.checkpoints.objects import Objects
from freeact_reflexion.skills import skill_files, skill_index
from freeact_reflexion.skills.drift import guarding
from freeact_reflexion.skills.drift.guarding import call_guarded
from freeact_reflexion.skills.drift.recording import record_profile
from freeact_reflexion.skills.drift.store import Entry, ProfileStore, case_key
from freeact_reflexion.skills.library import Library, skill_folders
from freeact_reflexion.skills.replays import Replay, Trial, replays_text
from freeact_reflexion.storage.workspace import Workspace

SALES = "region,amount,status\nN,100,paid\nS,50,paid\nS,30,refunded\n"
WITH_TOTAL = SALES + "TOTAL,180,\n"
NET = """import csv
def net(path):
    with open(path) as file:
        return sum(int(row['amount']) for row in csv.DictReader(file) if row['status'] != 'refunded')
"""


@pytest.fixture
def library(files):
    (files / "march.csv").write_text(SALES)
    (files / "april.csv").write_text(SALES + "W,70,paid\n")
    (files / "may.csv").write_text(WITH_TOTAL)
    workspace = Workspace.at(files.parent)
    return Library(workspace, skill_folders(workspace, []))


def replay_of(library, call, inputs, stored=True):
    objects, contents = Objects(library.workspace.skill_inputs), {}
    objects.names()
    for path in inputs:
        contents[path] = (library.workspace.files / path).read_bytes()
        if stored:
            objects.put(io.BytesIO(contents[path]))
    return Replay(call, "", {path: hashlib.sha256(data).hexdigest() for path, data in contents.items()})


def skill_of(name, source, replays):
    page = skill_files.page(name, "A job.", {"version": "1"}, replays[0].call)
    return {"SKILL.md": page, f"scripts/{name}.py": source, "tests/replays.json": replays_text(replays)}


def add_skill(library, name, source, call, inputs=("march.csv",), stored=True):
    """A skill with a stored case and no profile, as released."""
    replay = replay_of(library, f"from {name} import {name}\n{call}", inputs, stored)
    return skill_files.create(library.saved, name, skill_of(name, source, [replay]))


async def profile(env, library, *names):
    async with env.executor.trial() as sandbox:
        for name in names:
            await record_profile(Trial(sandbox, library.workspace, env.workdir), library, name)


async def run(env, library, name, *words):
    return await call_guarded(env.executor, library, library.get(name), "", words, 60)


def contents(folder):
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*")}


async def test_drift_is_found_when_the_model_does_a_verified_skills_job_in_its_own_code(agent, env, library):
    (env.workdir / "budget.csv").write_text(WITH_TOTAL)
    await agent(code(NET + "print(net('march.csv'))"), "150").run("Net sales of march.csv", check="true").response()

    async def found(file, *more, task="Net sales of {}"):
        worker = agent(code(f"print(len(open({file!r}).read()))"), *more, "Done.")
        events = await events_of(worker.run(task.format(file)))
        return [event.sentences for event in of_kind(events, e.DriftFound)], asked(worker.model)[1]

    sentences, told = await found("may.csv", code("from net import net\nnet('may.csv')"))
    assert sentences == [("In may.csv, there was no total row, and now there is a total row ('TOTAL').",)]
    assert sentences[0][0] in told
    assert [(await found(file))[0] for file in ("april.csv", "budget.csv")] == [[], []]
    assert (await found("may.csv", task="Is {} long?"))[0] == []


async def test_a_saved_skill_is_guarded_in_later_turns(backend, agent, env, library):
    await agent(code(NET + "print(net('march.csv'))"), "150").run("Sum up march.csv").response()
    assert "refunded" not in (library.saved / "net/tests/replays.json").read_text()
    count = "import sys\nopened = []\nsys.addaudithook(lambda event, a: opened.append(a[0]) if event == 'open' else 0)"
    loop = "for _ in range(50):\n    net('may.csv')\nprint(sum(str(path).endswith('may.csv') for path in opened))"
    worker = agent(code("from net import net\nnet('april.csv')"), code(f"{count}\n{loop}"), "330")
    events = await events_of(worker.run("Sum up April and May"))
    (found,) = of_kind(events, e.DriftFound)
    assert found.sentences == ("In may.csv, there was no total row, and now there is a total row ('TOTAL').",)
    _, after_april, after_may = asked(worker.model)
    assert "(drift)" not in after_april
    assert found.sentences[0] in after_may
    assert "does not vouch for this call" in after_may
    assert int(of_kind(events, e.ActionFinished)[-1].step.result.text) < 55


async def test_inputs_are_found_however_the_skill_comes_by_them(env, library, files):
    (files / "in").mkdir()
    (files / "in/a.csv").write_text(SALES)
    (files / "sales.csv").write_text(SALES)
    uses = "import glob, pathlib\nfrom concurrent.futures import ThreadPoolExecutor\nfrom net import net\n"
    skills = {
        "fixed": ("():\n    return net('sales.csv')", [], "sales.csv"),
        "computed": ("(stem):\n    return net(stem + '.csv')", ["sales"], "sales.csv"),
        "folder": ("(path):\n    return [net(p) for p in pathlib.Path(path).iterdir()]", ["in"], "in/a.csv"),
        "pattern": ("(g):\n    return list(ThreadPoolExecutor().map(net, glob.glob(g)))", ["in/*.csv"], "in/a.csv"),
    }
    add_skill(library, "net", NET, "net('march.csv')")
    for name, (source, words, path) in skills.items():  # Their inputs are not stored, as large ones are not.
        add_skill(library, name, f"{uses}def {name}{source}", f"{name}(*{words})", [path], stored=False)
    await profile(env, library, *skills)
    (files / "in/b.csv").write_text(SALES + "W,70,paid\n")
    for name, (_, words, _) in skills.items():
        call = await run(env, library, name, *words)
        assert (call.result.status, call.drift, call.unchecked) == ("ok", [], []), name
    for path in ("in/c.csv", "sales.csv"):
        (files / path).write_text(SALES.replace("refunded", "Refunded"))
    for name, (_, words, _) in skills.items():
        assert "the spelling 'Refunded'" in "".join((await run(env, library, name, *words)).drift), name


async def test_a_frame_and_a_database_are_checked_and_so_is_a_skill_inside_another(env, library, files):
    source = "def framed(df):\n    return int(df[df.status != 'refunded'].amount.sum())"
    add_skill(library, "framed", source, "import pandas as pd\nframed(pd.read_csv('march.csv'))")
    load = "import pandas, sqlite3\npandas.read_csv('{}.csv').to_sql('sales', sqlite3.connect('{}.db'), index=False)"
    await env.executor.execute("\n".join(load.format(month, month) for month in ("march", "may")))
    query = "def queried(path):\n    return sqlite3.connect(path).execute('select sum(amount) from sales').fetchall()"
    add_skill(library, "queried", f"import sqlite3\n{query}", "queried('march.db')", ["march.db"])
    (library.saved / "outer.py").write_text("def outer(path):\n    import queried\n    return queried.queried(path)")
    await profile(env, library, "framed", "queried")
    assert (await run(env, library, "framed", "april.csv")).reply["value"] == 220
    assert "In the table given as df, there was no total" in (await run(env, library, "framed", "may.csv")).drift[0]
    assert "In the table 'sales' of may.db" in (await run(env, library, "outer", "may.db")).drift[0]


async def test_a_stopped_call_leaves_every_file_as_it_was(env, library, files):
    source = f"""{NET}
import os, shutil
def report(month, out='out.txt'):
    print('begun')
    os.makedirs('new/deep', exist_ok=True)
    open('new/deep/log.txt', 'a').write('log')
    shutil.rmtree('old', ignore_errors=True)
    target = open(out, 'w')
    target.write('half')
    if os.path.exists('april.csv'):
        os.rename('april.csv', 'new/april.csv')
    try:
        target.write(str(net(month + '.csv')))
    except BaseException:
        open('skipped.txt', 'w').close()
"""
    add_skill(library, "report", source, "report('march')")
    await profile(env, library, "report")
    (files / "old").mkdir()
    (files / "old/notes.txt").write_text("notes")
    (files / "out.txt").write_text("last month")
    before = contents(files)
    call = await run(env, library, "report", "may")
    assert (call.stopped, call.reply, call.result.text, call.unchecked) == (True, {}, "", [])
    assert contents(files) == before


def test_a_released_skill_is_guarded_once_confirmed_until_the_user_widens_its_profile(library, kind):
    folder = add_skill(library, "net", NET, "net('march.csv')")
    may = ["skills", "run", "net", "may.csv", "--sandbox", kind]
    assert json.loads(cli(*may, "--json").stdout)["drift"] == []
    assert cli("skills", "confirm", "net", "--sandbox", kind).stdout == "net is verified.\n"
    assert not (folder / "tests/profile.json").exists()

    stopped = cli(*may, "--json")
    reply = json.loads(stopped.stdout)
    assert (stopped.returncode, reply["status"], reply["value"], len(reply["drift"])) == (1, "drift", None, 1)
    assert library.get("net").failed == 0

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    accepted = subprocess.run([*PROGRAM, *may, "--accept-drift"], stdin=terminal, stderr=terminal, stdout=-1)
    os.close(keyboard)
    os.close(terminal)
    assert (accepted.returncode, accepted.stdout) == (0, b"330\n")
    assert cli(*may).stdout == "330\n"

    script = folder / "scripts/net.py"
    script.write_text(NET.replace("int(", "float("))
    edited = cli(*may)
    assert (edited.returncode, edited.stdout) == (1, "")
    assert "a total row ('TOTAL')" in edited.stderr
    assert "--accept-drift" in edited.stderr


def test_confirming_works_when_no_sandbox_can_start(library, here):
    add_skill(library, "net", NET, "net('march.csv')")
    done = cli("skills", "confirm", "net", "--sandbox", "docker", env={"DOCKER_HOST": f"unix://{here}/absent.sock"})
    assert (done.returncode, done.stdout) == (0, "net is verified.\n")
    assert "No profile of its inputs was made" in done.stderr


def stand_in(library, replay, name):
    inputs = [{"name": name, "function": "net", "parameter": "path", "profile": {}}]
    return {case_key(replay): Entry(inputs, library.get("net").digest)}


def profiled(library):
    return [inputs[0]["name"] for inputs in ProfileStore(library).of(library.get("net")).inputs]


def test_a_profile_follows_the_cases_that_the_skill_has_now(library):
    march, may, april = (replay_of(library, "net()", [f"{month}.csv"]) for month in ("march", "may", "april"))
    folder, store = skill_files.create(library.saved, "net", skill_of("net", NET, [march])), ProfileStore(library)
    skill_files.add_version(folder, skill_of("net", NET + "CENTS = 100", [march, may]))
    store.add_cases(library.get("net"), stand_in(library, march, "march") | stand_in(library, may, "may"))
    assert profiled(library) == ["march", "may"]
    skill_files.revert(folder, None)
    assert profiled(library) == ["march"]
    skill_files.remove(folder, library.workspace)
    skill_files.create(library.saved, "net", skill_of("net", NET, [april]))
    assert profiled(library) == []


def test_the_library_is_not_listed_again_for_each_skill_that_a_call_reaches(library, monkeypatch):
    march, parts = replay_of(library, "net()", ["march.csv"]), [f"part_{number}" for number in range(12)]
    skill_files.create(library.saved, "net", skill_of("net", f"import {', '.join(parts)}\n{NET}", [march]))
    for name in parts:
        skill_files.create(library.saved, name, skill_of(name, NET, [march]))
        ProfileStore(library).add_cases(library.get(name), stand_in(library, march, name))
    net = library.get("net")
    monkeypatch.setattr(skill_index, "candidates", listing := Mock(wraps=skill_index.candidates))
    assert set(guarding._profiles_for(library, net)) == set(parts)
    assert listing.call_count <= 2 * len(library.folders)


def test_a_shared_profile_travels_with_the_skill(library):
    march = replay_of(library, "net()", ["march.csv"])
    skill_files.create(library.saved, "net", skill_of("net", NET, [march]))
    ProfileStore(library).add_cases(library.get("net"), stand_in(library, march, "march"))
    assert cli("skills", "confirm", "net", "--share-profile").returncode == 0
    shutil.rmtree(library.workspace.skill_profiles)
    assert profiled(library) == ["march"]


@pytest.mark.parametrize(("text", "said"), [("{", "is damaged"), ('{"format": 2}', "newer version")])
def test_a_profile_that_cannot_be_read_is_not_passed_over(library, text, said):
    folder = add_skill(library, "net", NET, "net('march.csv')")
    Path(folder, "tests/profile.json").write_text(text)
    with pytest.raises(InputError, match=said):
        profiled(library)
