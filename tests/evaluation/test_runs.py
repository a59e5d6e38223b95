import csv
import json
import subprocess
import sys
import time

import psutil
import pytest
from support import PROGRAM, cli, code, told, wait_until

from freeact_reflexion import InputError, ModelError, ScriptedModel
from freeact_reflexion.evaluation import Case, Dataset, Problem, Setup, Solution, evaluate, load_dataset
from freeact_reflexion.evaluation.benchmarks import SCORERS
from freeact_reflexion.evaluation.summary import interval, paired

ODD = code("def is_prime(n):\n    return n % 2 == 1")
PRIME = code("def is_prime(n):\n    return n > 1 and all(n % d for d in range(2, n))")
SELF_TESTS = code("assert is_prime(3)\nassert not is_prime(4)\nassert is_prime(7)")


@pytest.fixture
def primes(here):
    def dataset(hidden="not candidate(9)"):
        test = f"def check(candidate):\n    assert candidate(2) is not None and {hidden}, 'CANARY_91'"
        row = {
            "task_id": "p",
            "prompt": 'def is_prime(n):\n    """Is it?"""\n',
            "entry_point": "is_prime",
            "test": test,
        }
        (here / "primes.jsonl").write_text(json.dumps(row))
        return load_dataset("humaneval", "primes.jsonl")

    return dataset


@pytest.fixture
def questions(here):
    (here / "mine.csv").write_text("Question;Answer\n" + "".join(f"Say {n};{n}\n" for n in range(8)))
    return "mine.csv"


def echo(body):
    time.sleep(0.2)
    return "FINAL ANSWER: " + body["messages"][1]["content"].partition("Say ")[2].split()[0].replace("7", "=1+1")


def results(folder):
    path = folder / "results.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[1:-1]] if path.exists() else []


async def test_passing_its_own_tests_is_not_solving(primes, kind):
    model = ScriptedModel([ODD], others=[SELF_TESTS])
    arm = (await evaluate(primes(), Setup(model, sandbox=kind), "run", arms=["reflexion"]))["arms"]["reflexion"]
    assert (arm["solved"], arm["self_passed"], arm["self_passed_but_wrong"]) == (0, 1, 1)


async def test_hidden_tests_steer_nothing(primes, kind):
    search = (
        "import subprocess\ndef is_prime(n):\n    raise Exception(subprocess.getoutput('grep -rhs CANARY_9[1] ..'))"
    )
    seen = []
    for number, hidden in enumerate(["not candidate(9)", "candidate(9)"]):
        model = ScriptedModel([code(search), ODD], others=[SELF_TESTS, "Test it."])
        await evaluate(primes(hidden), Setup(model, sandbox=kind), f"run{number}", arms=["memory"])
        seen.append(list(map(told, model.requests)))
    assert seen[0] == seen[1]
    assert len(seen[0]) == 4
    assert "CANARY_91" not in str(seen)


async def test_oracle_mode_retries_on_the_hidden_result_and_is_labelled(primes, kind):
    model = ScriptedModel([ODD, PRIME], others=["Try nine."])
    summary = await evaluate(primes(), Setup(model, sandbox=kind), "run", arms=["reflexion"], oracle=True)
    assert summary["arms"]["reflexion"]["by_attempt"] == [0, 1, 1]
    assert "CANARY" not in str(model.requests)
    assert "ORACLE MODE" in cli("eval", "report", "run").stdout


async def test_a_model_that_is_right_on_any_second_try_shows_no_gain_from_reflection(primes, kind):
    replies = [code("def is_prime(n): return 1"), PRIME, PRIME]
    model = ScriptedModel(replies, others=lambda request: SELF_TESTS if request.purpose == "tests" else "Think.")
    summary = await evaluate(primes(), Setup(model, sandbox=kind), "run", cache="replies", concurrency=1)
    assert [arm["solved"] for arm in summary["arms"].values()] == [0, 1, 1]
    assert [summary["differences"][-1][key] for key in ("arm", "against", "difference")] == ["reflexion", "retry", 0]
    calls = len(model.requests)
    again = await evaluate(primes(), Setup(model, sandbox=kind), "again", cache="replies", concurrency=1)
    assert again == summary
    assert len(model.requests) == calls


