"""Checks what a skill has taken in against its stored cases, weighed by its code as that is now."""

from __future__ import annotations

import ast
import importlib.util
import pathlib
from dataclasses import replace

from ..runtime import skill_finder
from .code_reading import use_of
from .code_use import CodeUse
from .comparing import Comparison, compare, for_keeping
from .watcher import MAX_INPUTS, Json, Watcher

MAX_KEPT_INPUTS = 24
_KEPT_FACTS = ("name", "function", "parameter", "direct")


class Check:
    """One skill's check. `drifted` lists the inputs that have changed."""

    def __init__(self, skill: str, cases: list[list[Json]], watcher: Watcher) -> None:
        self.skill, self.cases = skill, cases
        self.found = Comparison()
        self.drifted: list[Json] = []
        self._watcher = watcher
        self._code = use_of(_sources(skill))
        self._compared: dict[int, Json] = {}

    @property
    def use(self) -> CodeUse:
        return replace(self._code, arguments=self._watcher.texts.get(self.skill, set()))

    def add(self, entry: Json) -> None:
        """An argument that merely names a file may be an output, unless a stored case has read it."""
        ways = {(then["function"], then["parameter"]) for case in self.cases for then in case}
        is_expected = not entry["parameter"] or (entry["function"], entry["parameter"]) in ways
        if id(entry) in self._compared or (entry["possible"] and not is_expected):
            return
        self._compared[id(entry)] = entry
        try:
            found = compare(entry, self.cases, self.use)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            problem = f"the skill's profile could not be applied ({error!r})"
            found = Comparison(unchecked=[f"{entry['name']} was not checked, since {problem}."])
        self.found.drift += found.drift
        self.found.unchecked += found.unchecked
        self.drifted += [entry] if found.drift else []

    def report(self, has_failed: bool) -> Json:
        """`inputs` is what a profile would need in order to take this call as usual."""
        unchecked, called = list(self.found.unchecked), self._watcher.called.get(self.skill, set())
        should_have_read = called & {then["function"] for case in self.cases for then in case}
        if should_have_read and not (self._compared or has_failed):
            unchecked.append(f"Nothing was checked, since {self.skill} was not seen to read a file.")
        if self.skill in self._watcher.forked:
            unchecked.append(f"What {self.skill} read in other processes was not checked.")
        if self.skill in self._watcher.overflowed:
            unchecked.append(f"Only the first {MAX_INPUTS:,} inputs were checked.")
        others = [entry for entry in self._compared.values() if not any(entry is one for one in self.drifted)]
        inputs = kept_inputs([*self.drifted, *others], self.use) if self.drifted else []
        return {"skill": self.skill, "drift": self.found.drift, "unchecked": unchecked, "inputs": inputs}


def kept_inputs(entries: list[Json], use: CodeUse) -> list[Json]:
    """Of a large folder, a file of each layout is kept before a second one of any."""
    layouts: dict[str, int] = {}

    def rank(entry: Json) -> int:
        layout = str([[column["name"] for column in table["columns"]] for table in entry["profile"]["tables"]])
        layouts[layout] = layouts.get(layout, 0) + 1
        return layouts[layout]

    chosen = sorted(entries, key=rank)[:MAX_KEPT_INPUTS]
    return [{**{key: e[key] for key in _KEPT_FACTS}, "profile": for_keeping(e["profile"], use)} for e in chosen]


def _sources(skill: str) -> list[str]:
    """Its code, and that of the skills that it imports. What `load_table` copes with is known without reading it."""
    names, sources = [skill], []
    for name in names:
        for file in skill_finder.source_files(name):
            sources.append(importlib.util.decode_source(pathlib.Path(file).read_bytes()))
            for node in ast.walk(ast.parse(sources[-1])):
                for alias in node.names if isinstance(node, (ast.Import, ast.ImportFrom)) else ():
                    module = (getattr(node, "module", None) or alias.name).partition(".")[0]
                    names += [] if module in (*names, "load_table") else [module]
    return sources
