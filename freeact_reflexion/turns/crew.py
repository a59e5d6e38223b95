"""The parts of an agent, and what they share for the length of one call of it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..common.approval import Approver
from ..events import Emit, Event, Notice, Progress
from ..models.base import Model
from ..models.calling import Budget, Caller
from ..reflection.learner import Learner
from ..reflection.memory import Memory
from ..reflection.reflector import Reflector
from ..sandbox.executor import Executor
from ..sessions.session import Session
from ..sessions.state import PastTurn
from ..skills.library import Library
from ..skills.proposing import Work
from ..skills.saving import Saver


@dataclass(frozen=True)
class Crew:
    """What an agent keeps from turn to turn."""

    executor: Executor
    library: Library
    memory: bool | Memory
    reflect: bool
    reflector_model: Model | None
    system_extension: str
    approve: Approver | None

    def open_memory(self, on_notice: Callable[[str], None] | None = None) -> Memory | None:
        return Memory(self.executor.workspace.memory, on_notice) if self.memory is True else self.memory or None


class Shift:
    """One turn, or one verdict on a turn. Its events go to the session's log, and to `listener`."""

    def __init__(self, crew: Crew, model: Model, session: Session, listener: Emit) -> None:
        self.crew = crew
        self.session = session
        self.happened: list[Event] = []
        self.actor = Caller(model, crew.executor.mask, Budget(), self.emit)
        self.helper = replace(self.actor, model=crew.reflector_model or model)
        self.saver = Saver(crew.library, crew.executor, self.helper, self.emit)
        self._listener = listener

    def emit(self, event: Event) -> None:
        if not isinstance(event, Progress):
            self.session.record(event)
            self.happened.append(event)
        self._listener(event)

    def learner_of(self, turn: PastTurn) -> Learner:
        crew, loop = self.crew, asyncio.get_running_loop()

        def tell(text: str) -> None:
            loop.call_soon_threadsafe(self.emit, Notice(text))

        reflector = Reflector(self.helper) if crew.reflect else None
        return Learner(turn.task, self.session.id, crew.open_memory(tell), reflector, self.emit, turn.learning)

    def work_of(self, turn: PastTurn, answer: str, verified: bool) -> Work:
        earlier = tuple(step for past in self.session.state.turns[:-1] for step in past.steps)
        files, steps, taught = self.session.timeline.files, tuple(turn.steps), self.learner_of(turn).taught
        return Work(turn.task, answer, self.session.id, earlier, steps, verified, files, turn.start.files, taught)