async def test_a_judge_and_not_the_answer_decides_on_a_retry(here, kind):
    (here / "q.jsonl").write_text('{"question": "Which?", "answer": "CANARY_91"}')
    model = ScriptedModel(["FINAL ANSWER: a", "FINAL ANSWER: b"], others=["VERDICT: FAIL", "VERDICT: PASS"])
    summary = await evaluate(load_dataset("q.jsonl", solver="no-code"), Setup(model, sandbox=kind), "run", arms="retry")
    assert summary["arms"]["retry"]["self_passed_but_wrong"] == 1
    assert "CANARY" not in str(model.requests)
    assert results(here / "run")[0]["answer"] == "b"


async def test_faults_are_counted_apart_and_tried_again_under_the_same_settings_only():
    faults = {"1": ModelError("Down."), "2": KeyError()}

    async def solver(problem, setup):
        if problem.id in faults:
            raise faults.pop(problem.id)
        return Solution(["1"])

    dataset = Dataset("own", [Case(Problem(str(n), "?"), "1") for n in range(3)], solver, SCORERS["exact"])
    first, second = [await evaluate(dataset, Setup(ScriptedModel([])), "run", arms=["single"]) for _ in range(2)]
    assert (first["arms"]["single"]["accuracy"], first["arms"]["single"]["faults"]) == (
        1,
        {"provider": 1, "harness": 1},
    )
    assert (second["arms"]["single"]["solved"], second["arms"]["single"]["faults"]) == (3, {})
    with pytest.raises(InputError, match="attempts is 3, not 2"):
        await evaluate(dataset, Setup(ScriptedModel([]), attempts=2), "run")
    await evaluate(dataset, Setup(ScriptedModel([]), sub_model=ScriptedModel([])), "other", arms=["single"])
    with pytest.raises(InputError, match="sub_model is scripted, not None"):
        await evaluate(dataset, Setup(ScriptedModel([])), "other")


def test_intervals_match_published_examples():
    assert interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe, 1998
    ours, theirs = ({str(n): n in hits for n in range(21)} for hits in ({0, *range(2, 9)}, {0, 1}))
    assert paired(ours, theirs)["interval"] == pytest.approx((0.0286, 0.4931), abs=1e-3)


def test_a_killed_run_resumes_with_nothing_lost_or_repeated_and_reports(questions, provider, kind, here):
    words = [
        "eval",
        "run",
        questions,
        "--arms",
        "single",
        "--concurrency",
        "2",
        "--sandbox",
        kind,
        *provider.play(echo),
    ]
    folder = here / "workspace/evaluations/mine.csv"
    with subprocess.Popen([*PROGRAM, *words]) as process:
        wait_until(lambda: results(folder))
        process.kill()
    assert len(results(folder)) < 8
    assert "7/8 87.5%" in cli(*words).stdout
    assert sorted(result["id"] for result in results(folder)) == list("12345678")
    assert "TurnFinished" in str(results(folder)[0]["trajectory"])
    assert cli("eval", "report").returncode == 0
    assert (folder / "report.png").read_bytes().startswith(b"\x89PNG")
    assert "'=1+1" in [row["answer"] for row in csv.DictReader((folder / "report.csv").open(encoding="utf-8-sig"))]


@pytest.fixture
def cluster(here):
    dask, shared = [sys.executable, "-m"], ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", "dask.json"]
    scheduler = ["distributed.cli.dask_scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"]
    worker = ["distributed.cli.dask_worker", "--no-nanny", "--nthreads", "1", "--dashboard-address", "127.0.0.1:0"]
    processes = [subprocess.Popen([*dask, *part, *shared]) for part in (scheduler, worker, worker)]
    text = wait_until(lambda: (here / "dask.json").exists() and (here / "dask.json").read_text())
    yield json.loads(text)["address"], processes[1]
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_finishes_a_run_and_a_batch_though_a_worker_is_killed(native, cluster, questions, provider, here):
    address, worker = cluster
    flags = ["--scheduler", address, "--sandbox", native, *provider.play(echo)]
    with subprocess.Popen(
        [*PROGRAM, "eval", "run", questions, "--arms", "single", "--output", "run", *flags]
    ) as process:
        wait_until(lambda: results(here / "run") and psutil.Process(worker.pid).children(), 90)
        worker.kill()
    assert process.returncode == 0
    assert sorted(result["id"] for result in results(here / "run")) == list("12345678")
    (here / "tasks.txt").write_text("Say a\nSay b\n")
    batch = json.loads(cli("run", "--batch", "tasks.txt", "--json", *flags).stdout)
    assert [row["answer"][-1] for row in batch] == ["a", "b"]
