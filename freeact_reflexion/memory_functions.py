"""`remember` and `search_sessions`, which every kernel has. They act for the turn that is running."""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable, Collection, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Literal

from .errors import InputError
from .events import RuleKept, Scope
from .sandbox.host_tools import HostTool
from .sessions.search import search_turns
from .storage.workspace import Workspace

FOUND = 5


@dataclass(frozen=True)
class Caller:
    """The running turn. It has no `keep` if it may not keep rules, and does not `search` if its memory is off."""

    turn: str = ""
    keep: Callable[[str, Scope, int | None], Awaitable[RuleKept]] | None = None
    search: bool = True
    on_notice: Callable[[str], None] = partial(print, file=sys.stderr)  # noqa: RUF009


class MemoryFunctions:
    """A program's own tool of the same name, which is among the `taken` names, stays in the place of ours."""

    def __init__(self, workspace: Workspace, taken: Collection[str]) -> None:
        self._workspace = workspace
        self._caller = Caller()
        tools = (HostTool(function, "nowhere", harmless=True) for function in (self.remember, self.search_sessions))
        self.tools = {tool.name: tool for tool in tools if tool.name not in taken}

    @contextlib.contextmanager
    def serving(self, caller: Caller) -> Iterator[None]:
        self._caller = caller
        try:
            yield
        finally:
            self._caller = Caller()

    async def remember(
        self, text: str, scope: Literal["project", "user"] = "project", replaces: int | None = None
    ) -> int:
        """Keep the user's exact words as a standing rule, in place of the rule `replaces`. Return its id."""
        if self._caller.keep is None:
            raise InputError("No rule can be kept here: memory is off, or this is not a task that a user typed.")
        return (await self._caller.keep(text, scope, replaces)).rule.id

    async def search_sessions(self, words: str) -> list[dict[str, Any]]:
        """Past turns of this project, best first: task, answer, date, verdict, skills, code, and whether undone."""
        caller = self._caller
        if not caller.search:
            raise InputError("Past sessions cannot be searched, since memory is off.")
        found = await asyncio.to_thread(search_turns, self._workspace, words, FOUND, caller.on_notice, caller.turn)
        return list(map(asdict, found))
