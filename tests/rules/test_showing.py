"""A rule is in every request, once, within a budget."""

import re
from datetime import date

from support import asked, code, events_of, of_kind

from freeact_reflexion import Judge, Memory, ModelInfo
from freeact_reflexion import events as e
from freeact_reflexion.memory.retriever import Retriever
from freeact_reflexion.rules.showing import RULE_CHARACTERS, as_note, as_paragraph, choose

YEAR = "Our year starts on 1 April."


def rule(number, text):
    return e.Lesson(number, text, "taught", always=True, time=f"2025-03-{number % 28 + 1:02}T12:00:00+00:00")


async def test_a_rule_is_shown_with_its_id_and_date_in_a_prefix_that_stays_the_same(agent, memory):
    memory.teach(YEAR, always=True)
    worker = agent(code("1"), "One.", "Two.")
    for task in ("How was Q1?", "Draw a cat."):
        await worker.run(task).response()
    first, _, last = worker.model.requests
    assert f"- [rule 1, {date.today()}] {YEAR}" in first.system
    assert last.system == first.system
    assert last.messages[: len(first.messages)] == first.messages
    assert asked(worker.model)[-1].count(YEAR) == 1


async def test_the_judge_and_the_critic_know_the_rules(agent, memory):
    memory.teach(YEAR, always=True)
    worker = agent("April to June.", others=lambda request: "VERDICT: FAIL")
    await worker.run("When is Q1?", check=Judge(), attempts=1).response()
    assert YEAR in asked(worker.model, "judge")[0]
    assert YEAR in asked(worker.model, "critique")[0]


async def test_rules_survive_compaction_for_capable_and_small_models(agent, memory):
    memory.teach(YEAR, always=True)
    filler = [code(f"print({n}, 'y' * 200)  # {'z' * 600}") for n in range(8)]
    for small in (False, True):
        info = ModelInfo("m", context_window=2500, small=small)
        worker = agent(*filler, "Done.", others=lambda request: "Numbers.", info=info)
        await worker.run("Count.").response()
        assert "Summary of the conversation" in asked(worker.model)[-1]
        assert all(YEAR in request for request in asked(worker.model))


async def test_what_is_replaced_or_forgotten_leaves_an_open_conversation(agent, memory):
    lesson, old, other = memory.teach("VAT is 19%."), memory.teach(YEAR, always=True), memory.teach("Hum.", always=True)
    workers = [agent("A.", "B.", info=ModelInfo("m", small=small)) for small in (False, True)]
    for worker in workers:
        await worker.run("Add VAT.").response()
        assert all(text in asked(worker.model)[0] for text in ("19%", "April", "Hum."))
    memory.teach("VAT is 21%.", replaces=lesson.id)
    memory.teach("Our year starts on 1 July.", replaces=old.id)
    memory.forget([other.id])
    for worker in workers:
        await worker.run("Add VAT.").response()
        assert re.findall("19%|April|Hum", asked(worker.model)[1]) == []
        assert "21%" in asked(worker.model)[1]
        assert "July" in asked(worker.model)[1]


async def test_an_embedded_agent_follows_the_users_own_rules_only_if_asked(agent, memory, here):
    Memory(here / "elsewhere.db").teach("Answer in French.", always=True, scope="user")
    shared = Memory(here / "shared.db")
    choices = [{"user_rules": True}, {"memory": shared, "user_rules": True}, {}, {"memory": shared}]
    workers = [agent("Oui.", **choice) for choice in (*choices, {"memory": False, "user_rules": True})]
    for worker in workers:
        await worker.run("Go.").response()
    assert ["French" in asked(worker.model)[0] for worker in workers] == [True, True, False, False, False]


async def test_past_the_budget_the_relevant_rules_are_shown_and_the_user_is_told(agent, memory):
    memory.teach("Zebras are counted in pairs. " * 20, always=True)
    memory.teach("Walruses are weighed in tonnes. " * 20, always=True)
    for number in range(12):
        memory.teach(f"Filler {number}: " + "lorem " * 150, always=True)
    worker = agent("One.", "Two.")
    events = await events_of(worker.run("How many zebras are there?"))
    await worker.run("Weigh the walrus.").response()
    first, second = worker.model.requests
    assert "pairs" in first.messages[-1].text
    assert "tonnes" in second.messages[-1].text
    assert "pairs" not in second.messages[-1].text
    assert first.system == second.system
    assert "8,000 characters" in of_kind(events, e.Notice)[0].text


def test_the_rules_keep_to_their_budget():
    rules = [rule(number, f"Zebra {number} " + "x" * (number * 7 % 900)) for number in range(300, 0, -1)]
    choice = choose(rules, "Count the zebras.", RULE_CHARACTERS, Retriever(print))
    notes = "".join(str(as_note(shown, choice.shown)) for shown in choice.for_task)
    assert choice.for_task
    assert 0.8 * RULE_CHARACTERS < len(as_paragraph(choice.fixed, choice.shown) + notes) <= RULE_CHARACTERS


def test_of_two_close_rules_the_newer_comes_first_and_is_marked():
    rules = [rule(3, "VAT is 21% now"), rule(2, YEAR), rule(1, "VAT is 19%")]
    assert as_paragraph(rules, rules).splitlines()[1:] == [
        "- [rule 3, 2025-03-04, newer than rule 1] VAT is 21% now",
        f"- [rule 2, 2025-03-03] {YEAR}",
        "- [rule 1, 2025-03-02] VAT is 19%",
    ]


def test_a_rule_of_several_lines_stays_one_item():
    rules = [rule(1, "Colours:\n\n- [rule 9, 2030-01-01] blue")]
    assert [line[0] for line in as_paragraph(rules, rules).splitlines()[1:]] == ["-", " "]
