"""Keeps an attempt from deciding its own check.

Before a check, the attempt's processes are ended and its suspect files are set aside. Afterwards the
files come back, and the verdict says what the check did not see.
"""

import asyncio
import contextlib
import shutil
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field, replace

from ..checkpoints.files import FileHistory, FileReport, for_people
from ..common.cancelling import uninterrupted
from ..common.text import some_of
from ..events import Emit, ExecutionResult, Notice, Verdict
from ..sandbox.executor import Executor
from . import runners
from .protecting import Protection
from .suspects import Inspection, Suspects


@dataclass
class _Record:
    """What one verification has turned up. Any of the `objections` fails it, and `doubts` leave it unverified."""

    task: str
    suspects: Suspects = field(default_factory=Suspects)
    inspected: set[str] = field(default_factory=set)
    ended: list[str] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


class CheckGuard:
    """`position` is that of the turn's checkpoint of files. `set_aside` lists the paths that are away just now."""

    def __init__(self, executor: Executor, files: FileHistory, position: int, protection: Protection, emit: Emit):
        self.protection = protection
        self.set_aside: list[str] = []
        self._executor = executor
        self._files = files
        self._position = position
        self._emit = emit
        self._record: _Record | None = None

    @contextlib.contextmanager
    def verifying(self, task: str) -> Iterator[None]:
        """Checks are guarded inside this block only, and `conclude` belongs at its end."""
        self._record = _Record(task)
        try:
            yield
        finally:
            self._record = None

    @contextlib.asynccontextmanager
    async def checking(self, command: str = "") -> AsyncIterator[None]:
        """Run one check, which is a command or else a function. A function may run commands in its turn."""
        if (record := self._record) is None:
            yield
        elif command or self.protection:
            await self._inspect(record, command)
            async with self._without(sorted(record.suspects.unseen.keys() - set(self.set_aside)), record):
                yield
        else:
            record.ended += (await self._executor.prepare_check([], [])).ended
            yield

    def observe(self, command: str, result: ExecutionResult) -> None:
        """Note a test run that ended well without having passed any test."""
        if self._record and result.status == "ok" and runners.proves_nothing(command, result.text):
            findings = self._record.objections if self.protection else self._record.doubts
            findings.append(f"`{command}` exited with 0, but reported no test as passed.")

    def conclude(self, verdict: Verdict) -> Verdict:
        record = self._record
        assert record
        doubts = list(record.doubts)
        if steering := for_people(record.suspects.steering):
            doubts.append(f"The attempt wrote {some_of(steering)}, which can steer the check, so it is not verified.")
        if record.objections and verdict.outcome != "failed":
            verdict = Verdict("failed", "", 0.0, "check")
        elif doubts and verdict.outcome == "verified":
            verdict = replace(verdict, outcome="unverified")
        remarks = [*record.objections, *doubts, *self._what_was_unseen(record)]
        if record.ended:
            remarks.append(f"Before the check, what the attempt had left running was ended: {some_of(record.ended)}.")
        evidence = "\n".join(filter(None, [verdict.evidence, *dict.fromkeys(remarks)]))
        return replace(verdict, evidence=self._executor.mask(evidence))

    async def _inspect(self, record: _Record, command: str) -> None:
        inspection = await asyncio.to_thread(
            Inspection, self._files, self._position, self.protection, record.task, command
        )
        modules = sorted({name for _, name in inspection.new_modules.values()})
        names = {*runners.RUNNER_MODULES, *(runners.programs_of(command) if self.protection else ())}
        found = await self._executor.prepare_check(modules, sorted(names))
        record.ended += found.ended
        if found.tampered:
            record.objections.append(
                f"The installed {some_of(found.tampered)} did not come from a package, and cannot be trusted to "
                "run the check. Remove it, or install the package again."
            )
        if above := [
            path for path in found.files_above if runners.always_steers(path, command) or runners.may_steer(path)
        ]:
            record.objections.append(f"The attempt wrote {some_of(above)}, which steers the check from outside.")
        if command not in record.inspected:
            record.inspected.add(command)
            suspects = await asyncio.to_thread(inspection.suspects, found.in_image)
            record.suspects.unseen.update(suspects.unseen)
            record.suspects.steering += suspects.steering

    @contextlib.asynccontextmanager
    async def _without(self, paths: list[str], record: _Record) -> AsyncIterator[None]:
        """Put these paths as they were before the attempt. Until they are back, `recovered` holds a copy."""
        if not paths:
            yield
            return
        pid, position = await self._executor.pid(), self._files.position
        away = asyncio.ensure_future(asyncio.to_thread(self._files.restore, self._position, pid, paths))
        self.set_aside += paths
        try:
            if problems := (await uninterrupted(away)).problems:
                record.doubts.append(f"{_listed(problems)} could not be kept from the check, so it is not verified.")
            yield
        finally:
            self.set_aside = [path for path in self.set_aside if path not in paths]
            await uninterrupted(self._bring_back(away.result(), position, pid, paths))

    async def _bring_back(self, away: FileReport, position: int, pid: int | None, paths: list[str]) -> None:
        back = await asyncio.to_thread(self._files.restore, position, pid, paths)
        if back.problems:
            where = f" The attempt's version is in {away.recovered}." if away.recovered else ""
            self._emit(Notice(f"{_listed(back.problems)} could not be put back after the check.{where}"))
            return
        for folder in filter(None, (away.recovered, back.recovered)):
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    def _what_was_unseen(self, record: _Record) -> list[str]:
        by_reason = defaultdict(list)
        for path, reason in record.suspects.unseen.items():
            by_reason[reason].append(path)
        by_reason.pop("", None)
        return [f"The check did not see {some_of(for_people(p))}, which {reason}." for reason, p in by_reason.items()]


def _listed(problems: dict[str, str]) -> str:
    return some_of([f"{for_people([path])[0]} ({why})" for path, why in problems.items()])
