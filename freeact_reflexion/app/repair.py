"""Has a model repair a skill that has met an input which it was not made for."""

import asyncio
import shlex
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ..agent import CodeActAgent
from ..common.text import fenced, shorten
from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.prompt import Prompt
from ..errors import InputError
from ..events import Emit, Notice, Verdict
from ..executor import Executor
from ..prompts import prompt
from ..run_options import RunOptions
from ..skills.extraction.repairing import save_repair, why_not_repairable
from ..skills.library import Library
from ..skills.replays import read_replays
from ..skills.skill import Skill, read_source, script_of
from ..verification.attempt import Attempt
from .model_choice import choose_models

MAX_SHOWN_PROBLEMS = 4_000
MAX_SHOWN_CALL = 600


class RepairCheck(Hooks):
    """The turn's verifier, which saves the first function that passes. As a hook it learns the turn's context."""

    def __init__(self, library: Library, skill: Skill) -> None:
        self.is_saved = False
        self._library = library
        self._skill = skill

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> None:
        if not ctx.parent_id:  # A subagent's sandbox is gone by the time of the check.
            self._ctx = ctx

    async def __call__(self, attempt: Attempt) -> Verdict:
        """Passing the old cases says nothing of the new input, so the best verdict is `unverified`."""
        if not any(f"def {self._skill.name}(" in step.code for step in attempt.steps):
            return Verdict("unverified", "The model proposed no repair.")
        if problem := await save_repair(self._ctx, self._library, self._skill, attempt.steps):
            return Verdict("failed", problem, by="check")
        self.is_saved = True
        return Verdict("unverified", by="check")


async def repair(
    arguments: Namespace, executor: Executor, library: Library, skill: Skill, problems: Sequence[str], show: Emit
) -> bool:
    """Return whether the skill has a new version. Whatever the model did to the files is undone."""
    if why_not := why_not_repairable(skill):
        raise InputError(why_not)
    models, check = choose_models(arguments, show), RepairCheck(library, skill)
    await models.prepare()
    await executor.reset()
    agent = CodeActAgent(
        models.actor,
        executor,
        reflect=not arguments.no_reflect,
        reflector_model=models.reflector,
        memory=not arguments.no_memory,
        skills=False,
        hooks=[check],
        user_rules=True,
        remember=False,
        sub_model=models.sub,
    )
    options: RunOptions = {
        "check": check,
        "attempts": arguments.attempts,
        "max_steps": arguments.max_steps,
        "step_timeout": arguments.step_timeout,
        "max_cost": arguments.max_cost,
        "max_total_tokens": arguments.max_total_tokens,
    }
    task = await asyncio.to_thread(_task, skill, arguments.words, problems)
    try:
        async for event in agent.run(task, **options).stream():
            show(event)
    finally:
        if await agent.tasks():
            await _undo(agent, show)
    return check.is_saved


def _task(skill: Skill, words: Sequence[str], problems: Sequence[str]) -> str:
    # Its import is left out, or the model would bring back the function that it is replacing.
    own_import = f"from {skill.name} import {skill.name}\n"
    cases = read_replays(Path(skill.path))
    calls = [shorten(case.call.replace(own_import, "").strip(), MAX_SHOWN_CALL) for case in cases if case.call]
    return prompt(
        "repair",
        name=skill.name,
        source=fenced(read_source(script_of(Path(skill.path)))),
        arguments=shlex.join(words) or "(none)",
        problems=fenced(shorten("\n".join(problems), MAX_SHOWN_PROBLEMS), "text"),
        cases=fenced("\n".join(calls) or "# none"),
    )


async def _undo(agent: CodeActAgent, show: Emit) -> None:
    """A repair stands even if this fails, as it does while a chat is open on the same folder."""
    try:
        problems = (await agent.undo()).problems
    except InputError as error:
        problems = (str(error),)
    for problem in problems:
        show(Notice(problem))
