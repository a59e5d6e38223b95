"""Plays one instance, in a process of its own. Its model is the parent's, which stays loaded."""

import asyncio
import copy
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from freeact_reflexion import (
    Attempt,
    CodeActAgent,
    Completion,
    Memory,
    ModelInfo,
    Request,
    Verdict,
    events,
    execution_environment,
)

ATTEMPTS = 3
MAX_STEPS = 4
STEP_SECONDS = 20
# Past this a turn makes no more calls. One that has lost its way can otherwise take an hour on a CPU.
MAX_TOKENS = 15_000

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


@dataclass(frozen=True)
class Order:
    """`correction` is set for the first instance of a family in the taught arm."""

    arm: str
    task: str
    answer: float
    correction: str
    workspace: Path
    workdir: Path
    info: ModelInfo

    def is_right(self, said: str) -> bool:
        """The answer is among the few numbers that it gives beyond the task's own, to the cent."""
        numbers, given = (set(re.findall(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?", text)) for text in (said, self.task))
        return len(numbers - given) <= 6 and any(abs(float(n.replace(",", "")) - self.answer) < 0.011 for n in numbers)


@dataclass
class Outcome:
    """`failures` has the type of each exception, and "wrong answer" for each attempt that failed."""

    attempts: list[bool] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    transcript: list[str] = field(default_factory=list)

    def end_attempt(self, right: bool) -> None:
        self.attempts.append(right)
        self.failures += ["wrong answer"] * (not right)


def tokens_of(items: list[Any]) -> int:
    return sum(x.usage.input_tokens + x.usage.output_tokens for x in items if isinstance(x, Completion) and x.usage)


class ParentsModel:
    def __init__(self, line: Connection, order: Order) -> None:
        self.info, self._line = order.info, line

    def ask(self, request: Request) -> list[Any]:
        self._line.send(request)
        if isinstance(items := self._line.recv(), Exception):
            raise items
        return list(items)

    async def stream(self, request: Request) -> AsyncIterator[Any]:
        for item in await asyncio.to_thread(self.ask, request):
            yield item


async def play(order: Order, model: ParentsModel) -> Outcome:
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
            import rival

            return await rival.play(order, model, env.executor)
        if order.arm == "no-evidence":  # Every finding leaves the sandbox through this method.
            env.executor._masked = lambda findings: ()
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
    line.send(asyncio.run(play(order, ParentsModel(line, order))))
