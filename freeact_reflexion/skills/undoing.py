"""Keeps saved skills in step with undo and redo. A skill that the turn began is kept, like its lessons."""

from pathlib import Path

from . import skill_files
from .skill import BrokenSkillError, Skill, read_file, read_skill


def set_undone(library: Path, turn: str, undone: bool) -> None:
    """Take back the versions and the confirmations that a turn gave to skills, or give them again."""
    for page in sorted(library.glob("[!.]*/SKILL.md")):
        try:
            skill = read_skill(page.parent) if turn.encode() in read_file(page) else None
        except BrokenSkillError:  # It is not in use, and the library reports it.
            continue
        if skill is None or skill.metadata.get("digest") != skill.digest:  # An edit since then stands.
            continue
        if skill.metadata.get("confirmed-in") == turn:
            skill_files.set_metadata(skill, status="unverified" if undone else "verified")
        elif undone and skill.metadata.get("turn") == turn:
            _take_back(skill, turn)
        elif not undone and skill.metadata.get("undone-turn") == turn:
            skill_files.revert(page.parent, max(_versions_by(page.parent, turn), default=None))


def version_before(folder: Path, turn: str) -> int | None:
    """The version that a turn found, if it found one."""
    first = min(_versions_by(folder, turn), default=0)
    return max((number for number in skill_files.versions(folder) if number < first), default=None)


def _take_back(skill: Skill, turn: str) -> None:
    folder = Path(skill.path)
    if earlier := version_before(folder, turn):
        skill_files.revert(folder, earlier)
        skill_files.set_metadata(read_skill(folder), **{"undone-turn": turn})


def _versions_by(folder: Path, turn: str) -> list[int]:
    places = skill_files.version_folders(folder)
    return [number for number, place in places.items() if skill_files.metadata_of(place).get("turn") == turn]
