"""Stops a call at the first input that has drifted, before the skill reads it."""

from __future__ import annotations

import os
from typing import Any

from . import InputsChanged
from .checking import Check
from .rollback import Rollback
from .watcher import Json, Watcher


class Guard(Watcher):
    """`cases` are each skill's. Unless it `stops`, it only takes note."""

    def __init__(self, cases: dict[str, list[list[Json]]], stops: bool) -> None:
        super().__init__(cases)
        self._cases = cases
        self._stops = stops
        self._checks: dict[str, Check] = {}
        self._rollback = Rollback()

    def on_call(self, skill: str, function: str) -> None:
        """Look at the files that the code names too, so that most drift is found before anything has run."""
        check = self._check(skill)
        literals = set(map(os.path.normpath, check.use.literals))
        for then in (then for case in check.cases for then in case):
            if then["function"] == function and not then["parameter"] and then["name"] in literals:
                self.read(skill, then["name"], possible=True, is_database=then["profile"]["kind"] == "database")
        self._stop_if_drifted()

    def on_input(self, skill: str, entry: Json) -> None:
        self._check(skill).add(entry)
        if not entry["possible"]:
            self._stop_if_drifted()

    def on_effect(self, skill: str, event: str, arguments: tuple[Any, ...]) -> None:
        self._stop_if_drifted()  # Again, in case the skill has caught it.
        if self._stops and (event != "sqlite3.connect" or self._check(skill).use.writes_sql):
            self._rollback.before(event, arguments)

    def finish(self, has_failed: bool) -> Json:
        """`lost` names what a stopped call has done that could not be taken back."""
        stopped = self._has_stopped()
        if stopped:
            self._rollback.undo()
        self._rollback.close()
        lost = list(dict.fromkeys(self._rollback.lost)) if stopped else []
        return {"reports": [check.report(has_failed or stopped) for check in self._checks.values()], "lost": lost}

    def _check(self, skill: str) -> Check:
        if skill not in self._checks:
            self._checks[skill] = Check(skill, self._cases[skill], self)
        return self._checks[skill]

    def _has_stopped(self) -> bool:
        return self._stops and any(check.found.drift for check in self._checks.values())

    def _stop_if_drifted(self) -> None:
        if self._has_stopped():
            raise InputsChanged
