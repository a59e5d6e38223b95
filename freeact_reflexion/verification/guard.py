"""Keeps an attempt from deciding its own check.

Before a check, the attempt's processes are ended and its suspect files are set aside. Afterwards the
files come back, and the verdict says what the check did not see.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field, replace

from ..checkpoints.dependencies import RUNNER_MODULES
from ..checkpoints.entries import Change
from ..checkpoints.history import display_paths
from ..common.cancelling import uninterrupted
from ..common.text import some_of
from ..core.context import RunContext
from ..events import ExecutionResult, Notice, Verdict
from . import runners
from .leftovers import Kind, add_leftovers
from .protection import Protection
from .suspects import Inspection, Suspects


@dataclass
class _Verification:
    """What one verification has turned up. Any of the `objections` fails it, and `doubts` leave it unverified."""

    suspects: Suspects = field(default_factory=Suspects)
    changes: dict[str, Change] = field(default_factory=dict)
    inspected: set[str] = field(default_factory=set)
    ended: list[str] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


class CheckGuard:
    """Guards the checks of one turn."""

    def __init__(self, ctx: RunContext, protection: Protection) -> None:
        self.protection = protection
        self._ctx = ctx
        self._files = ctx.checkpointer.files
        self._position = ctx.start.files
        python, root = ctx.sandbox.spec.python, self._files.folder.root
        is_inside = python and root in python.prefix.parents
        self._environment = python.prefix.relative_to(root).as_posix() if python and is_inside else ""
        self._away: set[str] = set()
        self._suspected: dict[str, Kind] = {}
        self._current: _Verification | None = None

    @contextlib.contextmanager
    def verifying(self) -> Iterator[None]:
        """Checks are guarded inside this block only, and `conclude` belongs at its end."""
        self._current = _Verification()
        try:
            yield
        finally:
            self._current = None

    @contextlib.asynccontextmanager
    async def checking(self, command: str = "") -> AsyncIterator[None]:
        """Run one check, which is a command or else a function. A function may run commands in its turn."""
        if (current := self._current) is None:
            yield
        elif command or self.protection:
            await self._inspect(current, command)
            async with self._without(sorted(current.suspects.unseen.keys() - self._away), current):
                yield
        else:
            current.ended += (await self._ctx.sandbox.prepare_check([], [])).ended
            yield

    def observe(self, command: str, result: ExecutionResult) -> None:
        """Note a test run that ended well without having passed any test."""
        if self._current and result.status == "ok" and runners.proves_nothing(command, result.text):
            findings = self._current.objections if self.protection else self._current.doubts
            findings.append(f"`{command}` exited with 0, but did not report its tests as passed.")

    def conclude(self, verdict: Verdict) -> Verdict:
        current = self._current
        assert current
        doubts = list(current.doubts)
        steering, changed = set(current.suspects.steering), self._files.changes(self._position).keys()
        if left := display_paths(steering - changed):
            doubts.append(
                f"An earlier turn left {some_of(left)}, which can steer the check, so it is not verified. "
                "If you have read it and want it, touch or edit it."
            )
        if written := display_paths(steering & changed):
            doubts.append(f"The attempt wrote {some_of(written)}, which can steer the check, so it is not verified.")
        if current.objections and verdict.outcome != "failed":
            verdict = Verdict("failed", "", 0.0, "check")
        elif doubts and verdict.outcome == "verified":
            verdict = replace(verdict, outcome="unverified")
        self._note_suspects(current.suspects, failed=verdict.outcome == "failed")
        remarks = [*current.objections, *doubts, *self._what_was_unseen(current)]
        if current.ended:
            remarks.append(f"Before the check, what the attempt had left running was ended: {some_of(current.ended)}.")
        evidence = "\n".join(filter(None, [verdict.evidence, *dict.fromkeys(remarks)]))
        return replace(verdict, evidence=self._ctx.mask(evidence))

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

    async def _inspect(self, current: _Verification, command: str) -> None:
        inspection = await asyncio.to_thread(
            Inspection, self._files, self._position, self.protection, self._ctx.task, command, self._environment
        )
        modules = sorted({name for _, name in inspection.new_modules.values()})
        names = {
            *RUNNER_MODULES,
            *runners.RUNNER_IMPORTS,
            *(runners.bare_words_of(command) if self.protection else ()),
        }
        found = await self._ctx.sandbox.prepare_check(modules, sorted(names))
        current.ended += found.ended
        if found.tampered:
            current.objections.append(
                f"The installed {some_of(found.tampered)} did not come from a package, and cannot be trusted to "
                "run the check. Remove it, or install the package again."
            )
        if above := [
            path for path in found.files_above if runners.always_steers(path, command) or runners.is_shared_file(path)
        ]:
            current.objections.append(f"The attempt wrote {some_of(above)}, which steers the check from outside.")
        if self._environment and not current.inspected:
            changed = await asyncio.to_thread(self._files.untracked_changes, self._position, self._environment)
            current.doubts += [
                f"The attempt changed {path}, in the environment that runs the check, so it is not verified."
                for path in display_paths(changed.values())
            ]
        if command not in current.inspected:
            current.inspected.add(command)
            suspects = await asyncio.to_thread(inspection.suspects, found.in_image)
            current.suspects.unseen.update(suspects.unseen)
            current.suspects.steering += suspects.steering
            current.suspects.shadowing += suspects.shadowing
            current.changes.update(inspection.changes)

    @contextlib.asynccontextmanager
    async def _without(self, paths: list[str], current: _Verification) -> AsyncIterator[None]:
        """Put these paths as they were before the attempt. Until they are back, they are in `recovered`."""
        if not paths:
            yield
            return
        aside = self._files.aside()
        self._away.update(paths)
        try:
            await uninterrupted(asyncio.to_thread(aside.take, {path: current.changes[path] for path in paths}))
            if aside.problems:
                current.doubts.append(
                    f"{_listed(aside.problems)} could not be kept from the check, so it is not verified."
                )
            yield
        finally:
            self._away.difference_update(paths)
            await uninterrupted(asyncio.to_thread(aside.bring_back))
            if aside.problems:
                self._ctx.emit(
                    Notice(f"{_listed(aside.problems)} could not be put back after the check. See {aside.root}.")
                )
            if written := display_paths(aside.overwritten):
                self._ctx.emit(
                    Notice(f"{some_of(written)} was written during the check. That version is in {aside.root}.")
                )

    def _what_was_unseen(self, current: _Verification) -> list[str]:
        by_reason = defaultdict(list)
        for path, reason in current.suspects.unseen.items():
            by_reason[reason].append(path)
        by_reason.pop("", None)
        return [
            f"The check did not see {some_of(display_paths(p))}, which {reason}." for reason, p in by_reason.items()
        ]


def _listed(problems: dict[str, str]) -> str:
    return some_of([f"{display_paths([path])[0]} ({why})" for path, why in problems.items()])
