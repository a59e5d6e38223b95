"""Says what a JSON file holds, and where its records are."""

from __future__ import annotations

import contextlib
import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..diagnostics import values
from ..diagnostics.findings import Advice, Finding, use
from . import quality

SAMPLE_RECORDS = 300


def findings(name: str, text: str, whole: bool) -> list[Finding]:
    """There are none if the text is something else."""
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        return _not_one_value(name, text, error, whole)
    found: list[Finding] = [f"{name} is JSON of the shape {_shape(data)}."]
    path, records = max(_lists(data), key=lambda pair: len(pair[1]), default=("", []))
    if path:
        found.append(Advice(f"After data = json.load(file), loop over its records with `for record in data{path}`."))
    return [*found, *_about_fields(records)]


def _not_one_value(name: str, text: str, error: json.JSONDecodeError, whole: bool) -> list[Finding]:
    if error.msg == "Extra data":
        with contextlib.suppress(ValueError):
            lines = text.strip().splitlines()
            shape, records = _shape(json.loads(lines[0])), []
            for line in lines[:SAMPLE_RECORDS]:
                with contextlib.suppress(ValueError):
                    records.append(json.loads(line))
            said = f"{name} has one JSON value on each line, so use json.loads on each line. Each is {shape}."
            return [Advice(said), *_about_fields(records)]
    if not name.endswith(".json"):
        return []
    if not whole:
        return [f"{name} is a large JSON file that starts with {text[:200]!r}."]
    line = text.splitlines()[min(error.lineno, len(text.splitlines())) - 1]
    around = line[max(0, error.colno - 40) : error.colno + 40].strip()
    return [f"{name} is not valid JSON at line {error.lineno} ({error.msg}): {around!r}."]


def _shape(value: Any, depth: int = 5) -> str:
    if not isinstance(value, (dict, list)):
        return values.short(value[:24] if isinstance(value, str) else value)
    if not value or not depth:
        return values.short(value, depth=0)
    if isinstance(value, list):
        return f"[{_shape(value[0], depth - 1)}{', ...' * (len(value) > 1)}]"
    shown = 2 if _is_keyed(value) else 8
    entries = [f"{key!r}: {_shape(item, depth - 1)}" for key, item in islice(value.items(), shown)]
    return "{" + ", ".join(entries + ["..."] * (len(value) > shown)) + "}"


def _is_keyed(value: dict[str, Any]) -> bool:
    """It maps ids to records, most of which have the same fields."""
    sample = list(islice(value.values(), SAMPLE_RECORDS))
    if len(sample) < 3 or not all(isinstance(record, dict) and record for record in sample):
        return False
    return 2 * Counter(map(frozenset, sample)).most_common(1)[0][1] > len(sample)


def _lists(value: Any, path: str = "", depth: int = 5) -> Iterator[tuple[str, list[Any]]]:
    """The outermost collections of objects, with the code that leads to each."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield path, value
    elif isinstance(value, dict) and _is_keyed(value):
        yield f"{path}.values()", list(value.values())
    elif isinstance(value, dict) and depth:
        for key, item in islice(value.items(), 20):
            yield from _lists(item, f"{path}[{key!r}]", depth - 1)


def _about_fields(records: list[Any]) -> list[Finding]:
    sample = [record for record in records[:SAMPLE_RECORDS] if isinstance(record, dict)]
    found: list[Finding] = []
    for key in islice({key: None for record in sample for key in record}, values.MAX_COLUMNS):
        present = [record[key] for record in sample if record.get(key) is not None]
        texts = [value for value in present if isinstance(value, str)]
        if quality.are_numbers(key, texts):
            found.append(use(f"{key!r} holds numbers as text, such as {texts[0]!r}: use", f"float(record[{key!r}])"))
        if len(present) < len(sample):
            found.append(f"In some records {key!r} is {'null' if all(key in r for r in sample) else 'missing'}.")
    return found[:3]
