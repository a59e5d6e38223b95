import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import asked, code, shared_data

from freeact_reflexion import InputError, ScriptedModel
from freeact_reflexion.evaluation import Case, Problem, Setup, evaluate, load_dataset
from freeact_reflexion.evaluation.denotation import denotation

QUESTION = {"id": "q", "question": "which is the largest?", "answers": ["Leeds"]}
TABLE = {"table": "csv/1.csv", "csv": "town,people\nHull,3\nLeeds,8\n", "questions": [QUESTION]}


async def matches(truth, answer):
    return (await denotation(Case(Problem("1", "?"), truth), answer, None)).correct


@pytest.mark.parametrize(
    ("truth", "answer", "is_right"),
    [
        (["Café Müller"], "cafe muller.", True),
        (["Italy (ITA)"], "**Italy**", True),
        (['"Hello"[2]'], "Hello", True),
        (["1990\u20131991"], "1990-1991", True),
        (["1,250"], "1250.0", True),
        (["17 years"], "17", True),
        (["3"], "three", True),
        (["March 5, 1999"], "1999-03-05", True),
        (["Hull", "York"], "York|Hull", True),
        (["Hull", "York", "Leeds"], "Leeds, Hull and York", True),
        (["Paris, Texas"], "Paris, Texas", True),
        (["Hull", "York"], "Hull", False),
        (["Hull"], "Hull|York", False),
        (["Hull"], "It is Hull", False),
        (["Kingston upon Hull"], "Hull", False),
        (["17"], "17 years", False),
        (["17"], "-17", False),
        (["2.5"], "25", False),
        (["Hull"], "", False),
    ],
)
async def test_an_answer_is_right_if_it_denotes_the_same_items(truth, answer, is_right):
    assert await matches(truth, answer) == is_right


@given(st.lists(st.from_regex(r"[A-Za-z]{1,8}( [a-z]{1,8})?|[0-9]{1,5}", fullmatch=True), min_size=1), st.data())
async def test_order_does_not_count_and_a_further_item_does(items, data):
    answer = "|".join(data.draw(st.permutations(items)))
    assert await matches(items, answer)
    assert not await matches(items, f"{answer}|a further item")


async def test_each_of_the_sets_own_answers_is_right():
    cases = load_dataset("wikitablequestions", shared_data("table-questions-dev.jsonl")).cases
    assert len(cases) > 100
    assert [case.truth for case in cases if not await matches(case.truth, "|".join(case.truth))] == []


async def test_the_agent_gets_the_table_as_a_file_and_a_second_call_cuts_its_reply_short(here, kind):
    (here / "t.jsonl").write_text(json.dumps(TABLE))
    read = code("print(open('table.csv').read().split()[-1])")
    model = ScriptedModel([read, "The largest is Leeds, with 8."], others=["Leeds"])
    dataset = load_dataset("wikitablequestions", "t.jsonl")
    summary = await evaluate(dataset, Setup(model, sandbox=kind), "run", arms=["single"])
    assert summary["arms"]["single"]["solved"] == 1
    assert "Leeds,8" in asked(model)[1]
    assert "Hull,3" not in asked(model, "answer")[0]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({**TABLE, "csv": None}, "Line 1 .* its `csv`"),
        ({**TABLE, "questions": [{**QUESTION, "answers": []}]}, "`answers`"),
    ],
)
def test_a_wrong_line_is_named(here, row, cause):
    (here / "t.jsonl").write_text(json.dumps(row))
    with pytest.raises(InputError, match=cause):
        load_dataset("wikitablequestions", "t.jsonl")
