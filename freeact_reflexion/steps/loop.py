"""The step loop."""

import asyncio
from dataclasses import dataclass
from typing import Any, Literal

from ..errors import ModelError
from ..events import ActionFinished, ActionStarted, Emit, Notice, OutputChunk, Replied, Step
from ..models.base import Action
from ..models.calling import Caller, Reply
from ..models.images import load_images
from ..reflection.learner import Learner
from ..sandbox.executor import Executor
from .answers import AnswerFormat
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
    executor: Executor
    learner: Learner
    answers: AnswerFormat
    limits: Limits
    emit: Emit

    async def run(self, attempt: int) -> Ending:
        steps: list[Step] = []
        unusable = 0
        while True:
            reply = await ask(self.conversation, self.actor, self.helper)
            self.conversation.add_reply(reply.message)
            self.emit(Replied(reply.message.text))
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
            if len(steps) == self.limits.max_steps:
                reason = f"There was no answer after {len(steps)} steps."
                self.conversation.tell(f"Not run. {reason}")
                return Ending("out_of_steps", tuple(steps), reason=reason)
            steps.append(await self._act(reply, attempt))
            if reason := is_stuck(steps):
                return Ending("stuck", tuple(steps), reason=reason)

    async def _act(self, reply: Reply, attempt: int) -> Step:
        action: Action = reply.message.actions[0]
        code = action.code or ""
        self.emit(ActionStarted(code))
        result = await self.executor.execute(
            code, self.limits.step_timeout, on_output=lambda text: self.emit(OutputChunk(text))
        )
        step = Step(attempt, code, result)
        self.emit(ActionFinished(step))
        # Recorded before anything slow, so that an interruption cannot lose the result.
        self.conversation.add_result(result.text or "(no output)")
        if reply.dropped_more:
            self.conversation.append("[Only the first code block was run.]")
        if result.images and self.actor.model.info.vision:
            self.conversation.append("", await asyncio.to_thread(load_images, result.images))
        if notes := await self.learner.after_step(step):
            self.conversation.append(notes)
        self.conversation.close_actions("Not run: only the first call of a reply is run.")
        return step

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
