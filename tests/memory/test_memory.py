import random
import sqlite3
import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from freeact_reflexion import InputError, Memory
from freeact_reflexion.events import Failure, Lesson
from freeact_reflexion.memory.sharing import export_lessons, import_records, read_export
from freeact_reflexion.memory.store import Episode
from freeact_reflexion.reflection.lesson_notes import RECALL_CHARACTERS, for_task, lesson_note, within_budget

WRITER = """
import sys
from freeact_reflexion import Memory
memory = Memory("memory.db")
for n in range(int(sys.argv[2])):
    print(memory.teach(f"writer {sys.argv[1]} says {n}").text, flush=True)
"""


@pytest.fixture
def memory(here):
    return Memory(here / "memory.db")


def writer(name, count):
    return subprocess.Popen([sys.executable, "-c", WRITER, str(name), str(count)], stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    ("stored", "task"),
    [
        ("get_user_profile needs a tenant", "Why does getUserProfile fail?"),
        ("Umsätze je Filiale sind in Cent", "Welche Filialen haben die höchsten Umsatze?"),
        ("销售额的单位是万元", "哪个城市的销售额最高"),
        ("Invoices are in cents", 'Sum the "invoice" totals: NEAR(a b) OR -x*'),
    ],
)
def test_recall_handles_identifiers_languages_and_query_syntax(memory, stored, task):
    lesson = memory.teach(stored)
    assert memory.recall(task) == [lesson]
    assert memory.recall("Draw a spiral") == []


@settings(max_examples=60)
@given(st.lists(st.text(min_size=1, max_size=60).filter(str.strip), min_size=1, max_size=4), st.text())
def test_any_text_survives_storing_searching_and_sharing(tmp_path_factory, texts, query):
    folder = tmp_path_factory.mktemp("memory")
    first, second = Memory(folder / "a.db"), Memory(folder / "b.db")
    for text in texts:
        first.note(text, Episode(query))
    assert first.lessons()[0].text == texts[0].strip()
    assert set(first.recall(query)) <= set(first.lessons())
    (folder / "shared.json").write_text(export_lessons(first), encoding="utf-8")
    assert import_records(second, read_export(folder / "shared.json")) == len(first.lessons())
    assert import_records(second, read_export(folder / "shared.json")) == 0
    assert second.records() == first.records()


def test_duplicates_merge_but_different_advice_does_not(memory):
    texts = ["The export uses sep=';' always.", "the export always uses sep=';'", "The export uses sep='|' always."]
    ids = [memory.note(text, Episode(f"task {n}"), Failure("KeyError: 'a'")).id for n, text in enumerate(texts)]
    assert ids == [1, 1, 2]
    assert len(memory.records(1)[0].episodes) == 2


def test_what_is_forgotten_leaves_the_file(memory, here):
    memory.teach("Keep the walrus.")
    memory.forget([memory.teach("Xylophone secrets.", Episode("xylophone task")).id])
    assert b"ylophon" not in (here / "memory.db").read_bytes()
    assert memory.recall("walrus")
    with pytest.raises(InputError, match="no lesson 9"):
        memory.forget([1, 9])
    assert len(memory.lessons()) == 1


def test_recall_keeps_to_its_budget():
    lessons = [Lesson(n, "x" * 900, "taught") for n in range(9)]
    assert 0 < sum(len(str(lesson_note(lesson))) for lesson in within_budget(lessons)) <= RECALL_CHARACTERS


@pytest.mark.parametrize(
    ("task", "fix"),
    [
        ("Sum b.csv.", "pd.read_csv('b.csv'), 'rates.csv'"),
        ("Sum a.csv and b.csv", "pd.read_csv('a.csv'), 'rates.csv'"),
        ("Sum the newest export", "pd.read_csv('FILE.csv'), 'rates.csv'"),
    ],
)
def test_only_the_old_tasks_own_file_is_renamed(task, fix):
    lesson = Lesson(1, "Advice.", "confirmed", fix="pd.read_csv('a.csv'), 'rates.csv'")
    assert for_task(lesson, ["Sum a.csv."], task).fix == fix


def test_eight_processes_writing_at_once_lose_nothing(memory):
    acknowledged = [
        line for process in [writer(n, 25) for n in range(8)] for line in process.communicate()[0].splitlines()
    ]
    assert len(acknowledged) == 200
    assert {lesson.text for lesson in memory.lessons()} == set(acknowledged)


def test_a_kill_at_any_moment_keeps_all_that_was_acknowledged(memory):
    chance = random.Random(0)
    for name in range(10):
        process = writer(name, 10**6)
        first = process.stdout.readline()
        time.sleep(chance.random() / 20)
        process.kill()
        acknowledged = (first + process.communicate()[0]).split("\n")[:-1]
        assert acknowledged
        assert set(acknowledged) <= {lesson.text for lesson in memory.lessons()}


def test_a_damaged_store_is_set_aside_with_a_message(here):
    (here / "memory.db").write_bytes(b"not a database" * 100)
    notices = []
    assert Memory(here / "memory.db", notices.append).teach("New.").id == 1
    (aside,) = here.glob("memory.db.damaged-*")
    assert aside.read_bytes() == b"not a database" * 100
    assert aside.name in notices[0]


def test_a_store_from_a_newer_version_is_refused_untouched(memory, here):
    memory.teach("Old.")
    sqlite3.connect(here / "memory.db").execute("PRAGMA user_version = 99").connection.close()
    before = (here / "memory.db").read_bytes()
    with pytest.raises(InputError, match="newer version"):
        memory.teach("New.")
    assert (here / "memory.db").read_bytes() == before


def test_one_word_of_a_file_name_recalls_nothing_and_the_whole_name_does(tmp_path):
    memory = Memory(tmp_path / "m.db")
    memory.teach("Weights are in grams.", Episode("How heavy are the parcels in shipments_berlin_1.csv?"))
    assert memory.recall("Plot shipments_berlin_2.csv")
    assert not memory.recall("Plot accounts_berlin.csv")
