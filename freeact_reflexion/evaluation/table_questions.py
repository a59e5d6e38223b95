"""WikiTableQuestions, by Pasupat and Liang: questions about tables from Wikipedia, licensed under CC BY-SA 4.0.

Only the development split is fetched. It is kept as JSON Lines, with a `table`, its `csv` and its `questions` in each.
"""

import csv
import io
import json
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..run_options import bounded
from ..storage.downloads import fetch, local_copy
from ..storage.rows import read_rows
from .parts import Case, Problem

REPOSITORY = "https://raw.githubusercontent.com/ppasupat/WikiTableQuestions/master"
QUESTIONS = f"{REPOSITORY}/data/random-split-1-dev.tsv"
DOWNLOADS_AT_ONCE = 8
_ESCAPED = {"n": "\n", "p": "|"}


def cases(path: Path | None) -> list[Case]:
    file, found = local_copy(path, QUESTIONS, _download), []
    for line, row in read_rows(file, "table"):
        place = f"Line {line} of {file}"
        match row:
            case {"table": str(table), "csv": str(text), "questions": list(questions)}:
                found += [_case(question, {"table": table, "csv": text}, place) for question in questions]
            case _:
                raise InputError(f"{place} needs a `table`, its `csv` and a list of `questions`.")
    return found


def _case(entry: Any, details: dict[str, str], place: str) -> Case:
    match entry:
        case {"id": str() | int() as id, "question": str(question), "answers": [_, *_] as answers} if question.strip():
            bounded(question, f"{place} has a question that")
            return Case(Problem(str(id), question.strip(), details), [str(answer) for answer in answers])
    raise InputError(f"{place} has a question without an `id`, a `question` or a list of `answers`.")


def _download() -> bytes:
    by_table = defaultdict(list)
    for line in filter(None, fetch(QUESTIONS).decode().split("\n")[1:]):
        id, question, table, answers = line.split("\t")
        entry = {"id": id, "question": _unescaped(question), "answers": list(map(_unescaped, answers.split("|")))}
        by_table[table].append(entry)
    names = sorted(by_table)
    with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
        texts = list(pool.map(_table, names))
    rows = ({"table": name, "csv": text, "questions": by_table[name]} for name, text in zip(names, texts, strict=True))
    return "\n".join(map(json.dumps, rows)).encode()


def _unescaped(text: str) -> str:
    return re.sub(r"\\([np\\])", lambda escape: _ESCAPED.get(escape[1], escape[1]), text)


def _table(name: str) -> str:
    """The data set escapes a quote with a backslash, which no spreadsheet does."""
    original, ordinary = io.StringIO(fetch(f"{REPOSITORY}/{name}").decode(), newline=""), io.StringIO()
    csv.writer(ordinary, lineterminator="\n").writerows(csv.reader(original, escapechar="\\", doublequote=False))
    return ordinary.getvalue()
