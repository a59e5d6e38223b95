"""Saves a turn's work as a skill, once it has reproduced the turn's result in a fresh kernel."""

import ast
import asyncio
import contextlib
import itertools
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ...common.syntax import parse_module
from ...common.text import one_line
from ...core.context import RunContext
from ...errors import InputError, SandboxError
from ...events import Notice, Outcome, SkillSaved
from ...sandbox import jobs
from ...small_models.profile import profile_of
from .. import skill_files
from ..checking import run_tests
from ..library import Library
from ..replays import MAX_KEPT_BYTES, Replay, Trial, comparable, read_replays, replays_text, why_failed
from ..skill import Skill, digest_of, fingerprint_of
from .candidate import Candidate, holds_secret, valid_name
from .proposing import Trajectory, propose

MAX_KEPT_OUTPUT = 120


@dataclass(frozen=True)
class Saver:
    ctx: RunContext
    library: Library

    async def save(self, work: Trajectory, name: str | None = None, asked: bool = False) -> None:
        """Unless the user `asked`, trouble here is only a notice: the turn's own work is done."""
        try:
            problem = await self._save(work, name, asked) if self.library.saved else "Skills are switched off."
        except Exception as error:
            if asked and not isinstance(error, SandboxError | InputError | OSError):
                raise
            problem = f"No skill was saved: {error}"
        if asked and problem is not None:
            raise InputError(problem or "The last turn ran no code that could become a skill.")
        if problem and self.library.saved:
            self.ctx.emit(Notice(problem))

    async def record_verdict(self, names: Iterable[str], right: bool) -> None:
        """Pass the user's verdict on a turn to the skills that it saved."""
        skills = await asyncio.to_thread(self.library.skills)
        for skill in filter(None, map(skills.get, names)):
            await asyncio.to_thread(self.library.record.judge, skill, right)
            if right:
                await asyncio.to_thread(skill_files.mark_verified, skill)
            self.ctx.emit(
                Notice(f"The skill {skill.name} is now {'verified' if right else 'flagged, and not offered'}.")
            )

    async def _save(self, work: Trajectory, name: str | None, asked: bool) -> str | None:
        """Return None if a skill was saved, and otherwise what there is to say about it."""
        skills = await asyncio.to_thread(self.library.skills) if work.steps else {}
        problem, untested = "", None
        async with contextlib.AsyncExitStack() as exits:
            trial = None
            async for candidate in propose(self.ctx, work, skills, asked):
                if objection := candidate.objection(self.ctx.mask):
                    return f"No skill was saved: {objection}."
                fingerprint = fingerprint_of(parse_module(candidate.source))
                if twin := next((skill for skill in skills.values() if skill.fingerprint == fingerprint), None):
                    return f"That work is already the skill {twin.name}." if asked else ""
                if trial is None:
                    sandbox = await exits.enter_async_context(self.ctx.sandbox.trial())
                    trial = Trial(sandbox, self.library.workspace, self.ctx.sandbox.spec.workdir)
                candidate, old = await self._named(
                    trial, candidate.renamed(valid_name(name or candidate.name)), skills, work
                )
                output, replay, why = await self._replay(trial, candidate, work)
                if replay:
                    await self._write(trial, candidate, work, old, replay, output)
                    return None
                problem = problem or f"{candidate.name} was not saved as a skill: tried apart, {why}."
                untested = untested or (candidate, old)
            if asked and trial and untested:
                await trial.begin(untested[0].name, untested[0].source)
                if (await trial.sandbox.execute(f"import {untested[0].name}")).status == "ok":
                    self.ctx.emit(Notice(f"{untested[0].name} has no test, since its result could not be had apart."))
                    await self._write(trial, untested[0], work, untested[1], None, "")
                    return None
        return problem

    async def _named(
        self, trial: Trial, candidate: Candidate, skills: dict[str, Skill], work: Trajectory
    ) -> tuple[Candidate, Skill | None]:
        """Give it a free name, unless it repairs the skill of that name. Then also return that skill."""
        old = skills.get(candidate.name)
        broken = old and (old.status == "flagged" or old.name in work.failing)
        if old and broken and Path(old.path).parent == self.library.saved and "freeact-format" in old.metadata:
            results = await run_tests(trial, old, candidate.source)
            if all(result.passed for result in results):
                return candidate, old
        await trial.begin()
        for name in itertools.chain([candidate.name], (f"{candidate.name}_{n}" for n in itertools.count(2))):
            in_workdir = f"{name}.py" in work.files.paths()
            if not (name in skills or in_workdir or await jobs.is_importable(trial.sandbox, name)):
                return candidate.renamed(name), None
        raise AssertionError

    async def _replay(self, trial: Trial, candidate: Candidate, work: Trajectory) -> tuple[str, Replay | None, str]:
        """The call's output and its test, or else why it has none."""
        changes = work.files.changes(work.position)
        before = await asyncio.to_thread(_earlier_contents, work)
        await trial.begin(candidate.name, candidate.source)
        result, replay = await trial.record(candidate.call, before)
        if result.status != "ok":
            return "", None, f"it fails with {why_failed(result)}"
        output, expected = comparable(result), comparable(candidate.expected)
        # A rewrite may leave out a first look at the data, and a lifted call may need one.
        shorter, longer = sorted((output, expected), key=len)
        as_shown = replace(result, text=profile_of(self.ctx.model).shown_output(result.text))
        same = expected in (output, comparable(as_shown))
        if not (same or longer.endswith(f"\n{shorter}") or (replay.written and not expected)):
            return "", None, "it prints something else"
        made = {path: after.content for path, (_, after) in changes.items() if after and after.is_file}
        if any(path not in made or digest not in ("", made[path]) for path, digest in replay.written.items()):
            return "", None, "it writes other files"
        if candidate.whole and any("/." not in f"/{path}" for path in made.keys() - replay.written.keys()):
            return "", None, "it leaves out files that the turn wrote"
        if not (output or replay.written):
            return "", None, "it has no result to compare"
        await trial.keep_inputs(replay, before)
        return "" if result.images else result.text, replay, ""

    async def _write(
        self,
        trial: Trial,
        candidate: Candidate,
        work: Trajectory,
        old: Skill | None,
        replay: Replay | None,
        output: str,
    ) -> None:
        assert self.library.saved
        name, tree = candidate.name, parse_module(candidate.source)
        status: Outcome = "verified" if work.verified and replay and candidate.gave_result else "unverified"
        packages = await jobs.packages_of(trial.sandbox, _imports(tree))
        task, taught, output = (
            "" if holds_secret(text, self.ctx.mask) else text
            for text in (
                one_line(work.task),
                one_line(" ".join(work.taught), 1000),
                output if len(output) <= MAX_KEPT_OUTPUT else "",
            )
        )
        metadata = {
            "status": status,
            "version": "1",
            "digest": digest_of(candidate.source),
            "task": task,
            "taught": taught,
            "session": work.session,
            "saved": time.strftime("%Y-%m-%d"),
            "packages": " ".join(packages),
        }
        main = next(node for node in tree.body if getattr(node, "name", "") == name)
        described = (ast.get_docstring(main) or f"Written for: {task}").partition("\n\n")[0]  # type: ignore[arg-type]
        replays = [*(read_replays(Path(old.path)) if old else []), *filter(None, [replay])]
        files = {
            f"scripts/{name}.py": candidate.source,
            "tests/replays.json": replays_text(replays),
            "SKILL.md": skill_files.page(name, one_line(described), metadata, candidate.call, output),
        }
        if old:
            await asyncio.to_thread(skill_files.add_version, Path(old.path), files)
        else:
            await asyncio.to_thread(skill_files.create, self.library.saved, name, files)
        self.ctx.emit(SkillSaved(name, status))


def _earlier_contents(work: Trajectory) -> dict[str, bytes | None]:
    """The files that the turn changed, as they were before it. None stands for no file."""
    contents: dict[str, bytes | None] = {}
    room = MAX_KEPT_BYTES * 4
    for path, (before, _) in work.files.changes(work.position).items():
        room -= before.stored_bytes if before else 0
        contents[path] = (
            work.files.content(before.content) if before and before.is_file and before.content and room > 0 else None
        )
    return contents


def _imports(tree: ast.Module) -> list[str]:
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    return [(getattr(node, "module", None) or alias.name).partition(".")[0] for node in nodes for alias in node.names]
