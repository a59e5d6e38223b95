"""Carries out one action, and writes what came of it into the conversation."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace

from ..common.approval import Approver, Decision, Proposal, decide
from ..common.text import as_on_screen, fenced, shorten
from ..events import ActionFinished, ActionStarted, Emit, Notice, OutputChunk, Step
from ..models.base import ModelInfo
from ..models.calling import Reply
from ..models.images import load_images
from ..reflection.learner import Learner
from ..sandbox.capture import SHOWN_CHARACTERS, for_small_model
from ..sandbox.executor import Executor
from .conversation import Conversation


@dataclass(frozen=True)
class Actions:
    """`tracked` is entered around each action, to note what it does to the files.

    Inside it, `new_warnings` says what an undo could not bring back.
    """

    conversation: Conversation
    executor: Executor
    tracked: Callable[[], AbstractAsyncContextManager[None]]
    new_warnings: Callable[[], list[str]]
    learner: Learner
    approve: Approver | None
    timeout: float
    emit: Emit

    async def carry_out(self, reply: Reply, attempt: int, actor: ModelInfo) -> Step | None:
        """There is no step if the user rejects the action."""
        proposed, warnings = reply.code, list[str]()
        if self.approve:  # The user should know before they decide.
            async with self.tracked():
                self._warn(warnings)
        decision = await decide(self.approve, Proposal("action", proposed)) if self.approve else Decision(True)
        if not decision.run:
            self.conversation.tell(f"Not run: the user rejected this action. {decision.reason}".strip())
            self.emit(Notice("The action was rejected."))
            return None
        step = await self._execute(proposed if decision.code is None else decision.code, attempt, actor.small, warnings)
        if warnings and not actor.small:
            self.conversation.append(f"[{' '.join(warnings)}]")
        if decision.code not in (None, proposed):
            self.conversation.append(f"[The user edited the code. This is what ran:]\n{fenced(step.code)}")
        if reply.dropped_more:
            self.conversation.append("[Only the first code block was run.]")
            self.emit(Notice("Only the first code block of the reply was run."))
        if step.result.images and actor.vision:
            self.conversation.append("", await asyncio.to_thread(load_images, step.result.images))
        notes, advice = await self.learner.after_step(step, actor.small)
        if notes or advice:
            self.conversation.append(advice, notes=notes)
        self.conversation.close_actions("Not run: only the first call of a reply is run.")
        return step

    def _warn(self, given: list[str]) -> None:
        for warning in self.new_warnings():
            given.append(warning)
            self.emit(Notice(warning))

    async def _execute(self, code: str, attempt: int, small: bool, warnings: list[str]) -> Step:
        printed: list[str] = []
        shown = self.executor.mask(code)

        def on_output(text: str) -> None:
            printed.append(text)
            self.emit(OutputChunk(text))

        async with self.tracked():
            self._warn(warnings)
            self.emit(ActionStarted(shown))
            try:
                result = await self.executor.execute(code, self.timeout, on_output=on_output)
            except asyncio.CancelledError:
                so_far = shorten(as_on_screen("".join(printed)), SHOWN_CHARACTERS)
                self.conversation.add_result(f"{so_far}\n[The user interrupted this action.]".lstrip())
                raise
            result = replace(result, text=for_small_model(result.text)) if small else result
            # Recorded before anything slow, so that an interruption cannot lose the result.
            step = Step(attempt, shown, result)
            self.conversation.add_result(result.text or "(No output. Print what you need to see.)")
            self.emit(ActionFinished(step))
        return step
