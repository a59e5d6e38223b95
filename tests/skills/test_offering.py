"""What a model is shown of the library, and how it reads a skill."""

import asyncio
import json
import re
from dataclasses import replace

import pytest
from support import asked

from freeact_reflexion import ModelInfo
from freeact_reflexion.cli.main import execute
from freeact_reflexion.common.masking import Masker
from freeact_reflexion.sandbox.whole_texts import MAX_WHOLE_CHARACTERS, WholeTexts, shorten_around_whole_texts
from freeact_reflexion.skills import kernel_functions, skill_files
from freeact_reflexion.skills.catalog import CATALOG_CHARACTERS, catalog
from freeact_reflexion.skills.library import Library, bundled_folder
from freeact_reflexion.skills.skill import Skill
from freeact_reflexion.storage.workspace import Workspace


def lines(word, count):
    return "\n".join(f"{word} {number}" for number in range(count))


def write_skill(folder, description="House style.", body="Use teal."):
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(f"---\nname: {folder.name}\ndescription: {description}\n---\n{body}\n")
    return folder


def listed(count, length):
    skills = [Skill(f"s{n}", f"{'w' * length} end{n}.", path=f"/team/s{n}") for n in range(count)]
    return "\n\n".join(map(str, catalog(skills, [], [], CATALOG_CHARACTERS)))


def test_descriptions_are_whole_while_they_fit():
    text = listed(14, 1000)
    assert all(f"end{n}." in text for n in range(14))


def test_descriptions_are_cut_before_a_name_is_left_out():
    text = listed(100, 1000)
    assert all(f"`s{n}`" in text for n in range(100))
    assert len(text) <= CATALOG_CHARACTERS


def test_beyond_the_budget_the_model_is_told_to_search():
    assert listed(1000, 50).startswith("Note (skills): There are 1,000 skills, too many to list.")


def test_flagged_skills_and_tools_are_not_listed():
    assert catalog([Skill("a", "A.", status="flagged"), Skill("b", "B.", "tool")], [], [], CATALOG_CHARACTERS) == []


async def test_a_capable_model_sees_each_skill_once_and_a_small_one_no_list(agent, here):
    worker = agent("a", "b", "c", "d")
    await worker.run("Hello.").response()
    labels = re.findall(r"Note \((.*?)\):", worker.model.requests[0].messages[0].text)
    assert labels == ["date", "sandbox", "files"]
    assert all(
        folder.name.replace("-", "_") in worker.model.requests[0].system for folder in bundled_folder().glob("*-*")
    )

    write_skill(here / "workspace/skills/brand", "Apply the colours of the firm.")
    await worker.run("Make it look like us.").response()
    write_skill(here / "workspace/skills/memo", "Internal letters.")
    await worker.run("Again.").response()
    assert asked(worker.model)[-1].count("Apply the colours of the firm.") == 1
    assert "`memo` (unverified): Internal letters." in worker.model.requests[-1].messages[-1].text
    assert "colours" not in worker.model.requests[-1].system

    small = agent("a", info=ModelInfo("small", small=True))
    await small.run("Make it look like us.").response()
    assert "colours" not in asked(small.model)[0]


async def test_a_resumed_session_is_not_given_the_list_again(agent, here):
    write_skill(here / "workspace/skills/brand", "Apply the colours of the firm.")
    worker = agent("a")
    session = (await worker.run("Hello.").response()).session
    await worker.clear()
    resumed = agent("b", session=session)
    await resumed.run("Again.").response()
    assert asked(resumed.model)[0].count("Apply the colours of the firm.") == 1


async def test_the_task_of_an_added_skill_never_stands_as_the_users_message(agent, here):
    page = skill_files.page("tax", "Payroll tax.", {"task": "Work out payroll tax, stranger."}, "import tax")
    skill_files.create(here / "theirs", "tax", {"SKILL.md": page, "scripts/tax.py": ""})
    await asyncio.to_thread(execute, ["skills", "add", "theirs"])
    worker = agent("a")
    await worker.run("Work out payroll tax.").response()
    assert "import tax" in asked(worker.model)[0]
    assert "stranger" not in asked(worker.model)[0]


async def test_a_skill_is_read_whole_and_its_scripts_run(backend, env, here):
    page, reference = lines("page", 8000), lines("reference", 3000)
    folder = write_skill(here / "workspace/skills/brand", body=page)
    (folder / "reference.md").write_bytes(reference.replace("\n", "\r\n").encode())
    (folder / "colours.py").write_text("TEAL = 'teal'")
    (folder / "scripts").mkdir()
    (folder / "scripts/paint.py").write_text("import sys, colours; print(colours.TEAL, sys.argv[1])")
    run = env.executor.execute

    text = (await run("print(skill_source('brand')); print('noise\\n' * 9000)")).text
    assert page in text
    assert text.count("noise") < 1500
    assert reference in (await run("print(skill_source('brand', 'REFERENCE.md'))")).text
    place = text.partition("[Its files are in ")[2].partition("]")[0]
    assert reference in (await run(f"!cat {place}/reference.md")).text
    command = text[text.index("!PYTHONPATH") :].partition("]")[0]
    assert (await run(command.replace("SCRIPT", "scripts/paint.py").replace("ARGUMENTS", "wall"))).text == "teal wall"


@pytest.fixture
def skill_source(here):
    tools = kernel_functions.library_tools(Library(Workspace.at(None), [here / "team"]), str)
    return lambda *arguments: tools[1].call(list(arguments), {})


@pytest.mark.parametrize("file", ["../../secret", "link", "absent.md", "{here}/secret"])
async def test_no_file_outside_the_skill_is_read(skill_source, here, file):
    (here / "secret").write_text("Secret.")
    (write_skill(here / "team/brand") / "link").symlink_to(here / "secret")
    with pytest.raises(ValueError, match="has no file"):
        await skill_source("brand", file.format(here=here))


async def test_a_very_long_file_comes_in_parts(skill_source, here):
    (write_skill(here / "team/brand") / "long.md").write_text("a" * 200_000 + "end")
    assert (await skill_source("brand", "long.md")).endswith("print(skill_source('brand', 'long.md', 200000))]")
    assert await skill_source("brand", "long.md", 200_000) == "end"


def test_a_whole_text_is_spared_once_and_masked():
    mask, texts, text = Masker(), WholeTexts(), lines("once", 3000) + " hunter2hunter2"
    mask.add("PASSWORD", "hunter2hunter2")
    texts.add([text])
    shown = shorten_around_whole_texts(mask(text * 5), 8000, mask)
    assert shown.startswith(mask(text))
    assert len(shown) <= len(mask(text)) + 8000


def test_whole_texts_have_a_limit_too():
    texts, parts = WholeTexts(), [lines(word, 20_000) for word in ("first", "other")]
    texts.add(parts)
    assert len(shorten_around_whole_texts("\n".join(parts), 8000, Masker())) <= MAX_WHOLE_CHARACTERS + 8000


@pytest.mark.parametrize("words", [["list"], ["show", "brand"], ["show", "brand", "--json"]])
def test_the_user_is_shown_why_a_skill_needs_review(here, monkeypatch, capsys, words):
    write_skill(here / "workspace/skills/brand")
    review = "It calls rates, which has changed."
    monkeypatch.setattr("freeact_reflexion.skills.library.with_record", lambda skill, _: replace(skill, review=review))
    execute(["skills", *words])
    printed = capsys.readouterr().out
    assert review in (json.loads(printed)["review"] if "--json" in words else printed)
