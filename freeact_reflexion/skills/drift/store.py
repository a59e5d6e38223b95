"""Keeps skills' profiles in the workspace, apart from the skills, since a profile holds some of the user's data.

A profile has an entry for each stored case, under a key made of the case's inputs. Only the entries for the cases
that a skill has now count. So a revert, or another skill of the same name, needs no bookkeeping here.
"""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from ...errors import InputError, refuse_newer
from ...sandbox.drift_jobs import Inputs
from ...storage.workspace import write_whole
from ..library import Library
from ..replays import Replay, read_replays
from ..skill import Skill, module_name

FORMAT = 1
SHARED = "tests/profile.json"
MAX_BYTES = 8 * 2**20
MAX_ENTRIES = 40
MAX_ACCEPTED = 10


class DamagedProfileError(InputError):
    pass


@dataclass(frozen=True)
class Entry:
    """What a call took in, as seen with the code `digest`. Without inputs, `problem` says why there are none."""

    inputs: Inputs
    digest: str = ""
    problem: str = ""


@dataclass(frozen=True)
class Profile:
    """`accepted` holds the inputs that the user has added, under the key of the code that they were accepted for."""

    cases: dict[str, Entry] = field(default_factory=dict)
    accepted: dict[str, list[Entry]] = field(default_factory=dict)

    @property
    def inputs(self) -> list[Inputs]:
        entries = [*self.cases.values(), *(entry for entries in self.accepted.values() for entry in entries)]
        return [entry.inputs for entry in entries if entry.inputs]

    @property
    def problem(self) -> str:
        return next((entry.problem for entry in self.cases.values() if entry.problem), "")


def case_key(replay: Replay) -> str:
    return _digest(sorted(replay.inputs.items()) or replay.call)


class ProfileStore:
    """Its methods block."""

    def __init__(self, library: Library) -> None:
        self._folder = library.workspace.skill_profiles
        self._libraries = library.folders

    def names(self) -> set[str]:
        """The skills that may have a profile. No profile is read for this."""
        shared = (path.parents[1].name for folder in self._libraries for path in folder.glob(f"*/{SHARED}"))
        return {path.stem for path in self._folder.glob("*.json")} | set(map(module_name, shared))

    def of(self, skill: Skill) -> Profile:
        """What holds for the skill as it is now, from the workspace and from its own folder."""
        own, shared = _read(self._path(skill)), _read(Path(skill.path) / SHARED)
        if not (own.cases or shared.cases):
            return Profile()
        found = {**shared.cases, **{key: e for key, e in own.cases.items() if e.inputs or key not in shared.cases}}
        keys, code = map(case_key, read_replays(Path(skill.path))), _code_key(skill)
        accepted = shared.accepted.get(code, [])
        accepted = [*accepted, *(entry for entry in own.accepted.get(code, []) if entry not in accepted)]
        return Profile({key: found[key] for key in keys if key in found}, {code: accepted} if accepted else {})

    def add_cases(self, skill: Skill, cases: dict[str, Entry]) -> None:
        with self._lock():
            old = _read(self._path(skill))
            kept = [(key, entry) for key, entry in old.cases.items() if key not in cases]
            _write(self._path(skill), replace(old, cases=dict([*kept, *cases.items()][-MAX_ENTRIES:])))

    def widen(self, skill: Skill, inputs: Inputs) -> None:
        """Take such inputs as usual, for as long as the skill has this code."""
        with self._lock():
            old, code = _read(self._path(skill)), _code_key(skill)
            entries = [*old.accepted.get(code, []), Entry(inputs, skill.digest)][-MAX_ACCEPTED:]
            earlier = [(key, value) for key, value in old.accepted.items() if key != code][-2:]
            _write(self._path(skill), replace(old, accepted=dict([*earlier, (code, entries)])))

    def share(self, skill: Skill) -> Path:
        path = Path(skill.path) / SHARED
        _write(path, self.of(skill))
        return path

    def drop_if_damaged(self, skill: Skill) -> None:
        try:
            _read(self._path(skill))
        except DamagedProfileError:
            self._path(skill).unlink()

    def _path(self, skill: Skill) -> Path:
        return self._folder / f"{skill.name}.json"

    def _lock(self) -> FileLock:
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return FileLock(self._folder / ".lock")


def _code_key(skill: Skill) -> str:
    """A comment does not change it. The session tells a skill from a removed one with the same code."""
    return _digest([skill.fingerprint, skill.metadata.get("session", "")])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _read(path: Path) -> Profile:
    if not path.is_file():
        return Profile()
    from pydantic import TypeAdapter

    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("it is too large")
        stored = json.loads(path.read_bytes())
        refuse_newer(path, stored["format"], FORMAT)
        profile = TypeAdapter(Profile).validate_python(stored)
        if not all({"name", "function", "parameter", "profile"} <= one.keys() for i in profile.inputs for one in i):
            raise ValueError("an input lacks a field")
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise DamagedProfileError(f"{path} is damaged. Remove it, and `skills confirm` makes a new one.") from error
    return profile


def _write(path: Path, profile: Profile) -> None:
    """The oldest cases give way if it would be too large to read."""
    text = json.dumps({"format": FORMAT, **vars(profile)}, default=vars, separators=(",", ":"))
    if len(text) < MAX_BYTES:
        write_whole(path, text + "\n")
    elif len(profile.cases) > 1:
        _write(path, replace(profile, cases=dict(list(profile.cases.items())[1:])))
    else:
        raise InputError(f"The profile {path} would be larger than {MAX_BYTES // 2**20} MB, and was not kept.")
