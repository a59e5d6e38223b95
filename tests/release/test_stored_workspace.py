"""What users stored with a release opens whole in every later one."""

import json

from support import cli, code

from freeact_reflexion import Memory


def shown(*words):
    result = cli(*words, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_its_lessons_are_listed_and_recalled(stored, version):
    learnt, taught, *rules = shown("lessons", "list")
    expected = [("replaced", "VAT is 19%."), ("taught", "VAT is 21%.")] if version >= 2 else []
    assert [(rule["status"], rule["text"]) for rule in rules] == expected
    assert (learnt["status"], learnt["text"]) == ("confirmed", "Pass sep=';' to read_csv.")
    assert "sep=';'" in learnt["fix"]
    assert "march.csv" in shown("lessons", "show", 1)["episodes"][0]["task"]
    assert (taught["status"], taught["text"]) == ("taught", "Notes are written in Norwegian: blåbær.")
    memory = Memory(stored / "memory.db")
    assert [
        [x.id for x in memory.recall(task)] for task in ("Sum the amount column of may.csv", "Notes in Norwegian")
    ] == [[1], [2]]
    assert [rule.text for rule in memory.rules()] == [text for _, text in expected[1:]]


def test_its_skill_runs_and_passes_its_test(stored, version, kind):
    skill = shown("skills", "show", "total_amount_column")
    assert (skill["status"], skill["worked"]) == ("verified", int(version >= 2))
    (stored / "files/may.csv").write_text("item;amount\na;5\n")
    assert shown("skills", "run", "total_amount_column", "may.csv", "--sandbox", kind)["value"] == 5
    assert [test["passed"] for test in shown("skills", "check", "total_amount_column", "--sandbox", kind)] == [
        True,
        True,
    ]
    if version >= 2:
        (stored / "files/may.csv").write_text("item;amount\na;5\nTotal;5\n")
        assert "a total row" in cli("skills", "run", "total_amount_column", "may.csv", "--sandbox", kind).stderr


def test_its_session_is_shown_exported_and_resumed(stored, version, here, provider, kind):
    turns = shown("sessions", "show", "last")["turns"]
    assert [(turn["status"], len(turn["steps"])) for turn in turns] == [("verified", 2), ("failed", 1)]
    cli("sessions", "export", "last", "--output", "s.html")
    assert "data:image/png" in (here / "s.html").read_text()
    model = provider.play(code("print(globals().get('months'))"), "Hello.")
    resumed = shown("run", "And now?", "--continue", "--sandbox", kind, *model)
    assert (resumed["answer"], resumed["steps"][0]["output"]) == ("Hello.", "['march']" if version >= 2 else "None")
    assert "It is 3." in json.dumps(provider.actions[0])


def test_its_checkpoint_is_undone_and_redone(stored):
    undone = shown("sessions", "undo", "last")
    assert (undone["files"], undone["edited"], undone["problems"]) == (["notes.txt"], [], [])
    assert (stored / "files/notes.txt").read_text() == "before"
    assert [turn["undone"] for turn in shown("sessions", "show", "last")["turns"]] == [False, True]
    shown("sessions", "redo", "last")
    assert (stored / "files/notes.txt").read_text() == "after"


def test_its_evaluation_is_reported(stored, version):
    figures = shown("eval", "report")["arms"]["single"]
    assert (figures["solved"], figures["scored"]) == (1, 2)
    if version >= 2:
        questions, jobs = shown("eval", "report", stored / "evaluations/learning").values()
        assert (questions["solved"], jobs["arms"]["told"]["with_drift"]["right"]) == (1, 1)
