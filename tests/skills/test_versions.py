"""Whole jobs and their versions, through an agent and a sandbox."""

import json

import pytest
from support import cli, code, events_of, of_kind

from freeact_reflexion import Hooks, InputError
from freeact_reflexion import events as e
from freeact_reflexion.skills.extraction.repairing import save_repair
from freeact_reflexion.skills.library import Library
from freeact_reflexion.skills.replays import read_replays

READ = "import csv\ndef read(path):\n    return list(csv.DictReader(open(path)))\n"
TOTAL = "sum(int(r['amount']) for r in rows if r['status'] not in {})"
TASK = "Revenue in january.csv"
USE = "from revenue import revenue\nprint(revenue({!r}))"


def revenue(skipped=("refunded",), file="january.csv"):
    body = f"def revenue(path):\n    rows = read(path)\n    return {TOTAL.format(skipped)}\n"
    return f"{READ}{body}print(revenue({file!r}))"


@pytest.fixture(autouse=True)
def data(files):
    (files / "january.csv").write_text("status,amount\npaid,100\nvoid,50\nrefunded,30\n")
    (files / "february.csv").write_text("status,amount\npaid,700\nvoid,9\nrefunded,4\n")


@pytest.fixture
def library(env):
    return Library.of(env.executor.spec, env.executor.workspace)


@pytest.fixture
def cases(here):
    return lambda: read_replays(here / "workspace/skills/revenue")


def saved(library):
    return {s.name: (s.version, s.status) for s in library.skills().values() if "session" in s.metadata}


async def test_three_turns_are_one_skill_that_writes_its_workbook_and_replaces_its_fragments(agent, env, library, here):
    book = "import openpyxl\nbook = openpyxl.Workbook()\nbook.active.append([total])\nbook.save('january.xlsx')"
    actions = [f"{READ}rows = read('january.csv')\nprint(len(rows))", f"total = {TOTAL.format(['refunded'])}\n{book}"]
    worker = agent(*(reply for action in (*actions, "print(total)") for reply in (code(action), "Done.")))
    for task in ("Load january.csv", "Write the revenue to a workbook", "Show it"):
        await worker.run(task).response()
    await worker.save_skill("revenue")
    assert saved(library) == {"revenue": (1, "unverified")}
    assert list(here.glob("workspace/recovered/*/skills/read"))
    assert (await env.executor.execute("from revenue import revenue\nrevenue('february.csv')")).text == "709"
    assert (env.workdir / "february.xlsx").exists()


async def test_a_changed_rule_waits_for_good_is_shown_and_is_taken_back_by_bad(agent, library):
    await agent(code(revenue()), "150").run(TASK, check="true").response()
    double = (
        "from revenue import revenue\ndef double(path):\n    return 2 * revenue(path)\nprint(double('january.csv'))"
    )
    await agent(code(double), "300").run("Double it", check="true").response()
    first = library.get("revenue").digest
    worker = agent(code(revenue(("refunded", "void"), "february.csv")), "700", reflect=False)
    await worker.run("Void orders no longer count. Do february.csv").response()
    assert saved(library) == {"revenue": (1, "verified"), "double": (1, "verified")}
    events = await worker.accept()
    assert of_kind(events, e.SkillSaved)[0].changes == ("revenue('january.csv'): was 150, is now 100.",)
    assert saved(library) == {"revenue": (2, "verified"), "double": (2, "unverified")}
    shown = json.loads(cli("skills", "diff", "revenue", "--json").stdout)
    assert [(case["old"], case["new"]) for case in shown["changed"]] == [("150", "100")]
    assert "'void'" in shown["diff"]
    await worker.correct()
    assert saved(library) == {"revenue": (3, "verified"), "double": (3, "verified")}
    assert library.get("revenue").digest == first


