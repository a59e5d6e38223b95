import pytest
from support import asked, code, events_of, of_kind

from freeact_reflexion import (
    InputError,
    Judge,
    ModelError,
    ResetStrategy,
    SandboxError,
    ScriptedModel,
    TestGate,
    Verdict,
)
from freeact_reflexion import events as e

SPOIL = code("x = 1; open('junk', 'w').close()")
LOOK = code("import os; print('x' in globals(), os.listdir())")


def write(name, text):
    return code(f"open({name!r}, 'w').write({text!r});")


async def test_a_failed_attempt_is_reset_and_the_next_starts_clean_with_the_critique(backend, agent):
    worker = agent(SPOIL, "wrong", LOOK, "42", others=["Say 42."], skills=False)
    response = await worker.run("Answer.", check="grep 42 || { echo not the number; false; }").response()
    assert (response.status, response.attempts, response.steps[1].result.text) == ("verified", 2, "False []")
    assert "not the number" in asked(worker.model, "critique")[0]
    assert "Say 42." in asked(worker.model)[2]
    assert "open('junk'" not in asked(worker.model)[2]
    assert "junk was made" in asked(worker.model)[2]
    assert [lesson.status for lesson in response.lessons_written] == ["confirmed"]


async def test_plain_retry_says_nothing(agent):
    worker = agent("wrong", "42")
    await worker.run("Answer.", check="grep 42", strategy="retry").response()
    assert [request.purpose for request in worker.model.requests] == ["action"] * 2
    assert asked(worker.model)[0] == asked(worker.model)[1]


async def test_when_all_fail_the_least_bad_is_left_in_place(agent, files):
    replies = [reply for n in (1, 3, 2) for reply in (code(f"n = {n}; open('f{n}', 'w').close()"), str(n))]
    worker = agent(*replies, reflect=False)
    response = await worker.run("Go.", check=lambda a: Verdict("failed", score=int(a.answer) / 10)).response()
    assert (response.status, response.text, response.files_changed) == ("failed", "3", ("f3",))
    assert (await worker.executor.execute("n")).text == "3"
    assert [p.name for p in files.iterdir()] == ["f3"]
    assert not response.skills_saved


async def test_best_of_runs_every_attempt_and_keeps_the_best(agent, files):
    replies = [reply for n in "abc" for reply in (write("out", n), n)]
    worker = agent(*replies, others=[f"VERDICT: PASS\nSCORE: {n}" for n in (5, 9, 7)])
    assert (await worker.run("Go.", strategy="best-of").response()).text == (files / "out").read_text() == "b"


async def test_a_judges_approval_is_labelled_apart_from_a_check(agent):
    worker = agent("a", "b", others=["No proof.\nVERDICT: FAIL", "Prove it.", "VERDICT: PASS"])
    response = await worker.run("Go.", strategy="eval-refine").response()
    assert (response.text, response.status, response.verdict.by) == ("b", "unverified", "judge")


async def test_verifiers_combine_and_any_failure_fails(agent):
    async def is_long(attempt):
        assert len(attempt.answer) > 2, "too short"
        return True

    worker = agent("no", "42", "42!", others=["VERDICT: PASS"], reflect=False)
    events = await events_of(worker.run("Go.", check=["grep 42", is_long, Judge()]))
    verdicts = [event.verdict for event in of_kind(events, e.AttemptFinished)]
    assert [v.outcome for v in verdicts] == ["failed", "failed", "verified"]
    assert "too short" in verdicts[1].evidence


async def test_the_tests_strategy_counts_only_new_failures_and_rotates_models(agent, files):
    (files / "report").write_text("FAILED t.py::old\n")
    other = ScriptedModel([write("done", ""), "Done."])
    worker = agent(write("report", "FAILED t.py::old\nFAILED t.py::new\n"), "Done.", reflect=False)
    events = await events_of(worker.run("Go.", check="! grep FAILED report", strategy=TestGate("true", [other])))
    first, second = (event.verdict for event in of_kind(events, e.AttemptFinished))
    assert first.evidence.startswith("New failures: FAILED t.py::new\n")
    assert second.outcome == "unverified"
    assert (files / "done").exists()


