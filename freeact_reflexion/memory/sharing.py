"""Rules and lessons as a JSON file, to be reviewed and shared."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from ..common.dates import now
from ..errors import InputError, refuse_newer
from ..storage.rows import read_text
from .protocol import Record
from .store import Memory, checked

FORMAT = 2


def export_lessons(memory: Memory) -> str:
    """Where version 1 can express them all, the file says so, and a colleague's older release can read it."""
    records = memory.records()
    version = FORMAT if any(r.lesson.always or r.lesson.status == "replaced" for r in records) else 1
    return json.dumps({"format": version, "lessons": list(map(as_json, records))}, indent=1, ensure_ascii=False)


def as_json(record: Record) -> dict[str, object]:
    facts = asdict(record)
    return {**facts.pop("lesson"), **facts, "episodes": list(facts["episodes"])}


def read_export(path: Path) -> list[Record]:
    from pydantic import TypeAdapter, ValidationError

    try:
        stored = json.loads(read_text(path))
        refuse_newer(path, stored["format"], FORMAT)
        rows = [{"lesson": {"id": 0, "status": "taught", **row}, **row} for row in stored["lessons"]]
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON: {error.msg} at line {error.lineno}.") from None
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f'{path} needs "format" and "lessons", as `lessons export` writes them.') from None
    try:
        records = TypeAdapter(list[Record]).validate_python(rows)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"Lesson {int(first['loc'][0]) + 1} in {path}: {first['loc'][-1]}: {first['msg']}.") from None
    return [replace(checked(_dated(record)), replaced_by=record.replaced_by) for record in records]


def import_records(memory: Memory, records: Sequence[Record]) -> int:
    """Add all of them or none, and return how many were new."""
    known = {lesson.id: lesson for lesson in memory.lessons()}
    added = memory.add(records)
    new_of = {record.lesson.id: lesson for record, lesson in zip(records, added, strict=True)}
    for record, lesson in zip(records, added, strict=True):
        was_replaced = lesson.id in known and known[lesson.id].status == "replaced"
        if lesson.status == "replaced" and not was_replaced and (successor := new_of.get(record.replaced_by or -1)):
            memory.link_replacement(lesson, successor)
    return len({lesson.id for lesson in added} - known.keys())


def _dated(record: Record) -> Record:
    """A rule that was written into the file by hand is as new as its import."""
    lesson = record.lesson
    return replace(record, lesson=replace(lesson, time=now())) if lesson.always and not lesson.time else record
