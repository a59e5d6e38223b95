"""When new code for a saved job may become its next version."""

from dataclasses import dataclass
from pathlib import Path

from ...common.syntax import thread_safe_parse
from ...events import Outcome
from ..checking import run_tests
from ..drift.recording import has_drifted
from ..replays import read_replays
from ..skill import Skill
from ..track_record import FLAG_AFTER
from .candidate import Candidate
from .comparing import Comparison, compare
from .features import features_of
from .matching import tree_of
from .reproducing import Reproduction
from .requests import asks_for_repair, changes_rule
from .uses import add_use
from .writing import Writer


class NotSavedError(Exception):
    """Its text, if it has any, tells the user why."""


@dataclass(frozen=True)
class Versioning:
    writer: Writer
    old: Skill
    asked: bool

    def require_permission(self, candidate: Candidate) -> None:
        """Unverified work replaces neither a verified skill nor, unasked, one that the user saved."""
        work, old = self.writer.job.work, self.old
        is_kept = old.status != "flagged" and ("kept" in old.metadata or "job" in old.metadata) and not self.asked
        is_vouched = work.verified and candidate.gave_result
        if not is_vouched and (old.status == "verified" or is_kept):
            raise NotSavedError(
                f"The {old.status} skill {old.name} stays as it is, since this turn is not verified. "
                f"If its result is right, /good makes this version {old.version + 1}."
            )

    async def add(self, candidate: Candidate, outcome: Reproduction, status: Outcome, facts: dict[str, str]) -> bool:
        """Return False if the code has to be saved beside the skill."""
        writer, old, work = self.writer, self.old, self.writer.job.work
        if outcome.case is None and read_replays(Path(old.path)):
            raise NotSavedError(f"{old.name} stays as it is, since a version with no test would replace a tested one.")
        if self._is_repair() or await self._only_adapts(outcome):
            comparison, objection = await check_repair(writer, old, candidate)
            if objection and old.status == "flagged" and not work.verified:
                return False  # The skill is of no use as it is, and this is all that works.
            if objection:
                raise NotSavedError(
                    f"{old.name} stays as it is, since a repair has to pass all its stored cases. {objection} "
                    f"Ask for code that handles both kinds of input. If its rule has changed, say /good and /save."
                )
        else:
            comparison = await compare(writer.trial, old, (), (old.name, candidate.source), outcome.case)
            is_same = work.verified and not (comparison.changed or self.asked) and self._has_same_rule(candidate)
            if is_same and await add_use(writer.ctx, writer.library, writer.trial, writer.job, old, candidate):
                return True
        await writer.add_version(old, candidate, outcome, status, facts, comparison)
        return True

    def _is_repair(self) -> bool:
        work, old = self.writer.job.work, self.old
        failures = [step.result.failure for step in work.turn.steps if step.result.failure]
        raised = any(frame.file == f"{old.name}.py" for failure in failures for frame in failure.frames)
        is_failing = raised or old.name in work.drifted or (old.status == "flagged" and old.failed >= FLAG_AFTER)
        is_repair = asks_for_repair(work.turn.task) or (is_failing and not changes_rule(work.turn.task))
        return is_repair and not (self.asked and work.verified)

    async def _only_adapts(self, outcome: Reproduction) -> bool:
        """Whether the model wrote the job anew for a drifted input, and nobody spoke of another rule."""
        writer, work = self.writer, self.writer.job.work
        is_corrected = any(map(changes_rule, writer.job.tasks)) or any(turn.rejected for turn in work.turns[-2:-1])
        if outcome.case is None or is_corrected or (self.asked and work.verified):
            return False
        return await has_drifted(writer.trial, writer.library, self.old, outcome.case)

    def _has_same_rule(self, candidate: Candidate) -> bool:
        """Whether the model has only written the skill again. A new rule may make no difference to the old cases."""
        old, new = features_of(tree_of(self.old).body), features_of(thread_safe_parse(candidate.source).body)
        is_same = (old.words, old.numbers, old.operations) == (new.words, new.numbers, new.operations)
        return is_same and self.old.status != "flagged" and not changes_rule(self.writer.job.work.turn.task)


async def check_repair(writer: Writer, skill: Skill, candidate: Candidate) -> tuple[Comparison, str]:
    """Hold code against all of a skill's cases and tests. Also return what it gets wrong, if anything."""
    comparison = await compare(writer.trial, skill, (), (skill.name, candidate.source))
    problems = [f"{change}." for change in comparison.changed]
    if not problems and any(Path(skill.path).glob("tests/*.py")):
        results = await run_tests(writer.trial, skill, candidate.source)
        problems = [f"The test {result.test} fails: {result.detail}" for result in results if result.passed is False]
    # A repair leaves results as they are, so a case that cannot be run here still holds.
    comparison.cases = read_replays(Path(skill.path))
    return comparison, " ".join(problems[:3])
