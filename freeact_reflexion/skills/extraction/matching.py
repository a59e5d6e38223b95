"""Decides whether new code is the next version of a saved skill, or another job."""

import ast
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from ...common.syntax import parse
from ...errors import InputError
from .. import skill_files
from ..skill import Skill, read_source, script_of
from .candidate import Candidate
from .features import Features, features_of
from .job import Job
from .requests import changes_rule, corrects, subject_of


def tree_of(skill: Skill) -> ast.Module:
    """Empty if it has no code that can be read."""
    try:
        tree = parse(read_source(script_of(Path(skill.path)))) if skill.kind == "module" else None
    except InputError:
        tree = None
    return tree or ast.Module([], [])


def has_name(skill: Skill, name: str) -> bool:
    """Also if it had to take a number, because another skill had the name."""
    return bool(re.fullmatch(rf"{re.escape(name)}(_\d+)?", skill.name))


def earlier_version(job: Job, candidate: Candidate, names: Collection[str], skills: Iterable[Skill]) -> Skill | None:
    """The skill that does the same job. `names` are those that the model or the user gave the candidate."""
    new = features_of((parse(candidate.source) or ast.Module([], [])).body)
    matches = []
    for skill in skills:
        old, is_named = features_of(tree_of(skill).body), any(has_name(skill, name) for name in names)
        if _is_same_job(job, skill, old, new, is_named):
            matches.append(((is_named, _share(old.words | old.operations, new.words | new.operations)), skill))
    return max(matches, key=lambda match: match[0])[1] if matches else None


def _is_same_job(job: Job, skill: Skill, old: Features, new: Features, is_named: bool) -> bool:
    work = job.work
    code_kept = _share(old.words | old.operations, new.words | new.operations)
    data_kept = _share(old.words, new.words) if old.words else code_kept
    # Revenue by product is no version of revenue by region, and neither is the average order.
    same_groups = old.groups == new.groups or ("*" in old.groups | new.groups and bool(old.groups and new.groups))
    same_measure = same_groups and old.measures - {"count"} == new.measures - {"count"}
    same_measure = same_measure and bool(old.measures) == bool(new.measures)

    asked, earlier = subject_of(" ".join(job.tasks)), _subjects(skill)
    same_task = any(words and len(words & asked) >= 0.75 * len(words | asked) for words in earlier)
    same_topic = same_task or any(
        words and _share(words, asked) >= 0.75 for words in [*earlier, subject_of(skill.name)]
    )
    code = "\n".join(step.code for step in work.steps)
    was_read = bool(re.search(rf"skill_source\(\s*['\"]{re.escape(skill.name)}['\"]", code))
    is_at_hand = was_read or skill.metadata.get("session") == work.session or f"from {skill.name} import" in code
    said = [*job.tasks[len(job.tasks) > 1 :], *(work.taught if same_task else ())]
    is_corrected = any(map(corrects, said)) or any(turn.rejected for turn in work.turns[-2:-1])
    is_changed = is_corrected or any(map(changes_rule, said))

    if is_named:
        is_alike = same_groups and (same_topic or is_changed or (same_measure and code_kept >= 0.6))
        is_rewritten = same_task and (data_kept > 0 or not old.words)
        return is_rewritten or (data_kept >= 0.5 and (was_read or is_corrected or is_alike))
    if not (same_measure and data_kept >= 0.6):
        return False
    redefines = any(new.definitions.get(name, body) != body for name, body in old.definitions.items())
    is_known = same_topic or is_at_hand or (is_corrected and len(old.words) > 1 and data_kept >= 0.75)
    return same_task or (is_known and is_changed) or (is_at_hand and redefines and code_kept >= 0.8)


def _subjects(skill: Skill) -> list[set[str]]:
    """What each of its versions was asked to do."""
    subjects = [subject_of(skill.task)]
    for folder in list(skill_files.version_folders(Path(skill.path)).values())[:-1]:
        try:
            subjects.append(subject_of(str(skill_files.metadata_of(folder).get("task", ""))))
        except InputError:
            continue
    return subjects


def _share(part: Collection[str], whole: Collection[str]) -> float:
    return sum(item in whole for item in part) / len(part) if part else 1.0
