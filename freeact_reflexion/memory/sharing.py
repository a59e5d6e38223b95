"""Lessons as a JSON file, to be reviewed and shared."""

import json
from dataclasses import asdict
from pathlib import Path

from ..errors import InputError, refuse_newer
from ..storage.rows import read_text
from .protocol import Record
from .store import Memory

FORMAT = 1


def export_lessons(memory: Memory) -> str:
    return json.dumps({"format": FORMAT, "lessons": list(map(as_json, memory.records()))}, indent=1, ensure_ascii=False)


def as_json(record: Record) -> dict[str, object]:
    return {**asdict(record.lesson), "signature": record.signature, "episodes": list(map(asdict, record.episodes))}


def import_lessons(memory: Memory, path: Path) -> int:
    """Add all of the file's lessons or none, and return how many were new."""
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
    known = {lesson.id for lesson in memory.lessons()}
    return len({lesson.id for lesson in memory.add(records)} - known)
