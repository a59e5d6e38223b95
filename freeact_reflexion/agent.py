"""`CodeActAgent`: the front door."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Unpack

from .checkpoints.diffs import unified_diff
from .common.approval import Approver
from .common.cancelling import uninterrupted
from .errors import InputError
from .events import Emit, Event, Restored, Usage
from .models.base import Model
from .reflection.memory import Memory
from .sandbox.executor import Executor
from .sessions.log import find_session
from .sessions.session import Session
from .skills.library import Library
from .storage.workspace import new_id
from .turns import feedback, playing
from .turns.crew import Crew, Shift
from .turns.options import Options, RunOptions, bounded, checked_task
from .turns.turn import Turn


class CodeActAgent:
    """Solves tasks by running code in `executor`, and learns in that executor's workspace.

    `session` resumes a session by its id, or the "last". `model` may be replaced between turns.
    """

    def __init__(
        self,
        model: Model,
        executor: Executor,
        *,
        reflect: bool = True,
        reflector_model: Model | None = None,
        memory: bool | Memory = True,
        skills: bool = True,
        system_extension: str | None = None,
        approve: Approver | None = None,
        session: str | None = None,
    ) -> None:
        for given in (model, reflector_model or model):
            if not (hasattr(given, "stream") and hasattr(given, "info")):
                raise InputError(f"{given!r} is not a model. Pass one such as Claude(), or load_model(NAME).")
        if not isinstance(executor, Executor):
            raise InputError("executor= takes the `executor` of an execution environment.")
        if not isinstance(memory, bool | Memory):
            raise InputError(f"memory= takes True, False or Memory(path), not {memory!r}.")
        self.model = model
        self.session = find_session(executor.workspace, session) if session else new_id()
        library = Library.of(executor.spec, executor.workspace, saved=skills)
        extension = bounded(system_extension or "", "system_extension")
        self._crew = Crew(executor, library, memory, reflect, reflector_model, extension, approve)

    @property
    def usage(self) -> Usage:
        """The whole session's tokens and cost."""
        return self._opened.state.usage if self._opened else Usage()

    @property
    def _opened(self) -> Session | None:
        """It belongs to the environment, so that a later agent there can take it over."""
        return self.executor.tenancy.sessions.get(self.session)

    @property
    def executor(self) -> Executor:
        return self._crew.executor

    @property
    def memory(self) -> Memory | None:
        """Where its lessons are kept, unless memory is off."""
        return self._crew.open_memory()

    def run(self, task: str, **options: Unpack[RunOptions]) -> Turn:
        """Set a task. docs/python.md describes the options."""
        checked = checked_task(task), Options.of(options)

        async def play(emit: Emit) -> None:
            async with self._shift(emit) as shift:
                await playing.play(shift, *checked)

        return Turn(play)

    async def undo(self) -> Restored:
        """Revert the last turn: files, variables and conversation. Lessons and skills are kept."""
        async with self._rewinding() as session:
            return await session.undo()

    async def redo(self) -> Restored:
        """Take back the last undo."""
        async with self._rewinding() as session:
            return await session.redo()

    async def tasks(self) -> list[str]:
        """The tasks of this session's turns, less those that were undone."""
        return [turn.task for turn in (await self._session()).state.turns]

    async def diff(self) -> str:
        """What the last turn did to the files, as a unified diff."""
        session = await self._session()
        if not session.state.turns:
            return ""
        return await asyncio.to_thread(unified_diff, session.timeline.files, session.state.turns[-1].start.files)

    async def clear(self) -> None:
        """Begin a new session, with no conversation and a fresh kernel. Files, lessons and skills stay.

        While another agent has worked in the same kernel, its variables stay too.
        """
        tenancy = self.executor.tenancy
        with tenancy.held():
            if tenancy.kernel_users <= {self.session}:
                await self.executor.reset()
                if self._opened:
                    self._opened.conversation.tell("[The kernel was reset, so all variables and imports are gone.]")
            tenancy.kernel_users.discard(self.session)
            self.session = new_id()

    async def accept(self) -> list[Event]:
        """Say that the last turn was right, which confirms its lessons and its skill."""
        return await self._events_of(feedback.accept)

    async def correct(self, why: str = "") -> list[Event]:
        """Say that the last turn was wrong. It is reflected on, and `why` is kept as a taught lesson."""
        return await self._events_of(lambda shift: feedback.correct(shift, why.strip()))

    async def save_skill(self, name: str | None = None) -> list[Event]:
        """Make a skill of the last turn's work, even if that needs the network or host tools."""
        return await self._events_of(lambda shift: feedback.save_skill(shift, name))

    async def _events_of(self, work: Callable[[Shift], Awaitable[None]]) -> list[Event]:
        happened: list[Event] = []
        async with self._shift(happened.append) as shift:
            await work(shift)
        return happened

    @asynccontextmanager
    async def _shift(self, emit: Emit) -> AsyncIterator[Shift]:
        tenancy = self._crew.executor.tenancy
        with tenancy.held():
            tenancy.last_user = self.session
            tenancy.kernel_users.add(self.session)
            yield Shift(self._crew, self.model, await self._session(), emit)

    @asynccontextmanager
    async def _rewinding(self) -> AsyncIterator[Session]:
        tenancy = self._crew.executor.tenancy
        with tenancy.held():
            if tenancy.last_user not in ("", self.session):
                raise InputError("Another agent has since worked in this environment, and would lose that work.")
            yield await self._session()

    async def _session(self) -> Session:
        async def open_session() -> None:
            opened = await asyncio.to_thread(Session.of, self.executor, self.session, self.model.info.name)
            self.executor.tenancy.sessions[opened.id] = opened

        if self._opened is None:
            await uninterrupted(open_session())
        assert self._opened
        return self._opened
