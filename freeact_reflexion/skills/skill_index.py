"""Lists the skills in folders, reading again only those whose files have changed."""

import contextlib
import json
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..memory.words import Views, terms
from ..storage.workspace import write_whole
from .skill import BrokenSkillError, Skill, module_name, read_skill

# The cache is only a copy. Raise this with any change to `Skill` or to how terms are made.
CACHE_VERSION = 9
SETTLE_NS = 20_000_000


@dataclass(frozen=True)
class Listed:
    """A skill with the terms that find it, or else the `problem` that keeps it from loading."""

    stamp: list[int]
    skill: Skill | None
    views: Views
    problem: str = ""


class Index:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._known: dict[str, Listed] | None = None

    def scan(self, libraries: Sequence[Path]) -> dict[str, Listed]:
        known = self._load() if self._known is None else self._known
        found = {}
        for path, stamp in (pair for library in libraries for pair in candidates(library)):
            found[path] = known[path] if path in known and known[path].stamp == stamp else _read(Path(path), stamp)
        # Listing skills must not make a workspace, which would change where a chat in this folder works.
        if self._cache.parents[1].is_dir() and any(known.get(path) is not listed for path, listed in found.items()):
            rows = {p: [x.stamp, x.skill and vars(x.skill), x.views, x.problem] for p, x in found.items()}
            with contextlib.suppress(OSError):
                write_whole(self._cache, json.dumps([CACHE_VERSION, rows]))
        self._known = found
        return found

    def _load(self) -> dict[str, Listed]:
        with contextlib.suppress(OSError, ValueError, TypeError, LookupError, AttributeError):
            version, rows = json.loads(self._cache.read_bytes())
            if version == CACHE_VERSION:
                return {path: Listed(stamp, _skill(facts), *rest) for path, (stamp, facts, *rest) in rows.items()}
        return {}


def views_of(skill: Skill) -> Views:
    about = terms(f"{skill.name} {skill.description}")
    faint = {term: weight / 2 for term, weight in terms(" ".join(skill.signatures)).items()}
    return [{**faint, **about}, *([{**terms(skill.name), **terms(skill.task)}] if skill.task else [])]


def _skill(facts: dict[str, Any] | None) -> Skill | None:
    return Skill(**{**facts, "signatures": tuple(facts["signatures"]), "rules": ()}) if facts else None


def _read(path: Path, stamp: list[int]) -> Listed:
    # A file this young may change again within one tick of the clock, so it is read next time too.
    stamp = stamp if max(stamp) < time.time_ns() - SETTLE_NS else []
    try:
        skill = read_skill(path)
    except BrokenSkillError as error:
        return Listed(stamp, None, [], f"Skipped the skill {path}: {error}.")
    return Listed(stamp, skill, views_of(skill))


def candidates(library: Path) -> Iterator[tuple[str, list[int]]]:
    """The path of each entry that may be a skill, with a stamp that changes when its files do."""
    for name in sorted(os.listdir(library)) if library.is_dir() else []:
        if name.startswith((".", "_")):
            continue
        path = f"{library}{os.sep}{name}"
        if name.endswith(".py"):
            stamp = _stamp(path)
        elif page := _stamp(f"{path}/SKILL.md"):
            script = f"{path}/scripts/{module_name(name)}"
            stamp = page + (_stamp(f"{script}.py") or _stamp(f"{script}/__init__.py"))
        else:
            stamp = _stamp(f"{path}/__init__.py")
        if stamp:
            yield path, stamp


def _stamp(path: str) -> list[int]:
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_ctime_ns, status.st_size]
