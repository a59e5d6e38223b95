"""The stored cases that each version of a skill changed, old value beside new.

They hold data, so they are kept in the skill's history, and not with its tests.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, refuse_newer
from ..storage.workspace import write_whole
from .skill import read_file
from .skill_files import HISTORY

FORMAT = 1


@dataclass(frozen=True)
class ChangedCase:
    """`old` and `new` are the parts that differ: of what `call` printed, or of the `file` that it wrote."""

    call: str
    old: str
    new: str
    file: str = ""

    def __str__(self) -> str:
        return f"{self.call}{f', in {self.file}' if self.file else ''}: was {self.old}, is now {self.new}"


def read_changes(skill: Path) -> dict[int, list[ChangedCase]]:
    """By the number of the version that made them."""
    path = skill / HISTORY / "changes.json"
    if not path.exists():
        return {}
    try:
        stored = json.loads(read_file(path))
        refuse_newer(path, stored["format"], FORMAT)
        return {int(number): [ChangedCase(**row) for row in rows] for number, rows in stored["versions"].items()}
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged. Remove it; the versions themselves do not need it.") from error


def write_changes(skill: Path, changes: dict[int, list[ChangedCase]]) -> None:
    versions = {number: list(map(vars, cases)) for number, cases in changes.items()}
    write_whole(skill / HISTORY / "changes.json", json.dumps({"format": FORMAT, "versions": versions}, indent=1) + "\n")
