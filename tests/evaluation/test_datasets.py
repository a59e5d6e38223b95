import gzip
import importlib.util
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from support import asked, cli, code, need, shared_data, why_no_docker

from freeact_reflexion import InputError, ScriptedModel
from freeact_reflexion.evaluation import Case, Problem, Setup, evaluate, load_dataset
from freeact_reflexion.evaluation.benchmarks import SCORERS
from freeact_reflexion.programming import HumanEvalDataset, MBPPDataset, PythonTestingEnv
from freeact_reflexion.programming.functions import Function
from freeact_reflexion.programming.languages import language_named

ROW = {"task_id": "t", "prompt": 'def f():\n    """One."""\n', "entry_point": "f", "test": "def check(c): pass"}


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        offset = int(parse_qs(urlsplit(self.path).query).get("offset", [0])[0])
        rows = [{"row": {"question": f"{n}?", "answer": f"So #### {n}"}} for n in range(250)[offset : offset + 100]]
        page = json.dumps({"rows": rows, "num_rows_total": 250}).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(gzip.compress(json.dumps(ROW).encode()) if self.path.endswith(".gz") else page)


@pytest.mark.parametrize(
    ("file", "passed", "wrong"),
    [
        ("logs/humaneval-reflexion.jsonl", 150, 0),
        ("logs/humaneval-plain.jsonl", 134, 0),
        ("logs/mbpp-reflexion.jsonl", 311, 5),
        ("logs/humaneval-rust-hard50-reflexion.jsonl", 34, 0),
        ("humaneval.jsonl", 164, 0),
    ],
)
def test_published_logs_regrade_to_their_true_counts(file, passed, wrong):
    need("rust" in file and why_no_docker("rust"))
    found = json.loads(cli("eval", "validate", shared_data(file), "--json").stdout)
    assert (found["passed"], len(found["wrong"])) == (passed, wrong)


async def test_reference_solutions_pass_when_taken_as_an_agents_replies(kind):
    humaneval, mbpp = shared_data("humaneval.jsonl"), shared_data("mbpp-sanitized.json")
    replies = {row["task_id"]: row["canonical_solution"] for row in map(json.loads, humaneval.open())}
    replies["HumanEval/115"] = "    import math\n" + replies["HumanEval/115"]
    replies |= {str(row["task_id"]): row["code"] for row in json.loads(mbpp.read_text())}
    failed = []
    async with PythonTestingEnv(timeout=30, sandbox=kind) as env:
        for id, signature, docstring, tests in [*HumanEvalDataset(path=humaneval), *MBPPDataset(mbpp)]:
            program = Function(signature, docstring, language_named("python")).program_in(code(replies[id]))
            failed += [id] * (not docstring or not all((await env.step(program, tests))[0]))
    assert failed == []


@pytest.mark.parametrize(
    ("name", "file", "count"),
    [
        ("humaneval-rust", "humaneval-rust.jsonl", 156),
        ("mbpp", "mbpp-sanitized.json", 257),
        ("openai/gsm8k", "gsm8k-test.jsonl", 1319),
        ("math", "math500.jsonl", 500),
        ("simpleqa", "simpleqa.csv", 4326),
        ("hotpotqa", "hotpotqa-100.json", 100),
    ],
)
async def test_public_sets_load_whole_and_their_own_answers_score(name, file, count):
    dataset = load_dataset(name, shared_data(file))
    assert len(dataset.cases) == count
    for case in (case for case in dataset.cases if isinstance(case.truth, str)):
        assert (await dataset.scorer(case, case.truth, None)).correct
        assert not (await dataset.scorer(case, "I do not know", None)).correct


@pytest.mark.parametrize(
    ("scorer", "truth", "right", "wrong"),
    [
        ("number", "1200", "3 of them cost $1,200.00.", "1200, or 12"),
        ("same", "1.5 kg", "**1.5  KG**", "15 kg"),
        ("same", "C++", "c++.", "C#"),
        ("same", "Ko\u0308ln", "Köln", "Koln"),
        ("same", "007", "007", "7"),
        ("same", "9007199254740993", "9,007,199,254,740,993", "9007199254740992"),
        ("number", "0.3", "0.30000000000000004", "0.31"),
        ("number", "3", "pages 2-3", "-3"),
        ("exact", "1000", "$1,000", "about 1000"),
        ("exact", "Paris; 3", "paris, 3.0", "3, Paris"),
        ("exact", "St. Louis", "st louis", "St. Louis, Missouri"),
        ("words", "The Beatles", "beatles.", "The Beatles band"),
        ("latex", r"\frac{1}{2}", r"So $\boxed{0.5}$", "2"),
        ("latex", "2", "x = 2", r"\frac{1}{2}"),
        ("latex", r"\left( 3, \frac{\pi}{2} \right)", r"(3,\dfrac{\pi}{2})", "(3, 2)"),
    ],
)
async def test_scoring_rules(scorer, truth, right, wrong):
    scores = [await SCORERS[scorer](Case(Problem("1", "?"), truth), answer, None) for answer in (right, wrong)]
    assert [score.correct for score in scores] == [True, False]


