import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from skills_ref.validator import validate
from support import asked, cli, events_of, of_kind

from freeact_reflexion import events as e
from freeact_reflexion.skills import skill_files
from freeact_reflexion.skills.skill import BrokenSkillError, read_skill

RATES = '''
"""Convert euros to dollars."""
from datetime import date
def convert(amount: float, day: date, code="007", exact: bool = False):
    return [amount * 2, day.year, code, exact]
'''


@pytest.fixture
def skills(here):
    (here / "workspace/skills").mkdir(parents=True, exist_ok=True)
    return here / "workspace/skills"


async def test_skills_call_skills_and_edits_take_effect_at_the_next_action(backend, env, skills):
    (skills / "inner.py").write_text("def value(): return 1")
    (skills / "outer").mkdir()
    (skills / "outer/__init__.py").write_text("from inner import value\ndef twice(): return 2 * value()")
    assert (await env.executor.execute("from outer import twice; twice()")).text == "2"
    (skills / "inner.py").write_text("def value(): return 4")
    assert (await env.executor.execute("twice()")).text == "8"


async def test_files_are_the_truth_and_a_broken_skill_is_skipped_with_a_warning(agent, skills):
    (skills / "rates.py").write_text(RATES)
    (skills / "broken.py").write_text("def (")
    worker = agent("a", "b")
    events = await events_of(worker.run("Convert 5 euros to dollars."))
    assert "broken.py has a syntax error" in of_kind(events, e.Notice)[0].text
    assert "from rates import convert" in asked(worker.model)[0]
    (skills / "rates.py").unlink()
    await worker.clear()
    await worker.run("Convert 5 euros to dollars.").response()
    assert "rates" not in asked(worker.model)[1]


async def test_code_can_search_a_teams_library_and_read_instructions(backend, start, here):
    (here / "team/house-style").mkdir(parents=True)
    (here / "team/house-style/SKILL.md").write_text(
        "---\nname: house-style\ndescription: Chart colours.\n---\nUse teal."
    )
    run = (await start(skills_dirs=["team"])).executor.execute
    assert "house_style" in (await run("print(search_skills('colours of charts'))")).text
    assert "Use teal." in (await run("print(skill_source('house_style'))")).text


async def test_a_thousand_skills_make_the_first_request_no_larger_than_twenty(agent, skills):
    sizes = []
    for count in (20, 1000):
        for n in range(count):
            (skills / f"tax_{n:04}.py").write_text(f'def tax_{n:04}(path):\n    "Trajectory out payroll tax."')
        worker = agent("Done.")
        await worker.run("Trajectory out the payroll tax.").response()
        sizes.append(worker.model.requests[0].size)
    assert sizes[1] <= sizes[0]
    assert "tax_0" in asked(worker.model)[0]


def test_arguments_follow_the_functions_signature(kind, skills):
    (skills / "rates.py").write_text(RATES)
    result = cli("skills", "run", "rates", "1.5", "2026-01-02", "--code", "042", "--exact", "--json", "--sandbox", kind)
    assert json.loads(result.stdout)["value"] == [3, 2026, "042", True]
    wrong = cli("skills", "run", "rates", "much", "2026-01-02", "--sandbox", kind)
    assert wrong.returncode == 2
    assert "'much'" in wrong.stderr
    assert "Did you mean rates?" in cli("skills", "run", "rate").stderr


def test_an_author_goes_from_new_to_checked_to_removed(kind, skills, here):
    cli("skills", "new", "count_lines")
    assert validate(skills / "count-lines") == []
    assert cli("skills", "check", "count_lines", "--sandbox", kind).returncode == 0
    script = skills / "count-lines/scripts/count_lines.py"
    script.write_text(script.read_text().replace("return len", "return 1 + len"))
    failed = cli("skills", "check", "count_lines", "--sandbox", kind)
    assert failed.returncode == 1
    assert "FAILED" in failed.stdout
    assert cli("skills", "new", "count_lines").returncode == 2
    cli("skills", "remove", "count_lines")
    assert "count_lines" not in [skill["name"] for skill in json.loads(cli("skills", "list", "--json").stdout)]
    assert list(here.glob("workspace/recovered/*/skills/count-lines/SKILL.md"))


@given(st.text(min_size=1, max_size=80).filter(str.strip), st.text(max_size=80))
def test_any_description_and_task_make_a_page_that_loads(tmp_path_factory, description, task):
    page = skill_files.page("some_skill", description, {"task": task, "status": "verified"}, "import some_skill")
    skill = read_skill(skill_files.create(tmp_path_factory.mktemp("skills"), "some_skill", {"SKILL.md": page}))
    assert skill.status == "verified"
    assert skill.description


@given(st.lists(st.sampled_from(["---\n", "description: ", "metadata:", "\n", " a: ", "[", "*x", "&x ", "\0", "é"])))
def test_any_page_loads_or_is_called_broken(tmp_path_factory, pieces):
    folder = tmp_path_factory.mktemp("skill")
    (folder / "SKILL.md").write_text("---\n" + "".join(pieces) + "\n---\n", encoding="utf-8")
    try:
        assert read_skill(folder).description
    except BrokenSkillError as error:
        assert "SKILL.md" in str(error)


def test_another_tools_status_does_not_verify_a_skill(skills):
    (skills / "notes").mkdir()
    page = "---\nname: notes\ndescription: Take notes.\nmetadata:\n  status: verified\n---\nBe brief."
    (skills / "notes/SKILL.md").write_text(page)
    assert read_skill(skills / "notes").status == "unverified"


def test_a_description_may_hold_a_colon_without_quotes(skills):
    (skills / "notes").mkdir()
    (skills / "notes/SKILL.md").write_text("---\ndescription: Use when: taking notes.\nname: notes\n---\nBe brief.")
    assert read_skill(skills / "notes").description == "Use when: taking notes."
