import json
import sqlite3

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from freeact_reflexion import InputError, Memory
from freeact_reflexion.memory import store
from freeact_reflexion.memory.protocol import Credit, Episode
from freeact_reflexion.memory.schema import MIGRATIONS
from freeact_reflexion.memory.sharing import export_lessons, import_records, read_export
from freeact_reflexion.memory.words import are_close


@pytest.fixture
def memory(here):
    return Memory(here / "memory.db")


def share(source, target):
    path = source.database.path.with_suffix(".json")
    path.write_text(export_lessons(source), encoding="utf-8")
    return import_records(target, read_export(path))


def history(memory):
    texts = {record.lesson.id: record.lesson.text for record in memory.records()}
    return [(r.lesson.text, r.lesson.status, r.lesson.time, texts.get(r.replaced_by)) for r in memory.records()]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from("ABCD"), st.none() | st.integers(0, 3)), max_size=8))
def test_any_run_of_changes_leaves_the_current_rules_and_survives_sharing(tmp_path_factory, changes):
    folder = tmp_path_factory.mktemp("rules")
    ours, theirs, expected = Memory(folder / "a.db"), Memory(folder / "b.db"), set()
    for text, which in changes:
        old = ours.rules()[which % len(expected)] if expected and which is not None else None
        ours.teach(text, always=True, replaces=old and old.id)
        expected = (expected - {old and old.text}) | {text}
        share(ours, theirs)
    assert sorted(rule.text for rule in ours.rules()) == sorted(expected)
    assert history(theirs) == history(ours)
    assert share(ours, theirs) == share(theirs, ours) == 0


def test_an_old_export_does_not_bring_back_what_was_replaced(memory, here):
    old = memory.teach("VAT is 19%")
    (here / "old.json").write_text(json.dumps({"format": 1, "lessons": [{"text": "VAT is 19%"}]}))
    new = memory.teach("VAT is 21% now", replaces=old.id)
    assert import_records(memory, read_export(here / "old.json")) == 0
    assert memory.recall("Add VAT") == [new]


def test_a_rule_that_is_stated_again_is_the_newest(memory):
    for text in ("VAT is 19%", "VAT is 21%", "VAT is 19%"):
        memory.teach(text, always=True)
    assert [rule.text for rule in memory.rules()] == ["VAT is 19%", "VAT is 21%"]


def test_an_imported_plain_lesson_ends_no_rule(memory, here):
    rule, theirs = memory.teach("VAT is 19%", always=True), Memory(here / "theirs.db")
    theirs.teach("VAT is 21%", replaces=theirs.teach("VAT is 19%").id)
    share(theirs, memory)
    assert memory.rules() == [rule]


def test_an_export_is_of_version_1_until_it_holds_a_rule(memory):
    memory.teach("A lesson.")
    assert json.loads(export_lessons(memory))["format"] == 1
    memory.teach("a lesson", always=True)
    assert json.loads(export_lessons(memory))["format"] == 2
    assert [(rule.id, rule.text) for rule in memory.rules()] == [(1, "a lesson")]
    assert not memory.recall("a lesson")


@pytest.mark.parametrize(
    ("fields", "why"),
    [({"time": "yesterday"}, "2025-04-01"), ({"scope": "team"}, "scope"), ({"status": "candidate"}, "cannot be")],
)
def test_a_wrong_rule_in_an_export_is_named(here, fields, why):
    (here / "a.json").write_text(json.dumps({"format": 2, "lessons": [{"text": "A.", "always": True, **fields}]}))
    with pytest.raises(InputError, match=why):
        read_export(here / "a.json")


def test_the_critique_of_a_correction_goes_when_that_correction_is_replaced(memory):
    correction = Episode("Add VAT.", "session", 1)
    memory.note("Multiply by 1.19 for VAT.", correction)
    other = memory.note("The VAT file has semicolons.", Episode("Add VAT.", "session", 1))
    memory.teach("VAT is 21%", replaces=memory.teach("VAT is 19%", correction, always=True).id)
    assert memory.recall("Add VAT.") == [other]


def test_there_is_a_limit_to_the_rules(memory, monkeypatch):
    monkeypatch.setattr(store, "MAX_RULES", 1)
    first = memory.teach("A.", always=True)
    with pytest.raises(InputError, match="can have 1 rules"):
        memory.teach("B.", always=True)
    assert memory.lessons() == [first]


@pytest.mark.parametrize("mode", ["rw", "ro"])
def test_a_version_1_memory_is_read_even_where_it_cannot_be_migrated(here, monkeypatch, mode):
    connect = sqlite3.connect
    with connect(here / "old.db") as db:
        db.executescript(";".join([*MIGRATIONS[0], "PRAGMA user_version = 1"]))
        db.execute("INSERT INTO lessons VALUES (7, 'VAT is 19%', 'taught', '', '', 2, 0, '', 'f')")
        db.execute("""INSERT INTO lesson_index (rowid, terms, weights) VALUES (7, 'vat', '[{"vat": 1}]')""")
    monkeypatch.setattr(
        sqlite3, "connect", lambda to, **k: connect(to if to == ":memory:" else f"file:{to}?mode={mode}", uri=True, **k)
    )
    (lesson,) = Memory(here / "old.db").recall("Add VAT")
    assert (lesson.id, lesson.helped, lesson.always, lesson.scope) == (7, 2, False, "project")


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(["good", "bad", "undo", "redo"])), max_size=8))
def test_a_lessons_credit_is_that_of_the_verdicts_that_stand(tmp_path_factory, events):
    memory = Memory(tmp_path_factory.mktemp("credit") / "a.db")
    number, verdicts, undone = memory.note("Advice.", Episode("Task.")).id, {}, set()
    for turn, event in events:
        if event in ("undo", "redo"):
            memory.set_undone(turn, event == "undo")
            undone = undone | {turn} if event == "undo" else undone - {turn}
        else:
            memory.settle(
                turn, [Credit(number, event == "good", "x = 1" if event == "good" else None)], turn in verdicts
            )
            verdicts[turn], undone = event, undone - {turn}
    helped = sum(verdict == "good" for turn, verdict in verdicts.items() if turn not in undone)
    (lesson,) = memory.lessons()
    assert (lesson.helped, lesson.not_helped) == (helped, list(verdicts.values()).count("bad"))
    assert (lesson.status, lesson.fix) == (("confirmed", "x = 1") if helped else ("candidate", ""))


@pytest.mark.parametrize(
    ("first", "second", "is_close"),
    [
        ("The VAT rate is 19% for all German customers", "VAT is 21% now", True),
        ("Our year starts on 1 April", "our year starts on 1 July", True),
        ("Report amounts in euros", "Report amounts in dollars", True),
        ("Show amounts in euros", "Show amounts in dollars", True),
        ("Round to 2 decimals", "Round to 1 decimal", True),
        ("Die Mehrwertsteuer ist 19%", "Mehrwertsteuer ist jetzt 21%", True),
        ("Amounts are in cents", "Our year starts on 1 April", False),
        ("Never count staff orders", "Send the report on Fridays", False),
        ("19", "21", False),
    ],
)
def test_statements_about_the_same_thing_are_close(first, second, is_close):
    assert are_close(first, second) == is_close