async def test_a_judge_grades_three_ways():
    setup = Setup(ScriptedModel([], others=["CORRECT", "That is incorrect.", "NOT_ATTEMPTED"]))
    scores = [await SCORERS["judge"](Case(Problem("1", "?"), "a"), "b", setup) for _ in range(3)]
    assert [(s.correct, s.explanation) for s in scores] == [
        (True, "correct"),
        (False, "incorrect"),
        (False, "not_attempted"),
    ]


def test_a_set_is_downloaded_once_and_offline_the_error_names_path(here, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(here))
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        monkeypatch.setenv("FREEACT_DATA_MIRROR", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert load_dataset("gsm8k").cases[249].truth == "249"
        HumanEvalDataset(language="python")
        server.shutdown()
    assert HumanEvalDataset(language="python")[0][:3] == ("t", "def f():", "One.")
    with pytest.raises(InputError, match="path="):
        MBPPDataset()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2", "no column named question"),
        ("question,answer\nWhy?,", "Line 2"),
        ("id;question;answer\n1;a;b\n1;c;d", "id 1"),
    ],
)
def test_a_wrong_file_names_its_fault(here, text, cause):
    (here / "mine.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_dataset("mine.csv")


async def solved(name, row, replies, here, kind):
    (here / "rows.jsonl").write_text(json.dumps(row))
    setup = Setup(ScriptedModel(replies), sandbox=kind)
    summary = await evaluate(load_dataset(name, "rows.jsonl"), setup, "run", arms=["single"])
    assert summary["arms"]["single"]["solved"] == 1
    return asked(setup.model), summary


async def test_hotpotqa_offers_search_and_look_up(here, kind):
    row = {"question": "Where?", "answer": "Oslo", "context": [["Ann Lee", ["Ann sings.", " She lives in Oslo."]]]}
    replies = [code("print(search('Lee'), lookup('lives'))"), "FINAL ANSWER: Oslo"]
    seen = (await solved("hotpotqa", row, replies, here, kind))[0][1]
    assert "['Ann Lee']" in seen
    assert "Ann Lee: She lives in Oslo." in seen


async def test_a_gaia_question_comes_with_its_file(here, kind):
    (here / "a.txt").write_text("seven")
    row = {"task_id": "x", "Question": "What?", "Final answer": "7", "file_name": "a.txt"}
    assert "seven" in (await solved("gaia", row, [code("!cat *"), "**Final answer:** 7"], here, kind))[0][1]


async def test_the_smolagents_protocol_asks_for_the_answer_in_a_second_turn(here, kind):
    row = {"question": "How many?", "true_answer": "12", "source": "GSM8K"}
    first, second = (await solved("smolagents-medium", row, ["A dozen.", "FINAL ANSWER: 12 eggs"], here, kind))[0]
    assert "FINAL ANSWER" not in first
    assert "FINAL ANSWER" in second


async def test_leetcode_is_labelled_as_visible_tests_only(here, kind):
    row = {**ROW, "visible_tests": ["assert f() == 1"]}
    _, summary = await solved("leetcode-hard", row, [code("def f(): return 1")], here, kind)
    assert "visible tests only" in summary["settings"]["caveat"]


async def test_an_alfworld_game_is_reset_for_the_retry_that_wins_it(here, kind):
    need(not importlib.util.find_spec("alfworld") and "the `alfworld` extra is not installed")
    with tarfile.open(shared_data("alfworld-games.tar.gz")) as games:
        game = next(name for name in sorted(games.getnames()) if name.endswith("game.tw-pddl"))
        games.extract(game, here, filter="data")
    play = """
import re
places = [f'{kind} {n}' for kind in ('desk', 'shelf') for n in range(1, 7)]
seen = {place: act(f'go to {place}') for place in places}
for thing, verb in (('alarmclock', 'take {} from {}'), ('desklamp', 'use {}')):
    place = next(place for place in places if thing in seen[place])
    act(f'go to {place}')
    print(act(verb.format(re.search(thing + r' \\d', seen[place])[0], place)))
"""
    model = ScriptedModel([code("[act('look') for _ in range(50)]"), "Stuck.", code(play), "Won."])
    summary = await evaluate(load_dataset("alfworld", here), Setup(model, sandbox=kind), "run", arms=["retry"])
    assert summary["arms"]["retry"]["by_attempt"] == [0, 1, 1]
    assert "Your task is to" in asked(model)[0]


def test_a_completion_is_graded_and_not_the_reference_beside_it(here, kind):
    row = {
        **ROW,
        "test": "def check(f): assert f()",
        "canonical_solution": "    return 1",
        "completion": "    return 0",
    }
    (here / "samples.jsonl").write_text(json.dumps(row))
    said = cli("eval", "validate", "samples.jsonl", "--sandbox", kind).stdout
    assert said.startswith("0 of 1 pass, graded on their completion.\n")
