"""`lessons`: review, teach, forget and share rules and lessons."""

import json
from argparse import Namespace
from pathlib import Path

from ...common.dates import local_date
from ...common.masking import Masker
from ...common.text import counted
from ...errors import InputError
from ...events import Lesson, RuleKept
from ...memory.protocol import Record
from ...memory.sharing import as_json, export_lessons, import_records, read_export
from ...memory.store import Memory
from ...storage import settings, trust
from ...storage.workspace import Workspace, write_whole
from ..terminal.printing import print_json, print_table, say
from ..terminal.rule_lines import both_lines, kept_line, reach_of, status_of
from ..terminal.yes_or_no import agrees, can_ask, tell


def list_all(arguments: Namespace) -> None:
    lessons = _memory(arguments).lessons()
    if arguments.json:
        print_json(list(map(vars, lessons)))
    else:
        print_table(((lesson.id, status_of(lesson), lesson.text) for lesson in lessons), "There are no lessons yet.")


def show(arguments: Namespace) -> None:
    (record,) = _memory(arguments).records(arguments.id)
    if arguments.json:
        print_json(as_json(record))
        return
    lesson = record.lesson
    say(f"Lesson {lesson.id} ({status_of(lesson)}): {lesson.text}")
    if lesson.time:
        say(f"It was added on {local_date(lesson.time)}.")
    if record.replaced_by:
        say(f"It was replaced by {record.replaced_by}.")
    if not lesson.always:
        say(f"It helped {counted(lesson.helped, 'time')}, and did not {counted(lesson.not_helped, 'time')}.")
    for title, text in (("The error", lesson.error), ("The fix", lesson.fix)):
        if text:
            say(f"{title}:\n  " + text.replace("\n", "\n  "))
    for episode in record.episodes:
        attempt = f", attempt {episode.attempt}" if episode.attempt else ""
        say(f"From session {episode.session}{attempt}: {episode.task}")


def add(arguments: Namespace) -> None:
    if arguments.scope == "user" and not (arguments.always or arguments.replaces):
        raise InputError("Only a rule can follow you to every folder. Add --always.")
    mask, memory = Masker(), _memory(arguments)
    for name, value in settings.model_keys():
        mask.add(name, value)
    replaces = arguments.replaces
    lesson = memory.teach(mask(arguments.text), always=arguments.always, scope=arguments.scope, replaces=replaces)
    replaced = memory.records(replaces)[0].lesson if replaces not in (None, lesson.id) else None
    if arguments.json:
        print_json(vars(lesson))
    elif lesson.always:
        say(kept_line(RuleKept(lesson, replaced), "lessons forget"))
    else:
        say(f"Added lesson {lesson.id}." + (f" It replaces {replaced.id}." if replaced else ""))
    for old in memory.close_to(lesson):
        _offer_to_replace(memory, lesson, old)
    _mark_skills(arguments, memory)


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
    memory, records = _memory(arguments), read_export(Path(arguments.file))
    rules = [record for record in records if record.lesson.always]
    if rules and (arguments.no_rules or not _accepts(rules, arguments.file)):
        say(f"Left out {counted(len(rules), 'rule')}.")
        records = [record for record in records if not record.lesson.always]
    say(f"Imported {counted(import_records(memory, records), 'new lesson')}.")
    _mark_skills(arguments, memory)


def _offer_to_replace(memory: Memory, new: Lesson, old: Lesson) -> None:
    """A plain lesson is never asked about, since scripts add those."""
    tell(both_lines(new, old))
    if not (new.always and can_ask()):
        tell(f"Both are kept. To replace the older, run this again with --replaces {old.id}.")
    elif agrees(f"Replace {old.id}, which holds for {reach_of(old)}?"):
        memory.link_replacement(old, new)
        tell(f"{old.id} is replaced.")


def _accepts(rules: list[Record], file: str) -> bool:
    say(f"{file} has rules, which the model follows in every turn:")
    for rule in (record.lesson for record in rules):
        reach = "no longer in force" if rule.status == "replaced" else f"for {reach_of(rule)}"
        say(f"  ({reach}) " + rule.text.replace("\n", "\n    "))
    if can_ask():
        return agrees("Keep them?")
    say("They are kept. --no-rules would leave them out.")
    return True


def _mark_skills(arguments: Namespace, memory: Memory) -> None:
    if memory.replaced():
        from ...skills.library import Library
        from ...skills.review import mark_for_review

        workspace = Workspace.at(arguments.workspace_path)
        for sentence in mark_for_review(Library(workspace, [workspace.skills]), memory):
            tell(sentence)


def _memory(arguments: Namespace) -> Memory:
    return Memory(Workspace.at(arguments.workspace_path).memory, user_rules=True)