async def test_undo_and_redo_move_through_the_versions_that_turns_made(agent, library):
    rules = [("refunded",), ("refunded", "void"), ("void",)]
    worker, digests = agent(*(reply for rule in rules for reply in (code(revenue(rule)), "Done."))), []
    for task in (TASK, f"New rule: no void orders. {TASK}", f"New rule: refunds count. {TASK}"):
        await worker.run(task, check="true").response()
        digests.append(library.get("revenue").digest)
    assert len(set(digests)) == 3
    for move, version in [(worker.undo, 1), (worker.undo, 0), (worker.undo, 0), *((worker.redo, n) for n in range(3))]:
        assert (await move()).problems == ()
        assert (library.get("revenue").digest, library.get("revenue").status) == (digests[version], "verified")
    await worker.undo()
    await worker.correct()
    assert library.get("revenue").digest == digests[0]


async def test_an_undone_use_no_longer_verifies_a_skill(agent, library):
    await agent(code(revenue()), "150").run(TASK).response()
    worker = agent(code(USE.format("february.csv")), "709")
    await worker.run(TASK, check="true").response()
    statuses = [library.get("revenue").status]
    for move in (worker.undo, worker.redo):
        await move()
        statuses.append(library.get("revenue").status)
    assert statuses == ["verified", "unverified", "verified"]


@pytest.mark.parametrize(
    "action",
    [
        USE.format("march.csv"),
        revenue(("TOTAL",), "march.csv"),
        "from revenue import revenue\ndef tax(path):\n    return revenue(path) * 0.19\nprint(tax('march.csv'))",
    ],
    ids=["a call", "code that fits only the new input", "a job that calls it"],
)
async def test_a_check_does_not_make_a_drifted_input_usual(agent, library, files, cases, action):
    await agent(code(revenue()), "150").run(TASK, check="true").response()
    (files / "march.csv").write_text("status,amount\npaid,5\npaid,7\nTOTAL,12\n")
    await agent(code(action), "Done.").run("Revenue in march.csv", check="true").response()
    assert (saved(library), len(cases())) == ({"revenue": (1, "verified")}, 1)


async def test_a_use_adds_a_case_and_straight_code_for_the_same_task_is_a_version(agent, library, cases):
    await agent(code(revenue()), "150").run(TASK).response()
    await agent(code(USE.format("february.csv")), "709").run(TASK, check="true").response()
    assert (saved(library), len(cases())) == ({"revenue": (1, "verified")}, 2)
    straight = f"import csv\nrows = csv.DictReader(open('january.csv'))\nprint({TOTAL.format(['refunded', 'void'])})"
    events = await events_of(agent(code(straight), "100").run(TASK, check="true"))
    assert saved(library) == {"revenue": (2, "verified")}
    assert len(of_kind(events, e.SkillSaved)[0].changes) == 2


async def test_a_repair_has_to_pass_the_stored_cases(agent, library, files, cases):
    await agent(code(revenue()), "150").run(TASK, check="true").response()
    (files / "march.csv").write_text("status,amount\npaid,5\nTOTAL,5\n")
    reasons = []

    class Repair(Hooks):
        async def on_verdict(self, ctx, result):
            arguments = ctx, library, library.get("revenue"), result.steps
            reasons.append(await save_repair(*arguments))

    for skipped in (("TOTAL",), ("refunded", "TOTAL")):
        await agent(code(revenue(skipped, "march.csv")), "5", skills=False, hooks=[Repair()]).run("Fix").response()
    assert "was 150, is now 180" in reasons[0]
    assert (reasons[1], saved(library), len(cases())) == (None, {"revenue": (2, "unverified")}, 2)
    for file, status in [("february.csv", "unverified"), ("march.csv", "verified")]:  # Only March needs the repair.
        await agent(code(USE.format(file)), "Done.").run(TASK, check="true").response()
        assert library.get("revenue").status == status


async def test_a_refusal_names_the_step_and_what_to_do(agent):
    worker = agent(code("!cp january.csv copy.csv"), code("print(len(open('copy.csv').read()))"), "Done.")
    await worker.run("Count it").response()
    with pytest.raises(InputError, match=r"step 2 of turn 1 .*shell command made it.*save again"):
        await worker.save_skill()
