"""Recall by meaning, with the real model."""

import importlib.util

import pytest
from support import need

from freeact_reflexion import Memory
from freeact_reflexion.memory import meaning, retriever
from freeact_reflexion.memory.protocol import Episode

LESSON = ("Readings are in tenths of a degree.", Episode("Average temperature per weather station"))
REWORDED = "How warm was it at each meteorological site?"


@pytest.fixture
def memory(here, monkeypatch):
    need(not importlib.util.find_spec("onnxruntime") and "the recall extra is not installed")
    monkeypatch.delenv(meaning.VARIABLE)
    return Memory(here / "memory.db")


def test_a_lesson_is_found_without_a_shared_word_until_it_is_forgotten(memory, monkeypatch, here):
    lesson = memory.note(*LESSON)
    memory.note("Invoices have two title rows.", Episode("List the overdue invoices"))
    assert memory.recall(REWORDED) == [lesson]
    assert memory.recall("Write a haiku about love.") == []
    with monkeypatch.context() as patch:
        patch.setenv(meaning.VARIABLE, "off")
        assert memory.recall(REWORDED) == []
    (vector,) = memory.database.run(lambda db: db.execute("SELECT vector FROM lesson_vectors WHERE id = 1").fetchone())
    memory.forget([lesson.id])
    assert memory.recall(REWORDED) == []
    assert vector not in (here / "memory.db").read_bytes()


@pytest.mark.parametrize(
    ("stored", "task"),
    [
        ("销售额的单位是万元", "画一只猫"),
        ("Суммы указаны в копейках", "Нарисуй кошку"),
        ("Die Umsätze der Filialen sind in Cent", "Schreibe ein Gedicht über die Katze und den Hund"),
        ("Les montants sont en centimes", "Dessine un chat dans le jardin"),
    ],
)
def test_texts_are_not_alike_for_being_in_one_foreign_language(memory, stored, task):
    memory.teach(stored)
    assert memory.recall(task) == []


def test_the_model_is_not_loaded_where_it_could_add_nothing(memory, monkeypatch):
    loads = []
    monkeypatch.setattr(retriever, "load_encoder", loads.append)
    memory.recall(REWORDED)
    memory.teach("A rule.", always=True)
    memory.recall(REWORDED)
    memory.note(*LESSON)
    memory.note("Invoices have two title rows.", Episode("List the overdue invoices"))
    assert memory.recall("Average temperature per weather station")
    assert not loads
    memory.recall(REWORDED)
    assert len(loads) == 1


def test_a_model_that_cannot_be_loaded_is_reported_once_and_words_still_work(memory, monkeypatch, here):
    monkeypatch.setenv(meaning.VARIABLE, str(here / "absent"))
    notices = []
    memory = Memory(here / "memory.db", notices.append)
    lesson = memory.note(*LESSON)
    assert memory.recall(REWORDED) == memory.recall(REWORDED) == []
    assert memory.recall("Lowest temperature") == [lesson]
    assert len(notices) == 1
    assert "words alone" in notices[0]
