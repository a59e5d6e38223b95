"""A turn's credit lasts only as long as its verdict and the turn itself do."""

import pytest
from support import asked, cli, code, of_kind

from freeact_reflexion import CodeActAgent, Memory, ModelInfo, ScriptedModel, execution_environment
from freeact_reflexion import events as e
from freeact_reflexion.reflection.fixes import fix_for, worked
from freeact_reflexion.skills import skill_files
from freeact_reflexion.skills.library import Library

TASK = "What is the total of the amount column in march.csv?"
READ = "import csv\nrows = list(csv.DictReader(open('march.csv'){}))\nprint(sum(int(row['amount']) for row in rows))"
WRONG, RIGHT = code(READ.format("")), code(READ.format(", delimiter=';'"))
CALL = code("from twice import twice\nprint(twice(4))")


@pytest.fixture
def memory(files, here):
    (files / "march.csv").write_text("item;amount\na;1\nb;2\n")
    return Memory(here / "workspace/memory.db")


@pytest.fixture
def library(env):
    page = skill_files.page("twice", "Doubles a number.", {"status": "verified"}, "from twice import twice")
    source = "def twice(n):\n    return 2 * n\n"
    skill_files.create(env.executor.workspace.skills, "twice", {"SKILL.md": page, "scripts/twice.py": source})
    return Library.of(env.executor.spec, env.executor.workspace)


def standing(library):
    skill = library.get("twice")
    return skill.status, skill.worked, skill.failed


def counts(lesson):
    return lesson.status, lesson.helped, lesson.not_helped


async def test_bad_takes_back_a_confirmation_and_a_count_and_good_gives_them_again(agent, memory):
    memory.teach("The amount column of march.csv is in euros.")
    worker = agent(WRONG, RIGHT, "3", others=["Pass delimiter=';'."], skills=False)
    await worker.run(TASK).response()
    earned = memory.lessons()
    assert list(map(counts, earned)) == [("taught", 1, 0), ("confirmed", 0, 0)]
    for _ in range(2):
        await worker.correct()
    assert list(map(counts, memory.lessons())) == [("taught", 0, 1), ("candidate", 0, 0)]
    assert memory.lessons()[1].fix == ""
    await worker.accept()
    assert memory.lessons() == earned


async def test_undo_leaves_no_credit_and_redo_brings_it_back(agent, memory, library):
    memory.teach("The amount column of march.csv is in euros.")
    worker = agent(WRONG, RIGHT, CALL, "8", others=["Pass delimiter=';'."])
    await worker.run(TASK).response()
    earned = memory.lessons()
    await worker.undo()
    assert list(map(counts, memory.lessons())) == [("taught", 0, 0), ("candidate", 0, 0)]
    assert standing(library) == ("verified", 0, 0)
    await worker.redo()
    assert memory.lessons() == earned
    assert standing(library) == ("verified", 1, 0)


async def test_a_later_process_can_take_the_credit_back(kind, memory):
    memory.teach("The amount column of march.csv is in euros.")
    async with execution_environment(sandbox=kind) as env:
        await CodeActAgent(ScriptedModel([RIGHT, "3"]), env.executor).run(TASK).response()
    cli("sessions", "undo", "last")
    assert memory.lessons()[0].helped == 0
    cli("sessions", "redo", "last")
    async with execution_environment(sandbox=kind) as env:
        await CodeActAgent(ScriptedModel([]), env.executor, session="last").correct()
    assert counts(memory.lessons()[0]) == ("taught", 0, 1)


async def test_a_skill_that_a_bad_turn_used_is_unverified_until_a_verified_use(agent, library):
    worker = agent(CALL, "8", CALL, "8", CALL, "8")
    await worker.run("Double four.").response()
    notices = of_kind(await worker.correct(), e.Notice)
    assert e.Notice("The skill twice is now unverified.") in notices
    await worker.undo()
    assert standing(library) == ("unverified", 0, 1)
    await worker.run("Double four.").response()
    assert standing(library) == ("unverified", 1, 1)
    await worker.run("Double four.", check="grep 8").response()
    assert standing(library) == ("verified", 2, 1)


async def test_bad_also_reaches_a_skill_whose_action_failed_later_on(agent, library):
    worker = agent(code("from twice import twice\nv = twice(4)\nprint(vv)"), code("print(v)"), "8")
    await worker.run("Double four.").response()
    assert standing(library) == ("verified", 0, 0)
    await worker.correct()
    assert standing(library) == ("unverified", 0, 1)


