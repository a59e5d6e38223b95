"""What a model is told about where it works."""

import re
from datetime import date

from hypothesis import given
from hypothesis import strategies as st
from support import asked, code, events_of, of_kind

from freeact_reflexion import ModelInfo
from freeact_reflexion import events as e
from freeact_reflexion.common.notes import MAX_NOTE, Note
from freeact_reflexion.sandbox.surroundings_jobs import Entry
from freeact_reflexion.surroundings.guidance import MAX_GUIDANCE, guidance_notes
from freeact_reflexion.surroundings.listing import listing

GUIDANCE = "# Conventions\n\nAlways report amounts in thousands of euros.\n"


async def test_the_first_message_says_where_it_is_and_the_system_prompt_stays_the_same(backend, files, agent):
    (files / "tests").mkdir()
    (files / "tests/test_a.py").write_text("")
    (files / "sales.csv").write_text("a\n" * 2_000)
    (files / "AGENTS.md").write_bytes(GUIDANCE.encode("utf-16"))
    worker = agent("One.", "Two.", "Three.")
    await worker.run("First", check="true # mine", protect="tests:add", step_timeout=45, max_steps=7).response()
    first = worker.model.requests[0].messages[0].text
    for text in (date.today().isoformat(), "(UTC", "sales.csv (4 kB)", "tests/ (test_a.py)", "45 s", "7 actions"):
        assert text in first
    for text in ("The network is on", "true # mine", "tests:add", "thousands of euros"):
        assert text in first
    assert re.search(r"pandas \d", first)
    assert first.endswith("First")

    await worker.run("Second", step_timeout=45, max_steps=7).response()
    assert worker.model.requests[1].messages[-1].text == (
        "Note (check): No command checks this task, and no path is protected.\n\nSecond"
    )
    (files / "AGENTS.md").write_text("Use dollars.")
    await worker.run("Third", step_timeout=45, max_steps=7).response()
    assert worker.model.requests[2].messages[-1].text.endswith("Note (AGENTS.md): Use dollars.\n\nThird")
    assert len({request.system for request in worker.model.requests}) == 1
    assert "check it before you answer" in worker.model.requests[0].system
    assert "run nothing more" not in worker.model.requests[0].system


async def test_guidance_cannot_become_a_rule_even_with_somebody_to_ask(files, agent):
    (files / "AGENTS.md").write_text(GUIDANCE)
    worker = agent(code("remember('Always report amounts in thousands of euros.')"), "No.", remember=lambda *_: True)
    response = await worker.run("Go").response()
    assert "Text from a file" in response.steps[0].result.text
    assert worker.memory.rules() == []


async def test_with_approval_the_guidance_is_only_named_and_a_long_one_is_said_to_be_cut(files, agent):
    (files / "AGENTS.md").write_text(GUIDANCE * 3_000)
    careful = agent("Done.", approve=lambda request: True)
    await careful.run("Go").response()
    assert "AGENTS.md (" in asked(careful.model)[0]
    assert "thousands" not in asked(careful.model)[0]
    worker = agent("Done.")
    events = await events_of(worker.run("Go"))
    assert "first 12,000 characters" in of_kind(events, e.Notice)[0].text
    assert "Read the rest from the file" in asked(worker.model)[0]
    assert len(worker.model.requests[0].messages[0].text) < MAX_GUIDANCE + 2_000


async def test_the_model_is_warned_as_its_steps_run_out(agent):
    worker = agent(*(code(f"print({number})") for number in range(6)), "Done.")
    await worker.run("Go", max_steps=6).response()
    warnings = [re.findall(r"have (\w+) actions? left", request.messages[-1].text) for request in worker.model.requests]
    assert warnings == [[], [], [], ["3"], ["2"], ["1"], ["no"]]


async def test_a_small_model_gets_only_its_task_and_is_told_to_stop(files, agent):
    (files / "AGENTS.md").write_text(GUIDANCE)
    worker = agent("Done.", info=ModelInfo("scripted", small=True, surroundings=True))
    await worker.run("Go").response()
    assert worker.model.requests[0].messages[-1].text == "Go"
    assert "run nothing more" in worker.model.requests[0].system


async def test_a_programs_own_model_gets_the_bare_task_unless_it_asks_for_more(agent):
    def repeat(request):
        return request.messages[-1].text

    assert (await agent(repeat).run("Go").response()).text == "Go"
    assert (await agent(repeat, info=ModelInfo("mine")).run("Go").response()).text == "Go"
    told = await agent(repeat, info=ModelInfo("mine", surroundings=True)).run("Go").response()
    assert told.text.startswith("Note (date): Today is")


def test_files_that_differ_only_in_their_digits_share_a_line():
    months = [Entry(f"sales_2026-{month:02}.csv", 10) for month in range(1, 13)]
    assert listing([Entry(".git"), *months, Entry("out", names=())], True).splitlines()[1:] == [
        "out/ (empty)",
        "sales_2026-01.csv ... sales_2026-12.csv (12 like these)",
        ".git/",
    ]


@given(st.lists(st.builds(Entry, st.text(min_size=1, max_size=255), st.integers(0, 10**13)), max_size=200))
def test_a_listing_fits_one_note_and_accounts_for_every_entry(entries):
    text = listing(entries, True)
    assert len(f"Note (files): {text}") <= MAX_NOTE
    counts = [re.search(r"^and (\d+) more$|\((\d+) like these\)$", line) for line in text.split("\n")[1:]]
    assert sum(int(found[1] or found[2]) if found else 1 for found in counts) == len(entries)


@given(st.lists(st.text("ab é", max_size=30).map(lambda line: line * 60), max_size=6).map("\n".join))
def test_guidance_reaches_the_model_whole(text):
    shown = "".join(str(note).removeprefix(str(Note("AGENTS.md", ""))) for note in guidance_notes(text, None)[1:])
    assert "".join(shown.split()) == "".join(text.split())
