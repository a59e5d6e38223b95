"""`lessons`: review, teach, forget and share."""

import json
from argparse import Namespace
from pathlib import Path

from ...common.masking import Masker
from ...common.text import counted
from ...errors import InputError
from ...memory.sharing import as_json, export_lessons, import_lessons
from ...memory.store import Memory
from ...storage import settings, trust
from ...storage.workspace import Workspace, write_whole
from ..terminal.printing import print_json, print_table, say


def list_all(arguments: Namespace) -> None:
    lessons = _memory(arguments).lessons()
    if arguments.json:
        print_json(list(map(vars, lessons)))
    else:
        print_table(((lesson.id, lesson.status, lesson.text) for lesson in lessons), "There are no lessons yet.")


def show(arguments: Namespace) -> None:
    (record,) = _memory(arguments).records(arguments.id)
    if arguments.json:
        print_json(as_json(record))
        return
    lesson = record.lesson
    say(f"Lesson {lesson.id} ({lesson.status}): {lesson.text}")
    say(f"It helped {counted(lesson.helped, 'time')}, and did not {counted(lesson.not_helped, 'time')}.")
    for title, text in (("The error", lesson.error), ("The fix", lesson.fix)):
        if text:
            say(f"{title}:\n  " + text.replace("\n", "\n  "))
    for episode in record.episodes:
        say(f"From session {episode.session}, attempt {episode.attempt}: {episode.task}")


def add(arguments: Namespace) -> None:
    mask = Masker()
    for name, value in settings.model_keys():
        mask.add(name, value)
    lesson = _memory(arguments).teach(mask(arguments.text))
    print_json(vars(lesson)) if arguments.json else say(f"Added lesson {lesson.id}.")


def forget(arguments: Namespace) -> None:
    _memory(arguments).forget(arguments.ids)
    say(f"Forgot {counted(len(set(arguments.ids)), 'lesson')}.")


def export(arguments: Namespace) -> None:
    text = export_lessons(_memory(arguments))
    if not arguments.output:
        print_json(json.loads(text))
        return
    try:
        write_whole(trust.resolve(Path(arguments.output)), text + "\n")
    except OSError as error:
        raise InputError(f"Cannot write {arguments.output}: {error.strerror}.") from error


def import_file(arguments: Namespace) -> None:
    say(f"Imported {counted(import_lessons(_memory(arguments), Path(arguments.file)), 'new lesson')}.")


def _memory(arguments: Namespace) -> Memory:
    return Memory(Workspace.at(arguments.workspace_path).memory)
