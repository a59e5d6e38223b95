"""Writes a candidate into the library, as a new skill or as the next version of one."""

import ast
import asyncio
import re
import time
from dataclasses import dataclass
from pathlib import Path

from ...common.names import Function, imported_modules
from ...common.syntax import parse_module
from ...common.text import one_line, shorten
from ...core.context import RunContext
from ...events import Notice, Outcome, SkillSaved
from ...sandbox import jobs
from .. import skill_files
from ..changed_cases import read_changes, write_changes
from ..checking import run_tests
from ..drift.recording import record_profile
from ..library import Library
from ..replays import Replay, Trial, replays_text, with_case
from ..skill import Skill, calls_model, digest_of, read_source, script_of
from .candidate import Candidate, holds_secret
from .comparing import Comparison, compare
from .fragments import dependents_of, is_ours
from .job import Job
from .reproducing import Reproduction
from .requests import as_sentences, in_general, subject_of

MAX_KEPT_OUTPUT = 120
MAX_TASK = 600

_CHECKED = re.compile(r"\n+# Checked against .*\n?\Z")


@dataclass(frozen=True)
class Writer:
    ctx: RunContext
    library: Library
    trial: Trial
    job: Job

    async def create(self, candidate: Candidate, outcome: Reproduction, status: Outcome, facts: dict[str, str]) -> None:
        assert self.library.saved
        cases = [outcome.case] if outcome.case else []
        files = await self._files(candidate, outcome.output, cases, {"status": status, **facts})
        await asyncio.to_thread(skill_files.create, self.library.saved, candidate.name, files)
        await record_profile(self.trial, self.library, candidate.name)
        self.ctx.emit(SkillSaved(candidate.name, status))
        if outcome.case and outcome.case.replies:
            self.ctx.emit(Notice(f"{candidate.name} calls a model. Its test covers the code, not the model's replies."))

    async def add_version(
        self,
        old: Skill,
        candidate: Candidate,
        outcome: Reproduction,
        status: Outcome,
        facts: dict[str, str],
        comparison: Comparison,
    ) -> None:
        cases = with_case(comparison.cases, outcome.case) if outcome.case else comparison.cases
        kept = {key: old.metadata[key] for key in ("kept",) if key in old.metadata}
        metadata = {"status": status, **kept, **facts, **self.replacing(old)}
        if not subject_of(old.task) <= subject_of(task := " ".join(self.job.tasks)):  # A correction finds nothing.
            metadata["task"] = self._safe(_task_text([in_general(old.task), task]))
        await self.replace(old, await self._files(candidate, outcome.output, cases, metadata), status, comparison)

    def replacing(self, old: Skill) -> dict[str, str]:
        """What `/bad` needs to know, to bring back the version from before this turn as it was."""
        is_own = old.metadata.get("turn") == self.job.work.id
        was = old.metadata.get("replaces", "") if is_own else old.status
        cleared = dict.fromkeys(old.metadata.keys() & {"confirmed-in", "undone-turn"}, "")
        return {"turn": self.job.work.id, "replaces": was, **cleared, "saved": time.strftime("%Y-%m-%d")}

    async def replace(self, old: Skill, files: skill_files.Files, status: Outcome, comparison: Comparison) -> None:
        """Store the next version, report it, and check the skills that call it."""
        source = await asyncio.to_thread(read_source, script_of(Path(old.path)))
        version = await self._store(old, files, comparison)
        failing = await self._failing_tests(old.name)
        self.ctx.emit(SkillSaved(old.name, status, version, (*comparison.sentences, *failing)))
        skills = await asyncio.to_thread(self.library.skills)
        for dependent in await asyncio.to_thread(dependents_of, old.name, skills.values()):
            await self._check_again(dependent, old.name, source, version)

    async def _store(self, old: Skill, files: skill_files.Files, comparison: Comparison) -> int:
        folder = Path(old.path)
        changes = await asyncio.to_thread(read_changes, folder)
        version = await asyncio.to_thread(skill_files.add_version, folder, files)
        await asyncio.to_thread(write_changes, folder, {**changes, version: comparison.changed})
        await record_profile(self.trial, self.library, old.name)
        return version

    async def _failing_tests(self, name: str) -> list[str]:
        """Tests that were written by hand hold expected values that only their author can change."""
        skill = await asyncio.to_thread(self.library.get, name)
        results = await run_tests(self.trial, skill) if any(Path(skill.path).glob("tests/*.py")) else []
        return [f"Its test {result.test} fails now: {result.detail}" for result in results if result.passed is False]

    async def _check_again(self, skill: Skill, changed: str, old_source: str, version: int) -> None:
        """What was verified of a skill's results does not hold for other results."""
        comparison = await compare(self.trial, skill, (changed, old_source), ())
        differences = [*comparison.sentences, *await self._failing_tests(skill.name)]
        head = f"{skill.name} calls {changed}, and was checked again"
        if not differences:
            found = "its results are the same" if comparison.cases else "it has no stored case to compare"
            self.ctx.emit(Notice(f"{head}: {found}."))
            return
        if is_ours(skill, self.library) and not comparison.skipped:
            script = script_of(Path(skill.path))
            source = (
                _CHECKED.sub("", read_source(script)).rstrip()
                + f"\n\n\n# Checked against {changed}, version {version}.\n"
            )
            page = skill_files.page_with(skill, status="unverified", digest=digest_of(source), **self.replacing(skill))
            cases = replays_text([*comparison.cases, *comparison.broken])
            files = {script.relative_to(skill.path).as_posix(): source, "tests/replays.json": cases, "SKILL.md": page}
            await self._store(skill, files, comparison)
            head += ". It is now unverified"
        self.ctx.emit(Notice("\n  ".join([f"{head}:", *differences])))

    async def _files(
        self, candidate: Candidate, output: str, cases: list[Replay], facts: dict[str, str]
    ) -> skill_files.Files:
        name, tree, work = candidate.name, parse_module(candidate.source), self.job.work
        task = self._safe(_task_text(self.job.tasks))
        metadata = {
            "status": facts["status"],
            "version": "1",
            "digest": digest_of(candidate.source),
            "task": task,
            "taught": self._safe(one_line(" ".join(work.taught), 1000)),
            "session": work.session,
            "turn": work.id,
            "saved": time.strftime("%Y-%m-%d"),
            **({"calls-model": "yes"} if calls_model(tree) else {}),
            "packages": " ".join(await jobs.packages_of(self.trial.sandbox, imported_modules(tree))),
            **{key: value for key, value in facts.items() if value},
        }
        main = next(node for node in tree.body if isinstance(node, Function) and node.name == name)
        described = one_line((ast.get_docstring(main) or f"Written for: {task}").partition("\n\n")[0])
        if candidate.wrapped and described.startswith("Written for: ") and facts.get("task"):
            described = one_line(f"Written for: {in_general(facts['task'])}")
        shown = self._safe(output if len(output) <= MAX_KEPT_OUTPUT else "")
        return {
            f"scripts/{name}.py": candidate.source,
            "tests/replays.json": replays_text(cases),
            "SKILL.md": skill_files.page(name, described, metadata, candidate.call, shown),
        }

    def _safe(self, text: str) -> str:
        return "" if holds_secret(text, self.ctx.mask) else text


def _task_text(tasks: list[str]) -> str:
    return one_line(shorten(as_sentences(list(map(one_line, tasks))), MAX_TASK), MAX_TASK)
