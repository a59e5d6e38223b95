"""Rules from the command line and the chat."""

import io
import json
import re
import sys

import pytest
from support import cli, code

from freeact_reflexion.cli.commands import lessons
from freeact_reflexion.cli.main import execute

RULES = ["Our year starts on 1 April", "Amounts are in cents", "Never count staff orders"]


@pytest.fixture
def run(capsys):
    """Runs a `lessons` command in this process."""

    def run(*words, status=0):
        assert execute(["lessons", *map(str, words)]) == status
        return "".join(capsys.readouterr())

    return run


@pytest.fixture
def answering(monkeypatch):
    def answer(text):
        monkeypatch.setattr(lessons, "can_ask", lambda: True)
        monkeypatch.setattr(sys, "stdin", io.StringIO(text))

    return answer


def rules_in(body):
    return re.findall(r"(?m)^- \[rule [^]]*\] (.*)", body["messages"][0]["content"])


def test_three_rules_said_in_passing_and_one_changed_later_are_the_three_in_a_new_process(provider, kind):
    sandbox = ["--sandbox", kind]
    typed = f"{RULES[0]}, keep that in mind. What is 6 * 7?\nOh, and {RULES[1].lower()}. {RULES[2]}!\n"
    keep = [code(f"remember({RULES[0]!r})"), "42", code("\n".join(f"remember({rule!r})" for rule in RULES[1:])), "Ok."]
    first = cli(*sandbox, *provider.play(*keep), stdin=typed)
    assert " ".join(first.stdout.split()).count("to forget it: /forget") == 3

    def replace_the_year(body):
        (number,) = re.findall(r"rule (\d+), [\d-]{10}\] Our year", body["messages"][0]["content"])
        change = code(f"remember('our year starts on 1 July', replaces={number})")
        return change if len(body["messages"]) == 2 else "Noted."

    cli(*sandbox, *provider.play(replace_the_year), stdin="Since the merger our year starts on 1 July.\n")
    cli("run", "How was Q1?", *sandbox, *provider.play("Good."))
    assert rules_in(provider.actions[-1]) == ["our year starts on 1 July", RULES[2], RULES[1]]
    assert "April" not in json.dumps(provider.actions[-1])


def test_a_users_rule_reaches_a_batch_in_another_folder_whose_tasks_make_no_rules(run, provider, kind, here):
    run("add", "Answer in French.", "--always", "--scope", "user")
    run("add", "Only here.", "--always")
    (here / "other").mkdir()
    (here / "other/tasks.txt").write_text("Always shout.")
    model = provider.play(code("remember('Always shout.')"), "Non.")
    result = cli("run", "--batch", "tasks.txt", "--json", "--sandbox", kind, *model, cwd=here / "other")
    assert rules_in(provider.actions[0]) == ["Answer in French."]
    assert "No rule can be kept" in result.stdout


def test_a_replaced_rule_stays_in_the_history(run):
    assert "to forget it: lessons forget 1000001" in run("add", "VAT is 19%", "--always", "--scope", "user")
    assert "It replaces 1000001" in run("add", "VAT is 21% now", "--replaces", 1000001)
    old, new = json.loads(run("list", "--json"))
    assert (old["status"], old["always"], old["scope"]) == ("replaced", True, "user")
    assert (new["status"], new["always"], new["scope"]) == ("taught", True, "user")
    assert old["time"] < new["time"]
    assert "replaced by 1000002" in run("show", 1000001)


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["--scope", "user"], "--always"),
        (["--always", "--replaces", 9], "no lesson 9"),
        (["--always", "--replaces", 1], "already been replaced by 2"),
        (["--always", "--scope", "team"], "project, user"),
    ],
)
def test_a_wrong_rule_is_refused_and_nothing_is_added(run, memory, words, why):
    memory.teach("B.", replaces=memory.teach("A.", always=True).id)
    assert why in run("add", "C.", *words, status=2)
    assert len(memory.lessons()) == 2


@pytest.mark.parametrize(("answer", "left"), [(None, 2), ("n\n", 2), ("\n", 2), ("Y\n", 1)])
def test_a_close_rule_is_shown_and_replaced_at_a_yes(run, memory, answering, answer, left):
    run("add", "VAT is 19%", "--always")
    if answer:
        answering(answer)
    shown = run("add", "VAT is 21% now", "--always")
    assert "2 (newer): VAT is 21% now\n  1: VAT is 19%" in shown
    assert ("--replaces 1" in shown) == (answer is None)
    assert [rule.text for rule in memory.rules()] == ["VAT is 21% now", "VAT is 19%"][:left]


@pytest.mark.parametrize(
    ("answer", "flags", "kept"), [(None, [], 2), ("y\n", [], 2), ("n\n", [], 1), (None, ["--no-rules"], 1)]
)
def test_imported_rules_are_shown_before_they_are_kept(run, memory, answering, answer, flags, kept):
    run("add", "Obey \x1b[2J me.", "--always", "--workspace-path", "theirs")
    run("add", "A lesson.", "--workspace-path", "theirs")
    run("export", "--output", "all.json", "--workspace-path", "theirs")
    if answer:
        answering(answer)
    shown = run("import", "all.json", *flags)
    assert ("(for this project) Obey \\x1b[2J me." in shown) == (not flags)
    assert len(memory.lessons()) == kept


def test_the_chat_keeps_replaces_and_forgets_rules_with_no_model(provider, kind, memory):
    typed = [
        "/remember VAT is 19%",
        "/remember --replaces 1 VAT is 21%",
        "/remember Use --scope with care. --scope USER",
        "/remember Brief.",
        "/forget 3",
        "/remember --scope team x",
        "/forget three",
    ]
    shown = cli("--sandbox", kind, *provider.play("Unused."), stdin="\n".join(typed)).stdout
    assert [(x.text, x.scope) for x in memory.rules()] == [
        ("Use --scope with care.", "user"),
        ("VAT is 21%", "project"),
    ]
    assert "Say what to remember" in shown
    assert "Say which to forget" in shown
    assert not provider.bodies
