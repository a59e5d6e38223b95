"""Decides when edited modules are reloaded, and says when old code still runs."""

from __future__ import annotations

import dis
import gc
import os
import traceback
import weakref
from collections.abc import Iterator
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any

from . import own_modules
from .rebinding import FromImports, OldCode

MAX_ERROR = 300

_MAGICS = {"run_line_magic", "run_cell_magic"}


class Reloader:
    """Looks at the files before each action, and again before a statement that may run their code."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.imports = FromImports()
        self._namespace = namespace
        self._notes: list[str] = []
        self._broken: dict[str, bytes | None] = {}  # The edits that did not load,
        self._problem = ""  # why not,
        self._is_told = False  # and whether an action's result has said so.
        self._has_run_own_code = False  # In the last statement.

    def before_action(self) -> None:
        self._refresh(retry=False)

    def before_statement(self, code: CodeType) -> None:
        if not own_modules.sources:
            return
        self._tell_late_edits()
        names = {name for part in _parts(code) for name in part.co_names}
        if any(map(self._is_own, names)):
            self._refresh(retry=self._problem not in self._notes)  # What it lacked may be there by now.
            self._tell_problem()
            self._has_run_own_code = True
        elif names & _MAGICS or any(dis.opmap["IMPORT_NAME"] in part.co_code[::2] for part in _parts(code)):
            self._refresh(retry=False)

    def take_notes(self) -> list[str]:
        self._tell_late_edits()
        if self._broken and not self._is_told and own_modules.edited() == self._broken:
            self._tell_problem()
        notes, self._notes = list(dict.fromkeys(self._notes)), []
        return notes

    def _tell_late_edits(self) -> None:
        """A loop or a function that edits a module and then calls it has run the old code."""
        edited = own_modules.edited() if self._has_run_own_code else {}
        self._has_run_own_code = False
        if edited and edited != self._broken:
            files = ", ".join(map(_file, edited))
            self._notes.append(f"[{files} changed while a statement ran. Only later statements run the new code.]")

    def _tell_problem(self) -> None:
        if self._broken:
            self._notes.append(self._problem)
            self._is_told = True

    def _is_own(self, name: str) -> bool:
        """Whether a name stands for something from the user's modules, or from an action, which may call those."""
        value = self._namespace.get(name)
        if issubclass(type(value), ModuleType):
            module = vars(value).get("__name__")
            return any(own == module or own.startswith(f"{module}.") for own in list(own_modules.sources))
        module = (value if issubclass(type(value), (type, FunctionType)) else type(value)).__module__
        origins = [name, module, *(origin for origin, _ in self.imports.origins(name))]
        return module == "__main__" or any(origin in own_modules.sources for origin in origins)

    def _refresh(self, retry: bool) -> None:
        edited = own_modules.edited()
        for name in [name for name, content in edited.items() if content is None]:
            self._notes.append(f"[{_file(name)} is gone. What was imported from it still runs the old code.]")
            own_modules.forget(name)
            del edited[name]
        if edited == self._broken and not retry:
            return
        self._broken = {}
        if not edited:
            return
        modules = own_modules.with_importers(edited)
        old_code = OldCode(modules)
        try:
            own_modules.reload(modules)
        except BaseException as error:
            files = ", ".join(map(_file, edited))
            self._problem = f"[The old code still runs, since the edit to {files} does not load: {_summary(error)}]"
            self._broken, self._is_told = edited, False
            if isinstance(error, KeyboardInterrupt):
                raise
            return
        members = old_code.enum_members()
        if gone := old_code.replace(self._namespace, self.imports):
            self._notes.append(f"[Removed from their module, but still here with the old code: {', '.join(gone)}]")
        del old_code
        if held := _still_held(members):
            self._notes.append(f"[Reloaded, so values made before no longer equal the new ones: {', '.join(held)}]")


def _still_held(members: list[weakref.ref[Enum]]) -> list[str]:
    """The enums of which a variable or an object still holds an old member."""
    if members:
        gc.collect()
    return sorted({type(member).__name__ for reference in members if (member := reference()) is not None})


def _parts(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _parts(constant)


def _file(module: str) -> str:
    return own_modules.sources[module].path.removeprefix(os.getcwd() + os.sep)


def _summary(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error}"[:MAX_ERROR]
    return traceback.format_exception_only(type(error), error)[0].strip()[:MAX_ERROR]
