"""Requests for approval that are events. They are answered by id, while the turn waits or after it has stopped."""

import asyncio
import secrets
from collections.abc import Collection

from ..common.decisions import Decision, Proposal
from ..common.masking import LABEL
from ..common.text import fenced, paragraphs
from ..core.context import RunContext
from ..core.continuation import Continuation
from ..core.stream import Turn
from ..errors import InputError
from ..events import ActionFinished, ApprovalClosed, ApprovalRequested, AttemptStarted, Emit, Usage
from ..models.model_client import Reply
from ..tools.inputs import Inputs
from .records import Waiting
from .session import Session
from .state import PendingApproval

# The variables and the conversation hold these already.
_NOT_NEEDED_AGAIN = ("inputs", "images")
_STORED_WITHOUT_SECRET = (
    "[The user approved this action, but it has not run. It held a secret, which was not stored over the restart. "
    "Write the action again, and have it read that value from the environment.]"
)


class ApprovalRequests:
    """Those of one running `turn`. Make it in that turn's task. `options` names those that the turn was given."""

    def __init__(self, session: Session, turn: Turn, options: Collection[str], inputs: Inputs | None) -> None:
        self.turn = turn
        self._session = session
        self._options = tuple(name for name in options if name not in _NOT_NEEDED_AGAIN)
        self._unsaved_inputs = inputs.packed if inputs else None
        self._task = asyncio.current_task()
        self._waiting: dict[str, tuple[asyncio.Future[Decision], Emit]] = {}
        self._decided: dict[Proposal, Decision] = {}

    async def ask(self, ctx: RunContext, proposal: Proposal) -> Decision:
        proposal = Proposal(proposal.kind, ctx.mask(proposal.code))
        if decision := self._decided.pop(proposal, None):
            return decision
        is_inside_action = proposal.kind == "tool" or ctx.parent_id is not None
        if not is_inside_action:  # Otherwise the kernel is busy, and was saved before its action.
            await self._session.save_for_restart(self._unsaved_inputs)
            self._unsaved_inputs = None
            for notice in self._session.take_notices():
                ctx.emit(notice)
        id, answer = secrets.token_hex(12), asyncio.Future[Decision]()
        self._waiting[id] = answer, ctx.emit
        self._session.record(Waiting(id, is_inside_action, self.turn.inbox.delivered, self._options))
        ctx.emit(ApprovalRequested(id, proposal.kind, proposal.code))
        try:
            return await answer
        finally:
            # A shutdown, or the loss of whoever streamed the turn, leaves the request open.
            if self._waiting.pop(id, None) and (self.turn.was_cancelled or not self._is_stopping):
                ctx.emit(ApprovalClosed(id, answered=False))

    async def answer(self, id: str, decision: Decision) -> bool:
        """Return whether the turn was waiting for it. If the turn is stopping, this returns once it has."""
        if self._task and self._is_stopping:
            await asyncio.wait([self._task])
        if id not in self._waiting or self._waiting[id][0].done():
            return False
        answer, emit = self._waiting.pop(id)
        emit(ApprovalClosed(id, answered=True))
        answer.set_result(decision)
        return True

    def continuation(self, pending: PendingApproval, decision: Decision) -> Continuation:
        """Where the stopped turn goes on. The `decision` stands for the next proposal of the very same code."""
        request, events = pending.request, self._session.state.last_events
        self._decided[Proposal(request.kind, request.code)] = decision
        attempt = max((event.number for event in events if isinstance(event, AttemptStarted)), default=1)
        steps = tuple(e.step for e in events if isinstance(e, ActionFinished) and e.step.attempt == attempt)
        reply, remark, self._session.resumption = None, self._session.resumption, ""
        if pending.waiting.is_inside_action:
            remark = paragraphs(_about_the_cut(request, decision), remark)
        else:
            message = next(message for message in reversed(pending.history.messages) if message.actions)
            reply = Reply(message, Usage(), message.actions[0].code or "")
            if decision.run and decision.code is None and LABEL.search(reply.code):
                reply, remark = None, paragraphs(_STORED_WITHOUT_SECRET, remark)
        closing = tuple(ApprovalClosed(id, answered=id == request.id) for id in self._session.state.pending)
        return Continuation(attempt, steps, pending.history, pending.waiting.delivered, reply, remark, closing)

    @property
    def _is_stopping(self) -> bool:
        return bool(self._task and self._task.cancelling())


def checked_decision(decision: object) -> Decision:
    if not isinstance(decision, Decision | bool):  # Truthiness would let "no" approve.
        raise InputError(f"An answer is True, False or a Decision, not {decision!r}.")
    checked = Decision(decision) if isinstance(decision, bool) else decision
    if not (isinstance(checked.run, bool) and isinstance(checked.code, str | None) and isinstance(checked.reason, str)):
        raise InputError(f"A Decision takes True or False, and texts for its code and reason, not {decision!r}.")
    if checked.code and (label := LABEL.search(checked.code)):
        raise InputError(f"The edited code holds {label[0]}, which only stands for a secret. Read it from os.environ.")
    return checked


def require_pending(session: Session, id: str, options: Collection[str]) -> PendingApproval:
    """A turn must not go on without its checks and limits, and these cannot all be stored."""
    if (pending := session.state.pending.get(id)) is None:
        raise InputError(
            f"The session {session.id} has no open request {id!r}. "
            "It has been answered or withdrawn, or it belongs to another session."
        )
    if missing := [f"{name}=" for name in pending.waiting.options if name not in options]:
        raise InputError(f"The turn has stopped, and was started with {', '.join(missing)}. Pass that to answer() too.")
    return pending


def _about_the_cut(request: ApprovalRequested, decision: Decision) -> str:
    what = "call" if request.kind == "tool" else "action of a subagent"
    said = "approved it, but it has not run" if decision.run else f"rejected it. {decision.reason}".strip(". ")
    return (
        f"[Your action was cut off while this {what} waited for approval:\n{fenced(request.code)}\n"
        f"The user has since {said}. What the action did before that point has happened, though its variables may be "
        "gone. Go on from there, and do not repeat what had an effect.]"
    )