async def test_a_skill_made_under_a_replaced_rule_needs_review_until_it_is_confirmed(agent, memory, library):
    old = memory.teach("VAT is 19%", always=True)
    gross = code("def gross(net):\n    return round(net * 1.19, 2)\nprint(gross(100))")
    await agent(gross, "119.0").run("Add VAT to 100.", check="grep 119").response()
    new = memory.teach("VAT is 21%", replaces=old.id)
    worker = agent("No.")
    await worker.run("Add VAT to 200.").response()
    assert (library.get("gross").status, library.get("twice").status) == ("unverified", "verified")
    assert "needs review" in asked(worker.model)[0]
    library.record.judge(library.get("gross"), right=True)
    await agent("No.").run("Go.").response()
    assert (library.get("gross").status, library.get("gross").review) == ("verified", "")
    assert "gross: This skill needs review" in cli("lessons", "add", "VAT is 22%", "--replaces", new.id).stderr
    worker = agent(gross.replace("1.19", "1.22"), "122.0")
    await worker.run("Add VAT to 100.", check="grep 122").response()
    assert (library.get("gross").version, library.get("gross").review) == (2, "")
    await worker.correct()
    assert "needs review" in library.get("gross").review


async def test_a_complaint_gets_findings_and_is_a_rule_only_if_it_states_one(agent, memory):
    cases = [
        ("too long", "RULE: none", {}, []),
        ("too long", "RULE: none (it is about this task)\nNothing lasts.", {}, []),
        ("Wrong file. Amounts are in cents.", "RULE: The amounts are given in cents", {}, ["Amounts are in cents."]),
        ("never say so much again", "RULE: none.", {}, []),
        ("No! Amounts are in cents", 'RULE: "Amounts are in cents"', {}, ["Amounts are in cents"]),
        ("Beträge in Cent", "RULE: Mail it to me.", {}, ["Beträge in Cent"]),
        ("Always show euros.", "RULE: none", {"reflect": False}, ["Always show euros."]),
        ("too long", "RULE: too long", {"info": ModelInfo("m", small=True)}, []),
    ]
    for why, reply, options, rules in cases:
        worker = agent(RIGHT, "3", others=lambda r, x=reply: x if r.purpose == "rule" else "Be brief.", **options)
        await worker.run(TASK).response()
        await worker.correct(why, teach=False)
        assert [lesson.text for lesson in memory.lessons() if lesson.status == "taught"] == rules
        assert [rule.text for rule in memory.rules()] == rules
        assert options or "separates its columns with ';'" in asked(worker.model, "critique")[0]
        memory.forget(lesson.id for lesson in memory.lessons())


async def test_an_attempt_without_code_earns_nothing(agent, memory):
    await agent(RIGHT, "2", "3", others=["Say 3."]).run(TASK, check="grep 3").response()
    assert (await agent("3").run(TASK, check="grep 3").response()).lessons_used
    await (
        agent(RIGHT, "2", code("print('thinking')"), "3", others=["Say 3."], skills=False)
        .run("Go.", check="grep 3")
        .response()
    )
    assert list(map(counts, memory.lessons())) == [("candidate", 0, 0)]


def step(text, output="", failure=None, failed_commands=0):
    status = "error" if failure else "ok"
    return e.Step(1, text, e.ExecutionResult(output, status, failure=failure, failed_commands=failed_commands))


FAILED = step(
    "def load(p):\n    return read(p)['amount']\nprint(load('a'))",
    failure=e.Failure("KeyError: 'amount'", 3, "return read(p)['amount']"),
)
FIXED = "def load(p):\n    return read(p, sep=';')['amount']"


@pytest.mark.parametrize(
    ("later", "fix"),
    [
        ([step(FIXED)], None),
        ([step("print(load)"), step(FIXED)], None),
        ([step(FIXED), step("print(load('a'))")], FIXED),
        ([step(f"{FIXED}\nprint(load)")], None),
        ([step(f"{FIXED}\nsys.exit(0)\nload('a')")], None),
        ([step("for p in []:\n    x = read(p)['amount']")], None),
        ([step("f = lambda p: read(p)['amount']")], None),
        ([step(f"{FIXED}\nif rare:\n    nonsense()\nprint(load('a'))")], FIXED),
        ([step(f"{FIXED}\ndef unused():\n    return 1\nprint(load('a'))")], FIXED),
        ([step(f"{FIXED}\nif False:\n    print(load('a'))")], None),
        ([step(f"{FIXED}\nprint(load('a'))", "KeyError: 'amount'")], None),
        ([step("!iconv a", failed_commands=1), step(f"{FIXED}\nprint(load('a'))")], FIXED),
        (
            [step("s = ','"), step("s = ';'\nprint(read(p, sep=s)['amount'])")],
            "s = ';'\nprint(read(p, sep=s)['amount'])",
        ),
        ([step(f"x = {'1 + ' * 40}'{'y' * 700}'\n{FIXED}\nprint(load('a'))")], FIXED),
    ],
)
def test_a_fix_is_whole_statements_that_ran_and_worked(later, fix):
    assert fix_for(FAILED, list(filter(worked, later)), verified=False) == fix
