"""Reads a file of tasks: plain lines, JSON Lines, or a table with a `task` column."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..run_options import bounded
from ..storage.rows import read_rows


@dataclass(frozen=True)
class Job:
    """`key` stays the same when other rows are added or moved, and changes with this one and its circumstances."""

    key: str
    id: str
    task: str
    check: str = ""


def read_jobs(path: Path, circumstances: str = "") -> list[Job]:
    jobs, seen = [], Counter[str]()
    for line, row in read_rows(path, "task"):
        task, check, given = row.get("task"), row.get("check") or "", row.get("id")
        if not (isinstance(task, str) and task.strip() and isinstance(check, str)):
            raise InputError(f"Line {line} of {path} needs a `task`, as text.")
        bounded(task, f"The task in line {line} of {path}")
        id = "" if given is None else str(given).strip()
        digest = hashlib.sha256(json.dumps([id, task.strip(), check, circumstances]).encode()).hexdigest()[:12]
        seen[digest] += 1
        key = digest if seen[digest] == 1 else f"{digest}-{seen[digest]}"
        jobs.append(Job(key, id or key, task.strip(), check.strip()))
    if not jobs:
        raise InputError(f"{path} holds no task.")
    return jobs
