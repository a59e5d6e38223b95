"""`llm` and `llm_map`: types, order, failures, the cache, the bill, and stopping."""

import asyncio
import json
import random
import sqlite3
from unittest.mock import Mock

import pytest
from support import asked, code, events_of, of_kind, stored_text
from support.judging import Judging
from support.services import SERVICES, model_of, sign_in_to_the_clouds

from freeact_reflexion import (
    CodeActAgent,
    ContextOverflowError,
    ModelError,
    ModelInfo,
    ScriptedModel,
    TransientModelError,
)
from freeact_reflexion import events as e
from freeact_reflexion.models import reply_cache, throttle
from freeact_reflexion.models.throttle import CONCURRENCY
from freeact_reflexion.sandbox.guest import models as guest


@pytest.fixture
def run(agent):
    """Runs one action with this model behind `llm`, and returns what it printed."""

    async def run(source, model, **options):
        response = await agent(code(source), "Done.", sub_model=model, reflect=False).run("Go.", **options).response()
        return response.steps[0].result.text

    return run


async def test_calls_work_without_a_network_and_are_billed_and_logged(backend, start):
    env, model = await start(network=False), Judging()
    acting = ScriptedModel([code("print(llm('hi'), llm_map('Shout.', ['a', 'b', 'a']))"), "Done."])
    events = await events_of(CodeActAgent(acting, env.executor, sub_model=model).run("Go."))
    response = events[-1].response
    assert response.steps[0].result.text == "HI ['A', 'B', 'A']"
    assert [(x.model, x.purpose) for x in of_kind(events, e.ModelCalled)][1:-1] == [("judging", "llm")] * 3
    assert response.usage.cost == pytest.approx(0.03)
    assert of_kind(events, e.Progress)[-1] == e.Progress("llm_map", 2, 2, "2 of 2")
    assert stored_text(env.workspace_path / "sessions").count('"purpose":"llm"') == 3
    assert "llm_map(prompt, items" in acting.requests[0].system


async def test_the_acting_model_is_the_default_and_false_switches_the_functions_off(agent, env):
    default = agent(code("print(llm('Why?'))"), "Done.", others=["Because."])
    assert (await default.run("Go.").response()).steps[0].result.text == "Because."

    off = agent(code("llm('Why?')"), code("subagent('Do.')"), "Done.", sub_model=False, reflect=False)
    for step in (await off.run("Go.").response()).steps:
        assert "switched off" in step.result.failure.summary
    assert "llm_map" not in off.model.requests[0].system
    assert "only while an agent's turn is running" in (await env.executor.execute("llm('Why?')")).text

    small = agent("Done.", info=ModelInfo("small", small=True))
    await small.run("Go.").response()
    assert "llm_map" not in small.model.requests[0].system


async def test_a_programs_own_tool_named_llm_stays(start):
    def llm(text: str) -> str:
        return "mine"

    assert (await (await start(tools=[llm])).executor.execute("llm('x')")).text == "'mine'"


async def test_replies_are_read_as_models_really_write_them(backend, run):
    cases = [
        ("Topic", "billing", "'billing'"),
        ("Topic", '"billing"', "'billing'"),
        ("Topic", "**Billing.**", "'billing'"),
        ("Topic", '```json\n"U.S."\n```', "'U.S.'"),
        ("Topic", "U.S.", "'U.S.'"),
        ("Topic | None", "billing", "'billing'"),
        ("Topic | None", "null", "None"),
        ("Literal['only']", "only", "'only'"),
        ("Literal[1, 2]", "2", "2"),
        ("int", "42.", "42"),
        ("float", "-0.5", "-0.5"),
        ("bool", "False", "False"),
        ("str", '{"kept": "as text"} and more', '\'{"kept": "as text"} and more\''),
        ("str | None", '"a [1] b"', "'a [1] b'"),
        ("list[int]", "Here they are: [1, 2]", "[1, 2]"),
        ("list[str]", '["```a```", "b: [1]"]', "['```a```', 'b: [1]']"),
        ("Row", '{"n": 2, "extra": 1}', "{'n': 2}"),
        ("dict", '{"a": null}', "{'a': None}"),
        ("Person", '{"name": "Åsa", "born": "1990-01-02"}', "Person(name='Åsa', born=datetime.date(1990, 1, 2))"),
    ]
    source = """
import datetime, pydantic
from typing import Literal, TypedDict
Row = TypedDict("Row", {"n": int})
Topic = Literal["billing", "U.S."]
class Person(pydantic.BaseModel):
    name: str
    born: datetime.date
""" + "\n".join(f"print(repr(llm('{number}', {kind})))" for number, (kind, _, _) in enumerate(cases))
    model = Judging(lambda prompt: cases[int(prompt.split()[0])][1])
    assert (await run(source, model)).splitlines() == [value for _, _, value in cases]
    assert len(model.requests) == len(cases)


