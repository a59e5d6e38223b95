"""How often each skill has worked in this workspace. It is kept apart, so using a shared skill does not edit it."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from ..errors import InputError, refuse_newer
from ..storage.workspace import write_whole
from .skill import Skill

FORMAT = 1
FLAG_AFTER = 3


@dataclass(frozen=True)
class SkillStats:
    """It holds for the code with `digest`, so an edit starts afresh. `verdict` is the user's."""

    digest: str
    worked: int = 0
    failed: int = 0
    failed_in_a_row: int = 0
    verdict: str = ""


class TrackRecord:
    def __init__(self, library: Path) -> None:
        self._path = library / ".record.json"

    def read(self) -> dict[str, SkillStats]:
        try:
            stored = json.loads(self._path.read_bytes())
            refuse_newer(self._path, stored["format"], FORMAT)
            return {name: SkillStats(**facts) for name, facts in stored["skills"].items()}
        except FileNotFoundError:
            return {}
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{self._path} cannot be read ({error}). Mend it or remove it.") from error

    def count(self, skill: Skill, worked: bool) -> None:
        with self._lock():
            records = self.read()
            old = _of(skill, records)
            streak = 0 if worked else old.failed_in_a_row + 1
            new = replace(old, worked=old.worked + worked, failed=old.failed + (not worked), failed_in_a_row=streak)
            self._write({**records, skill.name: new})

    def judge(self, skill: Skill, right: bool) -> None:
        with self._lock():
            records = self.read()
            new = replace(_of(skill, records), failed_in_a_row=0, verdict="verified" if right else "flagged")
            self._write({**records, skill.name: new})

    def _lock(self) -> FileLock:
        return library_lock(self._path.parent)

    def _write(self, records: dict[str, SkillStats]) -> None:
        skills = {name: vars(stats) for name, stats in records.items()}
        write_whole(self._path, json.dumps({"format": FORMAT, "skills": skills}, indent=1))


def library_lock(library: Path) -> FileLock:
    library.mkdir(parents=True, exist_ok=True)
    return FileLock(library / ".lock")


def with_record(skill: Skill, records: dict[str, SkillStats]) -> Skill:
    if skill.name not in records:
        return skill
    stats = _of(skill, records)
    status = "flagged" if stats.failed_in_a_row >= FLAG_AFTER else stats.verdict or skill.status
    return replace(skill, status=status, worked=stats.worked, failed=stats.failed)


def _of(skill: Skill, records: dict[str, SkillStats]) -> SkillStats:
    stats = records.get(skill.name)
    return stats if stats and stats.digest == skill.digest else SkillStats(skill.digest)
