"""The step loop."""

from dataclasses import dataclass
from typing import Any, Literal

from ..common.text import counted
from ..errors import ModelError
from ..events import Emit, Notice, Replied, Step
from ..models.calling import Caller, Reply
from .acting import Actions
from .answers import AnswerFormat
from .coaching import Coach
from .context import ask
from .conversation import Conversation
from .limits import Limits, is_stuck

MAX_UNUSABLE_REPLIES = 3


@dataclass(frozen=True)
class Ending:
    """How an attempt's steps ended. `reason` explains every kind but `answered`."""

    kind: Literal["answered", "out_of_steps", "stuck"]
    steps: tuple[Step, ...]
    answer: str = ""
    value: Any = None
    reason: str = ""


@dataclass(frozen=True)
class StepLoop:
    conversation: Conversation
    actor: Caller
    helper: Caller
    actions: Actions
    coach: Coach
    answers: AnswerFormat
    limits: Limits
    emit: Emit

    async def run(self, attempt: int) -> Ending:
        self.conversation.attempt = attempt
        steps: list[Step] = []
        proposed = unusable = 0
        while True:
            reply = await ask(self.conversation, self.actor, self.helper)
            withdrawn = await self.coach.withdraws(reply, steps)
            self.emit(Replied(reply.message.text, withdrawn))
            if withdrawn:
                continue
            self.conversation.add_reply(reply.message)
            if objection := self._objection(reply):
                unusable += 1
                self.conversation.tell(objection)
                self.emit(Notice(f"Told the model: {objection}"))
                if unusable == MAX_UNUSABLE_REPLIES:
                    return self._give_up(reply, objection, tuple(steps))
                continue
            unusable = 0
            if not reply.message.actions:
                answer = reply.message.text
                return Ending("answered", tuple(steps), answer, self.answers.read(answer))
            if proposed == self.limits.max_steps:
                reason = f"There was no answer after {counted(proposed, 'step')}."
                self.conversation.tell(f"Not run. {reason}")
                return Ending("out_of_steps", tuple(steps), reason=reason)
            proposed += 1
            if step := await self.actions.carry_out(reply, attempt, self.actor.model.info):
                steps.append(step)
            if circle := is_stuck(steps):
                return Ending("stuck", tuple(steps), reason=circle)

    def _objection(self, reply: Reply) -> str | None:
        """Why this reply is neither an action nor an answer, if it is not."""
        message = reply.message
        if reply.cut:
            return "Your reply was cut off by the token limit, so nothing was run. Write a shorter one."
        if reply.broken:
            return "Your code block was not closed and is incomplete, so it was not run."
        if message.actions:
            return None if message.actions[0].code else "Not run: call run_python with `code`, a string."
        if not message.text:
            return "Your reply was empty. Run code, or give your answer."
        return self.answers.objection(message.text)

    def _give_up(self, reply: Reply, objection: str, steps: tuple[Step, ...]) -> Ending:
        name, count = self.actor.model.info.name, MAX_UNUSABLE_REPLIES
        if reply.cut:
            reason = f"{count} replies in a row were cut off by the token limit. Raise --max-tokens."
            return Ending("out_of_steps", steps, reason=reason)
        if not (reply.broken or reply.message.actions or reply.message.text):
            raise ModelError(f"{name} sent {count} empty replies in a row. Try again, or use another model.")
        return Ending("stuck", steps, reason=f"{count} replies in a row were unusable. {objection}")