async def test_a_reply_that_does_not_fit_is_sent_back_and_then_named(run):
    replies = {"ok": ["1"], "second": ["one", "2"], "never": ["x", "y", "z", "4"], "refused": [ModelError("No."), "5"]}
    model = Judging(lambda item: replies[item].pop(0))
    call = "llm_map('Count.', ['ok', 'never', 'second', 'refused', 'never'], int)"
    printed = await run(f"try:\n    {call}\nexcept Exception as x:\n    print(x.results, [*x.failed], x)", model)
    assert printed.startswith("[1, None, 2, None, None] [1, 3, 4] 3 of 5 items failed.")
    assert "items[1, 4]: The reply 'z' does not fit output_type" in printed
    assert "items[3]: No." in printed
    assert "Invalid JSON" in next(r for r in model.requests if len(r.messages) == 3).messages[2].text

    model.requests.clear()
    assert await run(f"print({call})", model) == "[1, 4, 2, 5, 4]"
    assert sorted(model.items) == ["never", "refused"]


async def test_items_of_every_kind_reach_the_model_whole_and_wrong_arguments_cost_nothing(run):
    source = """
import numpy as np, pandas as pd
frame = pd.DataFrame({"text": ["é", None], "n": [1, 2]}, index=[7, 3])
print(llm_map("Echo.", frame)[0], llm_map("Echo.", frame.n), llm_map("Echo.", (x for x in ["``` a", ""])))
print(len(llm_map("Echo.", np.arange(4000).reshape(2, -1))[1].split(",")), llm_map("Echo.", []))
days = pd.to_datetime(["2026-01-02"]).as_unit("ns")
print(*llm_map("Echo.", frame.groupby("n").first())[:1], *llm_map("Echo.", days.values), end=" ")
print(*llm_map("Echo.", [{days[0]: 1}]))
for wrong in ("'p', frame[['n', 'n']]", "'p', [object()]", "'p', 'abc'", "'p', {'a': 1}",
              "'p', 3", "' ', ['a']", "'p', ['a'], ['x', 'y']", "'p', range(100_001)"):
    try:
        eval(f"llm_map({wrong})")
    except (TypeError, ValueError) as error:
        print(str(error)[:25])
"""
    model = Judging(lambda item: item or "nothing")
    assert (await run(source, model)).splitlines() == [
        """{"text": "é", "n": 1} ['1', '2'] ['``` a', 'nothing']""",
        "2000 []",
        """{"n": 1, "text": "é"} "2026-01-02T00:00:00.000000000" {"2026-01-02 00:00:00": 1}""",
        "Two columns are named 'n'",
        "A model cannot read a obj",
        *["items must be a list, a S"] * 3,
        "prompt must be text that ",
        "output_type must be a typ",
        "llm_map takes at most 100",
    ]
    assert len(model.requests) == 12


async def test_order_is_kept_under_a_rate_limit(run):
    refusals, delays = [], random.Random(0)

    async def reply(item):
        if model.running > 3:
            refusals.append(item)
            return TransientModelError("Too many requests.", retry_after=0.01)
        await asyncio.sleep(delays.random() / 200)
        return item

    model = Judging(reply)
    assert await run("print(llm_map('Echo.', range(300), int) == [*range(300)])", model) == "True"
    assert model.most_at_once == CONCURRENCY
    assert len(refusals) < 75


async def test_a_provider_that_is_down_ends_the_map_early_and_writes_no_lesson(agent):
    model = Judging(lambda item: ModelError("The key was refused."))
    acting = agent(code("llm_map('Echo.', range(400))"), "It failed.", sub_model=model)
    response = await acting.run("Go.").response()
    assert "The key was refused." in response.steps[0].result.text
    assert "Not tried." in response.steps[0].result.text
    assert len(model.requests) <= 2 * CONCURRENCY + 1
    assert not asked(acting.model, "critique")


