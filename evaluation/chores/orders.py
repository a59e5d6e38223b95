"""What an instance is given and gives back, in whichever arm it is played."""

import asyncio
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from freeact_reflexion import (
    Completion,
    ModelInfo,
    Request,
)

ATTEMPTS = 3
MAX_STEPS = 4
STEP_SECONDS = 20
# Past this a turn makes no more calls. One that has lost its way can otherwise take an hour on a CPU.
MAX_TOKENS = 15_000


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
