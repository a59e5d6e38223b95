"""How each skill has fared in this workspace. It is kept apart, so using a shared skill does not edit it."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..errors import InputError, refuse_newer
from ..storage.workspace import write_whole
from .skill import Skill

FORMAT = 2
FLAG_AFTER = 3
REVISABLE_USES = 50


@dataclass(frozen=True)
class Use:
    """A use in which the skill `ran`, or raised. That is None if other code failed, and nobody knows.

    `outcome` is its turn's, and `rejected` is the user's /bad.
    """

    turn: str
    ran: bool | None
    outcome: str = "unverified"
    rejected: bool = False
    undone: bool = False

    @property
    def worked(self) -> bool:
        return bool(self.ran) and self.outcome != "failed"


@dataclass(frozen=True)
class SkillStats:
    """It holds for the code with `digest`, so an edit starts the counts afresh. `verdict` is the user's.

    The counts leave out the latest `uses`, which a verdict or an undo can still change. A skill is `doubted` from
    a rejected use until a verified one. It was made under the `rules`, and `review` says which have been replaced.
    """

    digest: str
    worked: int = 0
    failed: int = 0
    failed_in_a_row: int = 0
    verdict: str = ""
    doubted: bool = False
    uses: tuple[Use, ...] = ()
    rules: tuple[int, ...] = ()
    review: str = ""

    def counted(self, keep: int = 0) -> "SkillStats":
        """With all but the last `keep` uses added to the counts. An undone use counts only against the skill."""
        split = max(0, len(self.uses) - keep)
        stats = replace(self, uses=self.uses[split:])
        for use in self.uses[:split]:
            if use.ran is None and not use.rejected:
                continue
            if not use.worked:
                stats = replace(stats, failed=stats.failed + 1, failed_in_a_row=stats.failed_in_a_row + 1)
                stats = replace(stats, doubted=stats.doubted or use.rejected)
            elif not use.undone:
                doubted = stats.doubted and use.outcome != "verified"
                stats = replace(stats, worked=stats.worked + 1, failed_in_a_row=0, doubted=doubted)
        return stats


class TrackRecord:
    def __init__(self, library: Path) -> None:
        self.folder = library
        self._path = library / ".record.json"

    def read(self) -> dict[str, SkillStats]:
        try:
            stored = json.loads(self._path.read_bytes())
            refuse_newer(self._path, stored["format"], FORMAT)
            return {name: _stats(**facts) for name, facts in stored["skills"].items()}
        except FileNotFoundError:
            return {}
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{self._path} cannot be read ({error}). Fix it or remove it.") from error

    def count(self, skill: Skill, worked: bool) -> None:
        """A use outside any turn."""
        self.add_use(skill, Use("", worked))

    def add_use(self, skill: Skill, use: Use) -> None:
        self._change(skill, lambda stats: replace(stats, uses=(*stats.uses, use)).counted(keep=REVISABLE_USES))

    def revise(self, turn: str, change: Callable[[str, Use], Use]) -> None:
        """Change what is recorded of a turn's uses. `change` is given each with its skill's name."""

        def revised(name: str, stats: SkillStats) -> SkillStats:
            return replace(stats, uses=tuple(change(name, use) if use.turn == turn else use for use in stats.uses))

        self._change_all(revised)

    def judge(self, skill: Skill, right: bool) -> None:
        def judged(stats: SkillStats) -> SkillStats:
            verdict, review = ("verified", "") if right else ("flagged", stats.review)
            return replace(stats.counted(), failed_in_a_row=0, verdict=verdict, doubted=False, review=review)

        self._change(skill, judged)

    def made_under(self, skill: Skill, rules: Collection[int]) -> None:
        self._change(skill, lambda stats: replace(stats, rules=tuple(sorted(rules)), review=""))

    def forget(self, name: str) -> None:
        """For when another skill takes the name."""
        if name in self.read():
            with library_lock(self._path.parent):
                self._write({key: stats for key, stats in self.read().items() if key.partition("@")[0] != name})

    def mark_for_review(self, replaced: Mapping[int, tuple[int | None, str]]) -> None:
        """`replaced` maps a rule's id to its successor's, and to a sentence that says so.

        The successor takes the rule's place, so that a skill that is confirmed stays so until that changes too.
        """

        def marked(name: str, stats: SkillStats) -> SkillStats:
            rules, review, left = list(stats.rules), stats.review, dict(replaced)
            while rule := next((rule for rule in rules if rule in left), None):
                successor, sentence = left.pop(rule)
                rules, review = [r for r in (*rules, successor) if r and r != rule], review or sentence
            return replace(stats, rules=tuple(rules), review=review)

        self._change_all(marked)

    def _change(self, skill: Skill, change: Callable[[SkillStats], SkillStats]) -> None:
        with library_lock(self._path.parent):
            records = self.read()
            if (old := records.get(skill.name)) and old.digest != skill.digest and old.rules:
                # A revert may bring that code back.
                records[f"{skill.name}@{old.digest}"] = SkillStats(old.digest, rules=old.rules, review=old.review)
            self._write({**records, skill.name: change(_of(skill, records))})

    def _change_all(self, change: Callable[[str, SkillStats], SkillStats]) -> None:
        """Nothing is locked or written unless something changes."""
        if any(change(name, stats) != stats for name, stats in self.read().items()):
            with library_lock(self._path.parent):
                self._write({name: change(name, stats) for name, stats in self.read().items()})

    def _write(self, records: dict[str, SkillStats]) -> None:
        skills = {name: asdict(stats) for name, stats in records.items()}
        write_whole(self._path, json.dumps({"format": FORMAT, "skills": skills}))


def library_lock(library: Path) -> FileLock:
    library.mkdir(parents=True, exist_ok=True)
    return FileLock(library / ".lock")


def with_record(skill: Skill, records: dict[str, SkillStats]) -> Skill:
    if skill.name not in records:
        return skill
    stats = _of(skill, records).counted()
    status = "flagged" if stats.failed_in_a_row >= FLAG_AFTER else stats.verdict or skill.status
    if status == "verified" and (stats.doubted or stats.review):
        status = "unverified"
    counts = replace(skill, status=status, worked=stats.worked, failed=stats.failed)
    return replace(counts, review=stats.review, rules=stats.rules)


def _stats(uses: Collection[dict[str, Any]] = (), rules: Collection[int] = (), **facts: Any) -> SkillStats:
    return SkillStats(**facts, uses=tuple(Use(**use) for use in uses), rules=tuple(rules))


def _of(skill: Skill, records: dict[str, SkillStats]) -> SkillStats:
    stats = records.get(skill.name)
    if stats is None or stats.digest == skill.digest:
        return stats or SkillStats(skill.digest)
    earlier = records.get(f"{skill.name}@{skill.digest}", stats)
    return SkillStats(skill.digest, rules=earlier.rules, review=earlier.review)