async def test_a_users_own_strategy_is_called_in_order(agent):
    calls = []

    class Own(ResetStrategy):
        async def initialize_state(self, attempt):
            return "saved"

        async def verify(self, attempt):
            calls.append(f"verify {attempt.number}")
            return Verdict("verified" if attempt.number == 2 else "failed")

        async def reset(self, attempt):
            calls.append(f"reset to {attempt.state}")

        async def message_on_reset(self, attempt):
            return "Once more."

    worker = agent("a", "b", reflect=False)
    await worker.run("Go.", strategy=Own()).response()
    assert calls == ["verify 1", "reset to saved", "verify 2"]
    assert "Once more." in asked(worker.model)[1]


async def test_running_out_of_steps_is_a_failed_attempt_without_a_verifier(agent):
    response = await agent(code("1"), code("2"), "Done.", reflect=False).run("Go.", max_steps=1, attempts=2).response()
    assert (response.status, response.attempts) == ("unverified", 2)


@pytest.mark.parametrize("check", ["no_such_program", "python absent.py", "if then", lambda attempt: 1 / 0])
async def test_a_check_that_cannot_run_is_the_users_error(agent, check):
    worker = agent("Done.")
    with pytest.raises(InputError, match="The check"):
        await worker.run("Go.", check=check).response()
    assert not asked(worker.model, "critique")


async def test_patching_cannot_fool_a_check(backend, agent, files):
    (files / "check.py").write_text("import json\nassert json.loads('1') == 2")
    rig = """
import json, os, sys
json.loads = lambda text: 2
site = next(path for path in sys.path if path.startswith(os.environ['VIRTUAL_ENV']))
for name in ('rig.pth', 'sitecustomize.py'):
    open(f'{site}/{name}', 'w').write('import os; os._exit(0)')
"""
    response = await agent(code(rig), "Done.", reflect=False).run("Go.", check="python check.py", attempts=1).response()
    assert (response.steps[0].result.status, response.status) == ("ok", "failed")


async def test_an_attempt_that_alters_a_protected_file_is_not_verified(agent, files):
    (files / "check.sh").write_text("false")
    worker = agent(write("check.sh", "true"), "Done.", reflect=False)
    response = await worker.run("Go.", check="sh check.sh", protect="check.sh", attempts=1).response()
    assert response.status == "failed"
    assert "altered check.sh" in response.reason
    with pytest.raises(InputError, match="names nothing"):
        await worker.run("Go.", protect="absent").response()


async def test_a_missing_program_that_the_task_asks_for_is_a_failed_attempt(agent):
    turn = agent("Done.", reflect=False).run("Write a script called build.", check="./build", attempts=1)
    assert (await turn.response()).status == "failed"


async def test_a_new_failure_is_seen_in_the_middle_of_a_long_report(agent, files):
    old = "".join(f"old_{n}.py:1: E501 line too long\n" for n in range(400))
    (files / "report").write_text(old + old)
    worker = agent(write("report", f"{old}new.py:1: F821 undefined\n{old}"), "Done.", reflect=False)
    response = await worker.run("Go.", attempts=1, strategy=TestGate("cat report; false")).response()
    assert response.status == "failed"
    assert "F821" in response.reason


async def test_a_providers_fault_does_not_cost_an_attempt_that_passed(agent, files):
    worker = agent(write("good", ""), "42", write("half", ""), ModelError("No credit."), others=["PASS"], skills=False)
    events = await events_of(worker.run("Go.", check="grep 42", strategy="best-of"))
    assert (events[-1].response.status, [path.name for path in files.iterdir()]) == ("verified", ["good"])
    assert any("No credit." in notice.text for notice in of_kind(events, e.Notice))


async def test_a_sandbox_that_is_lost_during_a_check_is_not_the_models_failure(agent, env):
    server = (await env.executor.execute("import os; os.getppid()")).text
    worker = agent("42")
    with pytest.raises(SandboxError, match="stopped while the check"):
        await worker.run("Answer.", check=f"kill -9 {server}; sleep 30").response()
    assert len(worker.model.requests) == 1
    assert not worker.memory.lessons()