async def test_the_turns_limit_stops_a_map_and_a_rerun_pays_for_the_rest(agent, run):
    model, source = Judging(), "print(len(llm_map('Echo.', range(200))))"
    response = await agent(code(source), sub_model=model).run("Go.", max_cost=0.5).response()
    assert response.status == "limit"
    assert 50 <= len(model.requests) <= 50 + CONCURRENCY
    assert await run(source, model) == "200"
    assert len(model.requests) == 200

    await run(source, other := Judging(name="other"))
    await run(source.replace("Echo", "Repeat"), model)
    assert (len(other.requests), len(model.requests)) == (200, 400)


async def test_cancelling_stops_the_calls_and_keeps_what_is_finished(agent, run):
    async def reply(item):
        if int(item) >= 20:
            turn.cancel()
            await asyncio.Event().wait()
        return item

    model, source = Judging(reply), "print(len(llm_map('Echo.', range(100))))"
    turn = agent(code(f"kept = 1\n{source}"), sub_model=model).run("Go.")
    assert (await turn.response()).status == "error"
    assert model.running == 0
    assert await run(f"{source}; print(kept)", again := Judging()) == "100\n1"
    assert len(again.requests) == 80


async def test_waiting_does_not_use_up_the_timeout_but_the_code_around_it_does(run):
    async def slowly(item):
        await asyncio.sleep(1.6)
        return item

    printed = await run("print(llm('a'))\nimport time; time.sleep(60)", Judging(slowly), step_timeout=1.5)
    assert printed.startswith("a\n")
    assert "1.5 s" in printed


async def test_a_call_from_a_thread_ends_with_its_action(agent):
    async def never(item):
        (acting.executor.spec.workdir / "called").touch()
        await asyncio.Event().wait()

    begin = "import os, concurrent.futures as c\ncall = c.ThreadPoolExecutor().submit(llm, 'a')"
    script = [code(f"{begin}\nwhile not os.path.exists('called'): pass"), code("call.result()"), "Done."]
    acting = agent(*script, sub_model=(model := Judging(never)))
    response = await acting.run("Go.").response()
    assert "Model calls end with their action" in response.steps[1].result.text
    assert (len(model.requests), model.running) == (1, 0)


async def test_prose_and_silence_are_not_taken_for_answers(run):
    replies = [
        "I cannot say whether it is [] or not.",
        "See note [1], none apply.",
        "```\n[1]\n```\nOr:\n```\n[]\n```",
        "",
    ]
    model = Judging(lambda item: replies[int(item)])
    assert "4 of 4 items failed" in await run("llm_map('List.', range(4), list[int])", model)
    assert "The reply was empty" in await run("llm_map('Say.', [3])", model)
    assert await run("llm_map('Say.', [3])", Judging(lambda item: "now")) == "['now']"


async def test_items_that_always_fail_do_not_keep_the_rest_from_being_tried(run):
    model = Judging(lambda item: item if int(item) >= 60 else ContextOverflowError("Too long."))
    assert "60 of 100 items failed" in await run("llm_map('Echo.', range(100))", model)


async def test_an_item_that_outlasted_its_tries_gets_another_turn(run):
    model = Judging(
        lambda item: TransientModelError("Wait.", 0) if model.items.count("0") in range(1, 7) and item == "0" else item
    )
    assert await run("llm_map('Echo.', range(3), int)", model) == "[0, 1, 2]"


async def test_more_than_a_message_holds_goes_both_ways_and_is_paid_for_once(run):
    model = Judging(lambda item: item * 2)
    source = "items = [f'{n}' + 'ж' * 200_000 for n in range(14)]; llm_map('Twice.', items) == [x * 2 for x in items]"
    assert await run(source, model) == "True"
    assert len(model.requests) == 14


def test_an_item_is_not_measured_again_for_each_part_that_goes_before_it(monkeypatch):
    items = [f"{number:03}" for number in range(200)]
    monkeypatch.setattr(guest, "PIECE_BYTES", 130)
    monkeypatch.setattr(guest, "json", counted := Mock(wraps=json))
    monkeypatch.setattr(guest, "_call", host := Mock(side_effect=lambda name, prompt, part: [(x, "") for x in part]))
    assert guest.llm_map("Echo.", items) == items
    assert host.call_count == 20
    assert counted.dumps.call_count <= len(items) + host.call_count


