"""Shares one provider's rate limit among concurrent calls."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from ..errors import TransientModelError
from ..events import Event
from .base import Completion, Model, Request
from .model_client import FIRST_WAIT_SECONDS, MAX_WAITING_SECONDS, Budget

CONCURRENCY = 16
# These work on one machine, where more calls at once would only wait in a queue until they timed out.
_ON_ONE_MACHINE = {"local": 1, "ollama": 4}


class ThrottledModel:
    """Lets at most `limit` calls of `model` run at once.

    When one is told to try again, all of them wait, and the limit is halved. It grows back by one at a time.
    """

    def __init__(self, model: Model, budget: Budget) -> None:
        self.info = model.info
        self.limit = self.most = _ON_ONE_MACHINE.get(model.info.name.partition("/")[0], CONCURRENCY)
        self._model = model
        self._budget = budget
        self._running = self._successes = 0
        self._resume_at = 0.0
        self._ended = asyncio.Event()

    @property
    def seconds_to_wait(self) -> float:
        return max(0.0, self._resume_at - time.monotonic())

    async def stream(self, request: Request) -> AsyncIterator[Event | Completion]:
        while self.seconds_to_wait or self._running >= self.limit:
            self._ended.clear()
            await (asyncio.sleep(self.seconds_to_wait) if self.seconds_to_wait else self._ended.wait())
        self._budget.check()  # Others have spent while this call waited.
        self._running += 1
        limit, items = self.limit, self._model.stream(request)
        try:
            async for item in items:
                yield item
            self._speed_up()
        except TransientModelError as error:
            self._slow_down(limit, error.retry_after)
            raise
        finally:
            self._running -= 1
            self._ended.set()
            with contextlib.suppress(AttributeError):
                await items.aclose()  # type: ignore[attr-defined]

    def _slow_down(self, limit_at_start: int, retry_after: float | None) -> None:
        """Calls that were refused together halve the limit once. One that is told to wait very long gives up."""
        self.limit, self._successes = min(self.limit, max(1, limit_at_start // 2)), 0
        if (seconds := FIRST_WAIT_SECONDS if retry_after is None else retry_after) <= MAX_WAITING_SECONDS:
            self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    def _speed_up(self) -> None:
        self._successes += 1
        if self._successes >= 4 * self.limit:
            self.limit, self._successes = min(self.most, self.limit + 1), 0
