"""Takes the executor for an agent, opens its session, and hands a `RunContext` with the right hooks to `core/`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from .common.cancelling import uninterrupted
from .common.decisions import Decision
from .common.text import some_of
from .core.context import RunContext
from .core.continuation import Continuation
from .core.hooks import HookChain
from .core.limits import Limits
from .core.prompt import Instructions
from .core.stream import Turn
from .core.turn import run_turn
from .errors import InputError
from .events import (
    Emit,
    Event,
    InputsGiven,
    ModelCalled,
    Response,
    TurnFinished,
    TurnResumed,
    TurnStarted,
    Usage,
)
from .executor import Executor
from .models import prices
from .models.base import Model
from .models.connections import keeping_connections
from .models.model_client import Budget, mask_credentials, require_price
from .run_options import Options
from .sessions.approvals import ApprovalRequests, require_pending
from .sessions.session import Session
from .stock_hooks import AgentConfig, TurnHooks
from .storage.workspace import new_id
from .tools.inputs import Inputs
from .verification.strategy_runner import StrategyRunner


@dataclass(frozen=True)
class TurnRunner:
    """An agent as it is at one moment. Its model and its session may change between turns."""

    executor: Executor
    config: AgentConfig
    model: Model
    reflector_model: Model | None
    system_extension: str
    session_id: str

    async def begin(self, task: str, options: Options, turn: Turn, listener: Emit) -> None:
        async with self.using_executor() as session:
            await self._load_prices(options)
            inputs = await asyncio.to_thread(Inputs.of, options.inputs) if options.inputs else None
            run_id, started = new_id(), TurnStarted(self.executor.mask(task))
            listener(started)
            # The checkpoint is taken in the background while the model thinks. The first action waits for it.
            session.begin_turn(started, run_id)
            if self.config.approve == "event":
                session.requests = ApprovalRequests(session, turn, options.given, inputs)
            await self._run_turn(session, options, inputs, turn, listener, run_id)

    async def resume(self, id: str, decision: Decision, options: Options, turn: Turn, listener: Emit) -> None:
        async with self.using_executor() as session:
            await self._load_prices(options)
            inputs = await asyncio.to_thread(_inputs_again, session, options)
            pending, past = require_pending(session, id, options.given), session.state.turns[-1]
            session.requests = ApprovalRequests(session, turn, options.given, None)
            continuation, run_id = session.requests.continuation(pending, decision), new_id()
            turn.inbox.restore(past.steering)
            session.record(resumed := TurnResumed(past.task), run_id)
            listener(resumed)
            await self._run_turn(session, options, inputs, turn, listener, run_id, continuation)

    async def _run_turn(
        self,
        session: Session,
        options: Options,
        inputs: Inputs | None,
        turn: Turn,
        listener: Emit,
        run_id: str,
        continuation: Continuation | None = None,
    ) -> None:
        hooks = TurnHooks(self.config, session, options, inputs=inputs)
        ending: list[Event] = []  # Held back, so that whoever sees the turn end finds its variables being saved.

        def pass_on(event: Event) -> None:
            (ending.append if isinstance(event, TurnFinished) else listener)(event)

        ctx = self._context(session, hooks, options.limits, pass_on, run_id)
        ctx = replace(ctx, on_timeout=options.on_timeout, deps=options.deps, inbox=turn.inbox)
        if continuation:  # What it did and spent before it stopped still counts.
            ctx.events.extend(session.state.last_events)
            ctx.budget.spent = sum((event.usage for event in ctx.events if isinstance(event, ModelCalled)), Usage())
        for notice in session.take_notices():
            ctx.emit(notice)
        instructions = Instructions(options.answers, options.skill_sources, self.system_extension, options.images)
        verification = StrategyRunner(
            options.strategy, options.verifiers, options.protect, options.attempts, hooks.critiques
        )
        try:
            with (
                self.executor.memory_functions.serving(hooks.caller(ctx)),
                self.executor.model_functions.serving(hooks.delegation(ctx, instructions)),
            ):
                async with keeping_connections():
                    await run_turn(ctx, instructions, verification, continuation)
        finally:
            try:
                await session.save_variables()
            finally:
                session.requests = None
                for event in (*session.take_notices(), *ending):
                    listener(event)

    def _context(self, session: Session, hooks: TurnHooks, limits: Limits, listener: Emit, run_id: str) -> RunContext:
        turn = session.state.turns[-1]
        return RunContext(
            task=turn.task,
            session=session.id,
            model=self.model,
            reflector=self.reflector_model or self.model,
            limits=limits,
            budget=Budget(limits.max_cost, limits.max_total_tokens),
            sandbox=self.executor,
            conversation=session.conversation,
            checkpointer=session.checkpointer,
            start=turn.start,
            hooks=HookChain(hooks.in_order),
            mask=self.executor.mask,
            log=session,
            listener=listener,
            run_id=run_id,
        )

    @property
    def _models(self) -> list[Model]:
        return [model for model in (self.model, self.reflector_model, self.config.sub_model) if model]

    async def _load_prices(self, options: Options) -> None:
        for model in (*self._models, *options.strategy.models):
            await prices.load(model.info)
            if options.limits.max_cost is not None:
                require_price(model)

    @asynccontextmanager
    async def using_executor(self) -> AsyncIterator[Session]:
        lock = self.executor.turn_lock
        with lock.held():
            lock.last_user = self.session_id
            lock.kernel_users.add(self.session_id)
            for model in self._models:
                mask_credentials(model, self.executor.mask)
            session = await self.session()
            await uninterrupted(session.load_variables())
            yield session

    @asynccontextmanager
    async def after_turn(self, teaches: bool = True) -> AsyncIterator[tuple[RunContext, TurnHooks, Response]]:
        """A context in which to act on the last finished turn, with its hooks and its response."""
        async with self.using_executor() as session:
            turns = session.state.turns
            if not (turns and turns[-1].response):
                raise InputError("There is no finished turn yet.")
            hooks = TurnHooks(self.config, session, teaches=teaches)
            yield self._context(session, hooks, Limits(), lambda event: None, new_id()), hooks, turns[-1].response

    @asynccontextmanager
    async def rewinding(self) -> AsyncIterator[Session]:
        lock = self.executor.turn_lock
        with lock.held():
            if lock.last_user not in ("", self.session_id):
                raise InputError("Another agent has since worked in this environment, and would lose that work.")
            session = await self.session()
            lock.kernel_users.add(self.session_id)
            await uninterrupted(session.load_variables())  # A redo comes back to these.
            yield session
            session.notices.clear()  # They describe the variables from before.

    @property
    def open_session(self) -> Session | None:
        """Open sessions belong to the environment, so that a later agent there can take one over."""
        return self.executor.turn_lock.sessions.get(self.session_id)

    async def session(self) -> Session:
        executor, lock = self.executor, self.executor.turn_lock

        async def open_it() -> None:
            opened = await asyncio.to_thread(
                Session.open,
                executor.workspace,
                self.session_id,
                self.model.info.name,
                executor,
                lock.workdir,
                lock.exits,
            )
            lock.sessions[opened.id] = opened

        executor.require_own_loop()
        async with lock.opening:  # Two requests may come at once, and the log can be locked only once.
            if self.open_session is None:
                await uninterrupted(open_it())
        assert self.open_session
        return self.open_session


def _inputs_again(session: Session, options: Options) -> Inputs | None:
    """The inputs of the turn that stopped, from the disk or else from the caller. It blocks."""
    given = next((event for event in session.state.last_events if isinstance(event, InputsGiven)), None)
    if given is None:
        return None
    if (packed := session.kept_inputs()) is not None:
        return Inputs(given, packed)
    if missing := [name for name in given.names if name not in options.inputs]:
        raise InputError(
            f"The turn has stopped, and its inputs could not be stored. Pass inputs= with {some_of(missing)} "
            "to answer() too."
        )
    return Inputs.of({name: options.inputs[name] for name in given.names})
