"""Checks a file for drift when the model does a verified skill's job in code of its own."""

import ast
import asyncio
import contextlib
import posixpath
import re
from collections.abc import Collection, Iterator
from typing import Any

from ...common.syntax import parse
from ...core.context import RunContext
from ...errors import InputError
from ...events import Step
from ...sandbox import drift_jobs
from ...sandbox.drift_jobs import DriftReport, Inputs
from ...sandbox.jobs import JobError
from ..library import Library
from .store import ProfileStore

SKILLS_TRIED = 3
_FILE_NAME = re.compile(r"[^\n]{1,200}\.\w{1,8}")


class SameJob:
    """It is the same job if the task finds the skill, and names a file of the series that the skill was made on."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._seen: set[str] = set()

    async def drift_in(
        self, ctx: RunContext, step: Step, profiled: Collection[str], called: Collection[str]
    ) -> DriftReport | None:
        """Each file is looked at once in a turn, and not at all if the step has `called` a guarded skill."""
        paths = [path for path in _file_names_in(step.code) if path in ctx.task and path not in self._seen]
        self._seen.update(paths)
        if called or not paths:
            return None
        with contextlib.suppress(InputError, JobError):  # A call of the skill would say what is wrong with it.
            for name, cases in await asyncio.to_thread(self._skills_for, ctx.task, profiled):
                for path, then in _in_series(paths, cases):
                    place = (then["function"], then["parameter"], path)
                    if (report := await drift_jobs.check_file(ctx.sandbox, name, cases, *place)).drift:
                        return report
        return None

    def _skills_for(self, task: str, profiled: Collection[str]) -> list[tuple[str, list[Inputs]]]:
        found, store = self._library.search(task, SKILLS_TRIED), ProfileStore(self._library)
        return [(s.name, store.of(s).inputs) for s in found if s.name in profiled and s.status == "verified"]


def _file_names_in(code: str) -> list[str]:
    values = (node.value for node in ast.walk(parse(code) or ast.Pass()) if isinstance(node, ast.Constant))
    return list(dict.fromkeys(value for value in values if isinstance(value, str) and _FILE_NAME.fullmatch(value)))


def _in_series(paths: list[str], cases: list[Inputs]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each path whose name differs from that of an input by its date or number alone, with that input."""
    inputs = {
        _series(then["name"]): then for case in cases for then in case if then["parameter"] and then.get("direct")
    }
    return ((path, inputs[series]) for path in paths if (series := _series(path)) in inputs)


def _series(path: str) -> str:
    from ..extraction.periods import without_periods

    return re.sub(r"\d+", "", without_periods(posixpath.basename(path))).casefold()
