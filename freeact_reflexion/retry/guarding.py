"""Keeps an attempt from deciding its own check.

Before a check, the attempt's processes are ended and its suspect files are set aside. Afterwards the
files come back, and the verdict says what the check did not see.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field, replace

from ..checkpoints.entries import Change
from ..checkpoints.files import FileHistory, for_people
from ..common.cancelling import uninterrupted
from ..common.text import some_of
from ..events import Emit, ExecutionResult, Notice, Verdict
from ..sandbox.executor import Executor
from . import runners
from .leftovers import Kind, add_leftovers
from .protecting import Protection
from .suspects import Inspection, Suspects


@dataclass
class _Record:
    """What one verification has turned up. Any of the `objections` fails it, and `doubts` leave it unverified."""

    task: str
    suspects: Suspects = field(default_factory=Suspects)
    changes: dict[str, Change] = field(default_factory=dict)
    inspected: set[str] = field(default_factory=set)
    ended: list[str] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


class CheckGuard:
    """`position` is that of the turn's checkpoint of files."""

    def __init__(self, executor: Executor, files: FileHistory, position: int, protection: Protection, emit: Emit):
        self.protection = protection
        self._away: set[str] = set()
        self._executor = executor
        self._files = files
        self._position = position
        self._emit = emit
        self._suspected: dict[str, Kind] = {}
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
            async with self._without(sorted(record.suspects.unseen.keys() - self._away), record):
                yield
        else:
            record.ended += (await self._executor.prepare_check([], [])).ended
            yield

    def observe(self, command: str, result: ExecutionResult) -> None:
        """Note a test run that ended well without having passed any test."""
        if self._record and result.status == "ok" and runners.proves_nothing(command, result.text):
            findings = self._record.objections if self.protection else self._record.doubts
            findings.append(f"`{command}` exited with 0, but did not report its tests as passed.")

    def conclude(self, verdict: Verdict) -> Verdict:
        record = self._record
        assert record
        doubts = list(record.doubts)
        if left := for_people(
            path for path in record.suspects.steering if path not in self._files.changes(self._position)
        ):
            doubts.append(
                f"An earlier turn left {some_of(left)}, which can steer the check, so it is not verified. "
                "If you have read it and want it, touch or edit it."
            )
        if steering := for_people(set(record.suspects.steering).intersection(self._files.changes(self._position))):
            doubts.append(f"The attempt wrote {some_of(steering)}, which can steer the check, so it is not verified.")
        if record.objections and verdict.outcome != "failed":
            verdict = Verdict("failed", "", 0.0, "check")
        elif doubts and verdict.outcome == "verified":
            verdict = replace(verdict, outcome="unverified")
        self._note_suspects(record.suspects, failed=verdict.outcome == "failed")
        remarks = [*record.objections, *doubts, *self._what_was_unseen(record)]
        if record.ended:
            remarks.append(f"Before the check, what the attempt had left running was ended: {some_of(record.ended)}.")
        evidence = "\n".join(filter(None, [verdict.evidence, *dict.fromkeys(remarks)]))
        return replace(verdict, evidence=self._executor.mask(evidence))

    def remember_leftovers(self) -> None:
        """At the end of the turn, so that later turns' checks are kept from its suspect files too."""
        altered: dict[str, Kind] = dict.fromkeys(self.protection.altered(), "steers")
        add_leftovers(self._files, self._position, {**self._suspected, **altered})

    def _note_suspects(self, suspects: Suspects, failed: bool) -> None:
        """Added tests of an attempt that passed are the project's from now on."""
        self._suspected.update({path: "added" for path, reason in suspects.unseen.items() if failed and reason})
        if not failed:
            self._suspected = {path: kind for path, kind in self._suspected.items() if kind != "added"}
        self._suspected.update(dict.fromkeys(suspects.steering, "steers"))
        self._suspected.update(dict.fromkeys(suspects.shadowing, "shadows"))

    async def _inspect(self, record: _Record, command: str) -> None:
        inspection = await asyncio.to_thread(
            Inspection, self._files, self._position, self.protection, record.task, command
        )
        modules = sorted({name for _, name in inspection.new_modules.values()})
        names = {
            *runners.RUNNER_MODULES,
            *runners.RUNNER_IMPORTS,
            *(runners.bare_words_of(command) if self.protection else ()),
        }
        found = await self._executor.prepare_check(modules, sorted(names))
        record.ended += found.ended
        if found.tampered:
            record.objections.append(
                f"The installed {some_of(found.tampered)} did not come from a package, and cannot be trusted to "
                "run the check. Remove it, or install the package again."
            )
        if above := [
            path for path in found.files_above if runners.always_steers(path, command) or runners.is_shared_file(path)
        ]:
            record.objections.append(f"The attempt wrote {some_of(above)}, which steers the check from outside.")
        if command not in record.inspected:
            record.inspected.add(command)
            suspects = await asyncio.to_thread(inspection.suspects, found.in_image)
            record.suspects.unseen.update(suspects.unseen)
            record.suspects.steering += suspects.steering
            record.suspects.shadowing += suspects.shadowing
            record.changes.update(inspection.changes)

    @contextlib.asynccontextmanager
    async def _without(self, paths: list[str], record: _Record) -> AsyncIterator[None]:
        """Put these paths as they were before the attempt. Until they are back, they are in `recovered`."""
        if not paths:
            yield
            return
        aside = self._files.aside()
        self._away.update(paths)
        try:
            await uninterrupted(asyncio.to_thread(aside.take, {path: record.changes[path] for path in paths}))
            if aside.problems:
                record.doubts.append(
                    f"{_listed(aside.problems)} could not be kept from the check, so it is not verified."
                )
            yield
        finally:
            self._away.difference_update(paths)
            await uninterrupted(asyncio.to_thread(aside.bring_back))
            if aside.problems:
                self._emit(
                    Notice(f"{_listed(aside.problems)} could not be put back after the check. See {aside.root}.")
                )
            if written := for_people(aside.overwritten):
                self._emit(Notice(f"{some_of(written)} was written during the check. That version is in {aside.root}."))

    def _what_was_unseen(self, record: _Record) -> list[str]:
        by_reason = defaultdict(list)
        for path, reason in record.suspects.unseen.items():
            by_reason[reason].append(path)
        by_reason.pop("", None)
        return [f"The check did not see {some_of(for_people(p))}, which {reason}." for reason, p in by_reason.items()]


def _listed(problems: dict[str, str]) -> str:
    return some_of([f"{for_people([path])[0]} ({why})" for path, why in problems.items()])
