"""Plays one instance, in a process of its own. Its model is the parent's, which stays loaded."""

import asyncio
import copy
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from orders import ATTEMPTS, MAX_STEPS, MAX_TOKENS, STEP_SECONDS, Order, Outcome, ParentsModel

from freeact_reflexion import (
    Attempt,
    CodeActAgent,
    Memory,
    Verdict,
    events,
    execution_environment,
)
from freeact_reflexion.sandbox import replies

# What each arm changes in the agent as it comes.
ARMS: dict[str, dict[str, bool]] = {
    "no-memory": {"reflect": False, "memory": False, "skills": False},
    "alone": {},
    "taught": {},
    "smolagents": {},
    "no-evidence": {},
    "no-lessons": {"memory": False},
    "no-skills": {"skills": False},
    "own-critiques": {},
}


async def solve(order: Order, model: ParentsModel) -> Outcome:
    outcome = Outcome()

    def check(attempt: Attempt) -> Verdict:
        return Verdict("verified") if order.is_right(attempt.answer) else Verdict("failed", "The answer is wrong.")

    async def turn(attempts: int) -> None:
        strategy = "retry" if order.arm == "no-memory" else "reflexion"
        limits: dict[str, Any] = {"attempts": attempts, "max_steps": MAX_STEPS, "step_timeout": STEP_SECONDS}
        async for event in agent.run(
            order.task, check=check, strategy=strategy, max_total_tokens=MAX_TOKENS, **limits
        ).stream():
            if isinstance(event, events.AttemptFinished):
                outcome.end_attempt(event.verdict.outcome == "verified")
            elif isinstance(event, events.ActionFinished) and (failure := event.step.result.failure):
                outcome.failures.append(failure.summary.partition(":")[0])
            elif isinstance(event, events.Notice | events.SkillSaved | events.LessonConfirmed):
                outcome.transcript.append(str(event))
        outcome.attempts = outcome.attempts or [False]

    places: dict[str, Any] = {"workspace_path": order.workspace, "workdir": order.workdir}
    async with execution_environment(**places, network=False) as env:
        if order.arm == "smolagents":
            import rival  # Only this arm needs smolagents installed.

            return await rival.solve(order, model, env.executor)
        if order.arm == "no-evidence":  # Every finding leaves the sandbox under this limit.
            replies.MAX_FINDINGS = 0
        critic = copy.copy(model)
        critic.info = replace(model.info, small=model.info.small and order.arm != "own-critiques")
        agent = CodeActAgent(model, env.executor, reflector_model=critic, **ARMS[order.arm])
        await turn(1 if order.correction else ATTEMPTS)
        if order.correction and outcome.attempts[0]:
            Memory(order.workspace / "memory.db").teach(order.correction)
        elif order.correction:  # What /bad and /retry do in the chat.
            await agent.correct(order.correction)
            await agent.undo()
            await turn(ATTEMPTS - 1)
    return outcome


def main(order: Order, line: Connection) -> None:
    line.send(asyncio.run(solve(order, ParentsModel(line, order))))
