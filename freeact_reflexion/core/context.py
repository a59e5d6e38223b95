"""`RunContext`: everything that one run of the agent works with."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

from ..checkpoints.checkpointer import Checkpoint, Checkpointer
from ..common.masking import Masker
from ..events import Emit, Event, Progress, Usage
from ..models.base import Message, Model, Request
from ..models.conversation import Conversation
from ..models.model_client import Budget, ModelClient, Reply
from ..sandbox.protocol import OnTimeout, Sandbox
from ..storage.workspace import new_id
from .limits import Limits
from .operations import Operation
from .steering import Inbox

if TYPE_CHECKING:
    from .hooks import HookChain


class EventLog(Protocol):
    """Where a run's events are stored. `problem` says why they cannot be, while that is so."""

    problem: str

    def record(self, record: Event, run_id: str, parent_id: str | None) -> None: ...


@dataclass(frozen=True)
class RunContext:
    """One run: a turn, or the user's verdict on one. Every function of the core and every hook takes it first.

    `model` writes the actions, and `reflector` answers all other calls. `start` is the checkpoint that the turn
    began with. `events` lists what this run and its children have emitted so far. `on_timeout` is asked whether
    a long action may go on. `deps` is whatever the turn's caller gave for its own tools and hooks. `inbox` holds what
    the user sends meanwhile.
    """

    task: str
    session: str
    model: Model
    reflector: Model
    limits: Limits
    budget: Budget
    sandbox: Sandbox
    conversation: Conversation
    checkpointer: Checkpointer
    start: Checkpoint
    hooks: "HookChain"
    mask: Masker
    log: EventLog
    listener: Emit
    run_id: str = field(default_factory=new_id)
    parent_id: str | None = None
    on_timeout: OnTimeout = None
    events: list[Event] = field(default_factory=list, repr=False)
    deps: Any = field(default=None, repr=False)
    inbox: Inbox = field(default_factory=Inbox, repr=False)

    @property
    def usage(self) -> Usage:
        """The tokens and cost of the turn so far."""
        return self.budget.spent

    def emit(self, event: Event) -> None:
        """Send an event to the session's log and to whoever streams the turn."""
        if not isinstance(event, Progress):
            self.log.record(event, self.run_id, self.parent_id)
            self.events.append(event)
        self.listener(event)

    async def ask(self, instructions: str, question: str, purpose: str = "hook") -> str:
        """Ask the reflector model a single question. The call counts towards the turn's cost and limits."""
        reply = await self.call_model(Request(instructions, (Message("user", question),), purpose))
        return reply.message.text

    async def call_model(self, request: Request) -> Reply:
        """Send a request to `model` if its purpose is an action, and otherwise to `reflector`."""
        model = self.model if request.purpose == "action" else self.reflector
        request = await self.hooks.before_model_call(self, request)
        async with self.hooks.around(self, Operation("model_call", model.info.name, request)) as operation:
            reply = operation.result = await ModelClient(model, self.mask, self.budget, self.emit).call(request)
        await self.hooks.after_model_call(self, request, reply)
        return reply

    def child(self, task: str) -> "RunContext":
        """A context for a part of the work, with its own id and conversation. It shares this one's budget."""
        return replace(
            self, task=task, run_id=new_id(), parent_id=self.run_id, conversation=Conversation(), inbox=Inbox()
        )
