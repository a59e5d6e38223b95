"""Subagents: the step loop again, in a child context, with a conversation and a sandbox of its own."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from .. import events
from ..common.decisions import Decision
from ..common.text import one_line, some_of
from ..core.answers import AnswerFormat
from ..core.context import RunContext
from ..core.hooks import HookChain, Hooks
from ..core.operations import Operation
from ..core.prompt import Instructions, build_prompt, put_prompt
from ..core.results import StepLoopResult
from ..core.steps import run_steps
from ..core.tool_calls import serving_tool_calls
from ..errors import InputError
from ..events import INTERRUPTED, Event, Response, SubagentFinished, SubagentStarted, SubagentStep
from ..models.base import Model
from ..prompts import prompt as template
from ..sandbox.variables import LISTED_NAMES, Loaded, describe_lost
from ..small_models.profile import profile_of

MAX_DEPTH = 2
MAX_IN_A_TURN = 20
MAX_AT_ONCE = 4
MAX_TASK_CHARACTERS = 200_000

# Whoever reads the turn's events would take these for the acting model's own.
_OWN_EVENTS = (
    events.TextChunk,
    events.ThinkingChunk,
    events.Replied,
    events.ActionStarted,
    events.OutputChunk,
    events.Compacted,
    events.RulesShown,
)


@dataclass(frozen=True)
class _Run:
    """The turn or a subagent. `reporting` emits into the turn's log and stream, under this run's id."""

    reporting: RunContext
    depth: int = 0
    room: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_AT_ONCE))

    def pass_on(self, event: Event) -> None:
        if isinstance(event, events.ActionFinished):
            self.reporting.emit(SubagentStep(self.reporting.run_id, event.step))
        elif not isinstance(event, _OWN_EVENTS):
            self.reporting.emit(event)


class _NoLog:
    problem = ""

    def record(self, record: Event, run_id: str, parent_id: str | None) -> None:
        """What is passed on is logged there."""


class _OneQuestionAtATime(HookChain):
    """Subagents may run side by side, and one person approves them all."""

    async def before_action(self, ctx: RunContext, code: str) -> Decision:
        async with ctx.sandbox.waiting_for_user():
            return await super().before_action(ctx, code)


class Subagents:
    """Those of one turn."""

    def __init__(self, model: Model, instructions: Instructions, hooks: Callable[[], Sequence[Hooks]]) -> None:
        self._model = model
        self._instructions = replace(instructions, answers=AnswerFormat(), images=())
        self._hooks = hooks
        self._runs: dict[str, _Run] = {}
        self._count = 0

    async def run(self, ctx: RunContext, task: str, copy: str, folder: str) -> tuple[str, str]:
        """Return the answer, or else the reason why there is none."""
        parent = self._runs.setdefault(ctx.run_id, _Run(ctx))
        self._admit(parent, task)
        ctx.budget.check()
        reporting = parent.reporting.child(ctx.mask(task))
        run = self._runs[reporting.run_id] = _Run(reporting, parent.depth + 1)
        child = replace(reporting, model=self._model, hooks=_OneQuestionAtATime(self._hooks()))
        child = replace(child, log=_NoLog(), events=[], listener=run.pass_on)
        async with parent.room, ctx.hooks.around(child, Operation("subagent", child.model.info.name, child.task)) as op:
            answer, reason = "", INTERRUPTED
            reporting.emit(SubagentStarted(child.run_id, child.task))
            try:
                async with ctx.sandbox.branch(copy) as (sandbox, variables):
                    ending = await self._work(replace(child, sandbox=sandbox), variables, folder)
                answer, reason = ending.answer, ending.reason
            except Exception as error:
                reason = ctx.mask(str(error))
                raise
            finally:
                reporting.emit(SubagentFinished(child.run_id, answer, reason))
            op.result = Response(answer, "failed" if reason else "unverified", reason, steps=ending.steps)
        return answer, reason

    def _admit(self, parent: _Run, task: str) -> None:
        if len(task) > MAX_TASK_CHARACTERS:
            raise InputError(f"The task is over {MAX_TASK_CHARACTERS:,} characters. Name a variable or a file in it.")
        if parent.depth >= MAX_DEPTH:
            raise InputError(f"Subagents go only {MAX_DEPTH} deep. Do this work yourself.")
        if self._count >= MAX_IN_A_TURN:
            raise InputError(f"A turn may have only {MAX_IN_A_TURN} subagents. Do this work yourself, or use llm_map.")
        self._count += 1

    async def _work(self, ctx: RunContext, variables: Loaded, folder: str) -> StepLoopResult:
        prompt = build_prompt(ctx, self._instructions, attempt=1, retry_message="")
        names = some_of(sorted(variables.names), LISTED_NAMES)
        copied = f"Your kernel has copies of its variables: {names}." if variables.names else ""
        workdir = ctx.sandbox.spec.workdir
        has_moved = workdir and folder != ctx.sandbox.guest_path(workdir)
        moved = f"It had changed to the folder {one_line(folder, 500)}, where its paths start." if has_moved else ""
        note = " ".join(filter(None, [template("for_subagent"), copied, describe_lost(variables.lost), moved]))
        if ctx.sandbox.spec.skills and profile_of(ctx.model).searches_skills:
            prompt = replace(prompt, system=(*prompt.system, template("find_skills")))
        if variables.names:  # If the kernel dies, the next one starts from this.
            await ctx.sandbox.checkpoint("the start of this task")
        prompt = prompt.with_note("subagent", note)
        async with serving_tool_calls(ctx):
            earlier_history = await put_prompt(ctx, prompt)
            return await run_steps(ctx, prompt, earlier_history, self._instructions.answers)