async def test_small_calls_add_up_to_a_question_and_threads_share_the_limit(agent, run):
    questions, model = [], Judging()

    async def confirm(estimate):
        questions.append(estimate)
        return len(questions) == 1

    model.info = ModelInfo("unpriced")
    printed = await run("for n in range(12): llm_map(f'Part {n}.', range(100))", model, confirm_cost=confirm)
    assert "The user said no" in printed
    assert [question.partition("makes ")[2][:11] for question in questions] == ["500 calls i", "1,000 calls"]
    assert len(model.requests) == 900

    source = "import concurrent.futures as c; [*c.ThreadPoolExecutor(8).map(llm_map, 'abcdefgh', [range(16)] * 8)]"

    async def slowly(item):
        await asyncio.sleep(0.3)
        return item

    await agent(code(source), sub_model=(model := Judging(slowly))).run("Go.", max_cost=0.01).response()
    assert len(model.requests) <= CONCURRENCY


async def test_a_large_map_is_asked_about_first_or_else_announced(agent, run):
    questions, answers, model = [], [False, True], Judging()

    async def confirm(estimate):
        questions.append(estimate)
        return answers.pop(0)

    model.info = ModelInfo("cheap", price=type(model.info.price)(1, 10))
    source = "llm_map('Echo.', range(3)); print(len(llm_map('Echo.', range(603))))"
    assert "The user said no" in await run(source, model, confirm_cost=confirm)
    assert len(model.requests) == 3
    assert "600 calls of cheap (3 more are cached)" in questions[0]
    assert "about $0.34" in questions[0]
    assert await run(source, model, confirm_cost=confirm) == "603"
    assert await run(source, model, confirm_cost=confirm) == "603"
    assert len(questions) == 2

    events = await events_of(agent(code("llm_map('New.', range(500))"), "Done.", sub_model=model).run("Go."))
    assert "500 calls" in of_kind(events, e.Notice)[0].text


async def test_secrets_reach_neither_the_model_nor_the_cache(start):
    env, model = await start(env={"DB_TOKEN": "hunter2-hunter2"}), Judging(lambda item: "hunter2-hunter2")
    acting = ScriptedModel([code("import os; llm_map('Echo.', [os.environ['DB_TOKEN'], 'a private item'])"), "Done."])
    await CodeActAgent(acting, env.executor, sub_model=model).run("Go.").response()
    assert "hunter2" not in str(model.requests)
    stored = (env.workspace_path / "cache" / reply_cache.FILE_NAME).read_bytes()
    assert b"hunter2" not in stored
    assert b"private" not in stored


async def test_old_replies_leave_the_cache_and_a_damaged_cache_only_costs_a_notice(agent, env, run):
    model, path = Judging(), env.workspace_path / "cache" / reply_cache.FILE_NAME
    await run("llm_map('Echo.', ['a'])", model)
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("UPDATE replies SET used = used - ?", [(reply_cache.KEPT_DAYS + 1) * 86_400])
    database.close()
    await run("llm_map('Echo.', ['a'])", model)
    assert len(model.requests) == 2

    path.write_text("not a database" * 100)
    events = await events_of(agent(code("llm_map('Echo.', ['a'])"), "Done.", sub_model=model).run("Go."))
    assert events[-1].response.steps[0].result.text == "['A']"
    assert [notice.text[:22] for notice in of_kind(events, e.Notice)] == ["Replies are not cached"]


async def test_every_service_serves_a_map_over_connections_that_it_keeps(provider, run, here, monkeypatch):
    sign_in_to_the_clouds(provider, here, monkeypatch)
    monkeypatch.setattr(throttle, "CONCURRENCY", 2)
    monkeypatch.setattr(throttle, "_ON_ONE_MACHINE", {})
    provider.keeps_connections, provider.critique = True, "7"
    for number, service in enumerate(SERVICES):
        provider.clients.clear()
        assert await run(f"llm_map('{number}?', range(6), int)", model_of(service, provider)) == str([7] * 6), service
        assert len(provider.clients) <= 2, service
