import json
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import asked, cli, code

from freeact_reflexion import events as e
from freeact_reflexion.sessions.log import SessionLog
from freeact_reflexion.sessions.records import Checkpointed, Header, Origin, Undoing
from freeact_reflexion.sessions.search import search_turns
from freeact_reflexion.sessions.state import SessionState
from freeact_reflexion.storage.workspace import Workspace


def write(workspace, session, *records):
    workspace.create()
    log = SessionLog(workspace, session)
    for record in records if log.path.exists() else (Header("files", "m", "2025-01-01T12:00:00+00:00"), *records):
        log.write(record, Origin.now("", None))
    return log


def turn(task, answer="Done."):
    return e.TurnStarted(task), Checkpointed(0), e.TurnFinished(e.Response(answer, "unverified"))


def search(workspace, words, limit=20):
    return search_turns(workspace, words, limit, print)


@pytest.fixture
def workspace(here):
    return Workspace.at(here / "workspace")


async def test_a_new_session_finds_last_months_turn_and_its_code(agent):
    work = "def churn(lost, had):\n    return lost / had\nprint(churn(1, 4))"
    first = agent(code("1 / 0"), code(work), "Churn was 0.25.", "It is 9.", "A cat.", reflect=False)
    await first.run("Compute the churn for May.").response()
    await first.accept()
    await first.run("Compute the churn another way.").response()
    await first.undo()
    await first.run("Draw a cat.").response()
    second = agent(code("import json\nprint(json.dumps(search_sessions('churn')))"), "Ok.")
    response = await second.run("Churn, the same as last month.").response()
    found = sorted(json.loads(response.steps[0].result.text), key=lambda past: past["turn"])
    assert "search_sessions(" in asked(second.model)[0]
    assert [(past["turn"], past["undone"]) for past in found] == [(1, False), (2, True)]
    assert found[0] == {
        "session": first.session,
        "turn": 1,
        "date": str(date.today()),
        "task": "Compute the churn for May.",
        "answer": "Churn was 0.25.",
        "verdict": "verified",
        "undone": False,
        "skills": ["churn"],
        "code": work,
    }
    forgetful = await agent(code("search_sessions('churn')"), "No.", memory=False).run("Go.").response()
    assert "memory is off" in forgetful.steps[0].result.text


def test_the_command_marks_undone_turns(workspace):
    write(workspace, "a", *turn("Sum the <b>invoices</b>\x1b[2J"), Undoing(0), e.Restored("undo"))
    shown = cli("sessions", "search", "invoice", "totals").stdout
    assert "a, turn 1 (unverified, undone)" in shown
    assert "\x1b" not in shown


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["turn", "undo", "redo", "bad", "search"]), max_size=12))
def test_the_index_agrees_with_the_session_however_often_it_is_read(tmp_path_factory, script):
    workspace, state, turns = Workspace.at(tmp_path_factory.mktemp("search")), SessionState(), []
    for word in script:
        records = {
            "turn": turn("Monthly report"),
            "undo": (Undoing(0), e.Restored("undo")) if state.turns else (),
            "redo": (e.Restored("redo"),) if state.undone else (),
            "bad": (e.TurnJudged(e.Verdict("failed")),) if state.turns else (),
        }.get(word, ())
        write(workspace, "a", *records)
        turns += [played for played, _ in state.replay(records)]
        if word == "search":
            search(workspace, "report")
    expected = [(not any(past is other for other in state.turns), past.response.status) for past in turns]
    assert [(past.undone, past.verdict) for past in reversed(search(workspace, "monthly report"))] == expected


@pytest.mark.parametrize("words", ["INVOICES", 'invoice" OR NEAR(x*', "Müller", "muller", "4711", "请求书"])
def test_words_are_found_in_tasks_and_answers_however_they_are_typed(workspace, words):
    write(workspace, "a", *turn("Sum the invoice file, 请求书", "Müller owes 4711."), *turn("Draw a cat"))
    assert [past.turn for past in search(workspace, words)] == [1]


def test_of_a_job_that_recurs_the_latest_come_first(workspace):
    for month in range(60):
        write(
            workspace,
            f"s{month:02}",
            *turn("Payroll summary", "Done. " + "Also, lengthy further remarks. " * (month > 57)),
        )
    for words in ("payroll", ""):
        assert [past.session for past in search(workspace, words, 2)] == ["s59", "s58"]


def test_a_deleted_log_leaves_the_index_and_damage_hides_no_other_session(workspace):
    secret, damaged = write(workspace, "a", *turn("Xylophone payroll")), write(workspace, "b", *turn("Old payroll"))
    with damaged.path.open("a") as file:
        file.write('{"type":"TurnFinished","response":7}\n{"type":"TurnStarted","task":"torn payroll')
    write(workspace, "c", *turn("New payroll"))
    assert len(search(workspace, "payroll")) == 3
    secret.path.unlink()
    assert len(search(workspace, "payroll")) == 2
    (index,) = workspace.cache.glob("turns-*.db")
    assert b"ylophon" not in index.read_bytes()
    index.write_bytes(b"not a database" * 100)
    assert len(search(workspace, "payroll")) == 2


def test_an_empty_workspace_has_no_turns_and_is_not_made(workspace):
    assert search(workspace, "anything") == []
    assert not workspace.root.exists()
