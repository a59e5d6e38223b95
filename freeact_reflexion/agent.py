"""`CodeActAgent`: the front door. It checks what it is given, and has a `TurnRunner` do the work."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Literal, Unpack

from .checkpoints.diffs import unified_diff
from .common.blocking import wait_on
from .common.cancelling import uninterrupted
from .common.decisions import Approver, Decision
from .core.hooks import Hooks
from .core.results import AttemptResult
from .core.stream import Turn
from .core.turn import revise_verdict
from .errors import InputError
from .events import (
    ApprovalClosed,
    ApprovalRequested,
    Event,
    Response,
    Restored,
    Usage,
    Verdict,
)
from .executor import Executor
from .memory.store import Memory
from .models.base import Model
from .models.local.model import report_first_run
from .rules.keeping import RuleConfirmer
from .run_options import Options, RunOptions, bounded, checked_task
from .sessions.approvals import checked_decision, require_pending
from .sessions.log import checked_id, find_session
from .sessions.session import Session
from .skills.library import Library
from .stock_hooks import AgentConfig, checked_hooks
from .storage.workspace import new_id
from .turn_credit import follow_restore
from .turn_runner import TurnRunner


class CodeActAgent:
    """Solves tasks by running code in `executor`, and learns in that executor's workspace.

    `session` resumes a session by its id, or the "last", with its variables. `session_id` is an id of your own
    choosing: that session is resumed if it exists, and begun if not. `model` may be replaced between turns.

    `approve` is a function that decides on each action and tool call, or "event" to have each wait for `answer`.

    With `user_rules` it also follows the rules of the person who runs it. With `remember`, the model can keep words
    from a task as a rule. If that is a function, it is asked whether to keep a rule in other words.

    `sub_model` is behind the kernel's `llm`, `llm_map` and `subagent`. By default that is `model`, and with False
    they are switched off.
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
        approve: Approver | Literal["event"] | None = None,
        session: str | None = None,
        hooks: Iterable[Hooks] = (),
        user_rules: bool = False,
        remember: bool | RuleConfirmer = True,
        sub_model: Model | Literal[False] | None = None,
        session_id: str | None = None,
    ) -> None:
        for given in (model, reflector_model or model, sub_model or model):
            if not (hasattr(given, "stream") and hasattr(given, "info")):
                raise InputError(f"{given!r} is not a model. Pass one such as Claude(), or load_model(NAME).")
        if not isinstance(executor, Executor):
            raise InputError("executor= takes the `executor` of an execution environment.")
        if not isinstance(memory, bool | Memory):
            raise InputError(f"memory= takes True, False or Memory(path), not {memory!r}.")
        if not (isinstance(remember, bool) or callable(remember)):
            raise InputError(f"remember= takes True, False or a function, not {remember!r}.")
        if approve and not (callable(approve) or approve == "event"):
            raise InputError(f'approve= takes a function or "event", not {approve!r}.')
        if session and session_id is not None:
            raise InputError("Give session= to resume a session, or session_id= to choose its id, but not both.")
        workspace = executor.workspace
        if workspace.parent and isinstance(memory, Memory) and not memory.is_inside(workspace.root):
            raise InputError("With user=, each user has their own memory. Leave out memory=, which others could share.")
        for given in (model, reflector_model or model, sub_model or model):
            report_first_run(given, executor._emit)
        self.model = model
        if session_id is None:
            self.session = find_session(workspace, session) if session else new_id()
        else:
            self.session = checked_id(workspace, session_id)
        self._executor = executor
        self._reflector_model = reflector_model
        self._system_extension = bounded(system_extension or "", "system_extension")
        library = Library.of(executor.spec, executor.workspace, saved=skills)
        self._config = AgentConfig(
            library,
            memory,
            user_rules,
            remember,
            executor.memory_functions.tools,
            reflect,
            approve,
            checked_hooks(hooks),
            sub_model,
            executor.model_functions.tools,
        )

    @property
    def executor(self) -> Executor:
        """The kernel in which this agent's code runs."""
        return self._executor

    @property
    def memory(self) -> Memory | None:
        """Where its lessons are kept, unless memory is off."""
        return self._config.open_memory()

    @property
    def usage(self) -> Usage:
        """The whole session's tokens and cost."""
        return session.state.usage if (session := self._runner.open_session) else Usage()

    def run(self, task: str, **options: Unpack[RunOptions]) -> Turn:
        """Set a task. The turn starts when you await its `response()` or iterate over its `stream()`."""
        task, checked = checked_task(task), self._checked(options)
        turn: Turn = Turn(lambda listener: self._runner.begin(task, checked, turn, listener))
        return turn

    def run_sync(self, task: str, **options: Unpack[RunOptions]) -> Response:
        """Do a task and return its response, in code that cannot `await`. Ctrl-C stops the turn."""
        if self._config.approve == "event":
            raise InputError('run_sync has no events, so it cannot ask with approve="event". Pass a function instead.')
        return wait_on(self._executor.loop, self.run(task, **options).response())

    async def pending_approvals(self) -> list[ApprovalRequested]:
        """This session's requests for approval that can be answered, also those from before a restart."""
        return [pending.request for pending in (await self._runner.session()).state.pending.values()]

    async def answer(self, id: str, decision: Decision | bool, **options: Unpack[RunOptions]) -> Turn:
        """Answer a request for approval, and return its turn, which is then running.

        If that turn had stopped, as at a restart, it goes on from the request. It then needs its `options` again.
        """
        decision, checked, session = checked_decision(decision), self._checked(options), await self._runner.session()
        if (requests := session.requests) and await requests.answer(id, decision):
            return requests.turn
        require_pending(session, id, checked.given)
        if self._config.approve != "event":
            raise InputError('Only an agent with approve="event" can go on with a turn that waits for approval.')
        turn: Turn = Turn(lambda listener: self._runner.resume(id, decision, checked, turn, listener))
        async for event in turn.stream():  # If it cannot go on, this raises, and the request stays open.
            if isinstance(event, ApprovalClosed):
                break
        return turn

    def _checked(self, options: RunOptions) -> Options:
        return Options.of(options, [tool.name for tool in self._executor.spec.tools])

    async def resume(self) -> list[Event]:
        """Bring a resumed session's variables back now, and not with its next turn. The events say which are back."""
        async with self._runner.using_executor() as session:
            return [*session.take_notices()]

    async def undo(self) -> Restored:
        """Revert the last turn: files, variables and conversation. Rules, lessons and skills are kept, less credit."""
        async with self._runner.rewinding() as session:
            return await uninterrupted(self._with_credit(session, session.undo()))

    async def redo(self) -> Restored:
        """Take back the last undo."""
        async with self._runner.rewinding() as session:
            return await uninterrupted(self._with_credit(session, session.redo()))

    async def tasks(self) -> list[str]:
        """The tasks of this session's turns, less those that were undone."""
        return [turn.task for turn in (await self._runner.session()).state.turns]

    async def diff(self) -> str:
        """What the last turn did to the files, as a unified diff."""
        session = await self._runner.session()
        if not session.state.turns:
            return ""
        return await asyncio.to_thread(unified_diff, session.checkpointer.files, session.state.turns[-1].start.files)

    async def clear(self) -> None:
        """Begin a new session, with no conversation and a fresh kernel. Files, lessons and skills stay.

        If another agent has worked in the same kernel, its variables stay too.
        """
        lock = self._executor.turn_lock
        with lock.held():
            if lock.kernel_users <= {self.session}:
                await self._executor.reset()
                if session := self._runner.open_session:
                    session.conversation.tell("[The kernel was reset, so all variables and imports are gone.]")
            lock.kernel_users.discard(self.session)
            self.session = new_id()

    async def accept(self) -> list[Event]:
        """Say that the last turn was right, which confirms its lessons and its skill."""
        async with self._runner.after_turn() as (ctx, _, response):
            if not response.text:
                raise InputError("The last turn gave no answer, so there is nothing to confirm.")
            await revise_verdict(ctx, self._last_attempt(Verdict("verified", "The user accepted it.", by="user")))
            return ctx.events

    async def correct(self, why: str = "", *, teach: bool = True) -> list[Event]:
        """Say that the last turn was wrong. It loses its credit and is reflected on.

        `why` is kept as a taught lesson. Without `teach` it is kept only if it states a rule, and then as a rule.
        """
        async with self._runner.after_turn(teach) as (ctx, _, _):
            await revise_verdict(ctx, self._last_attempt(Verdict("failed", ctx.mask(why.strip()), by="user")))
            return ctx.events

    async def save_skill(self, name: str | None = None) -> list[Event]:
        """Make a skill of the last turn's work, even if that needs the network or host tools."""
        async with self._runner.after_turn() as (ctx, hooks, response):
            await hooks.save_skill(ctx, response, name)
            return ctx.events

    async def _with_credit(self, session: Session, restoring: Awaitable[Restored]) -> Restored:
        restored, skills = await restoring, self._config.library.record
        return await asyncio.to_thread(follow_restore, restored, session.state, self.memory, skills)

    def _last_attempt(self, verdict: Verdict) -> AttemptResult:
        session = self._runner.open_session
        assert session
        turn = session.state.turns[-1]
        number = turn.steps[-1].attempt if turn.steps else 1
        return AttemptResult(number, turn.response.text if turn.response else "", tuple(turn.steps), verdict)

    @property
    def _runner(self) -> TurnRunner:
        return TurnRunner(
            self._executor, self._config, self.model, self._reflector_model, self._system_extension, self.session
        )
