"""Keeps a slow wait visible: how far it is, how long is left, and a report twice a second even if nothing moves."""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from ..events import Emit, Progress

T = TypeVar("T")

TICK_SECONDS = 0.5
# A rate that was taken over less time than this is mostly noise.
MIN_RATE_SECONDS = 1.0


class Meter:
    """One wait. Until it is told an amount, its events have a `total` of 1 and give only the time so far."""

    def __init__(self, label: str, clock: Callable[[], float] = time.monotonic) -> None:
        self.label = label
        self.note = ""
        self._clock = clock
        self._began = clock()
        self._done, self._total = 0, 1
        self._first: tuple[float, int] | None = None
        self._moved = self._began
        self._was_reported = False

    def advance(self, done: int, total: int) -> None:
        """The first amount is where the rate is taken from, so what an earlier run did is not counted as speed."""
        if self._first is None:
            self._first = self._clock(), done
        if done != self._done:
            self._moved = self._clock()
        self._done, self._total = done, total

    def advance_bytes(self, done: int, total: int) -> None:
        self.advance(done, total)
        self.note = bytes_of(done, total)

    def event(self) -> Progress:
        self._was_reported = True
        left = self._seconds_left()
        timing = f"about {_duration(left)} left" if left > 0 else f"{_duration(self._clock() - self._began)} so far"
        detail = f"{timing}, {self.note}" if self.note else timing
        return Progress(self.label, min(self._done, self._total - 1), self._total, detail)

    def finish(self, emit: Emit, succeeded: bool = True) -> None:
        """A wait that was too short to be reported needs no end. One that failed ends with no amount, not at 100%."""
        if self._was_reported:
            total = self._total if succeeded else 1
            emit(Progress(self.label, total, total))

    def _seconds_left(self) -> float:
        """By the rate so far. It is not above 0 if there is no rate yet, or if the estimate has run out."""
        since, done_then = self._first or (self._moved, self._done)
        if self._done <= done_then or self._moved - since < MIN_RATE_SECONDS:
            return 0
        rate = (self._done - done_then) / (self._moved - since)
        return (self._total - self._done) / rate - (self._clock() - self._moved)


@contextlib.asynccontextmanager
async def reporting(label: str, emit: Emit) -> AsyncIterator[Meter]:
    """Report the meter at each tick, for as long as the block lasts."""
    meter = Meter(label)

    async def tick() -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            emit(meter.event())

    ticking, succeeded = asyncio.create_task(tick()), False
    try:
        yield meter
        succeeded = True
    finally:
        ticking.cancel()
        meter.finish(emit, succeeded)


def wait_reporting(work: Callable[[], T], meter: Meter, emit: Emit, task: asyncio.Task[Any] | None) -> T:
    """Block until `work` is done or `task` is cancelled, and report the meter at each tick.

    The work is in a thread that does not hold up the program's exit.
    """
    outcome = Future[T]()

    def do_work() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=do_work, daemon=True).start()
    while wait([outcome], TICK_SECONDS).not_done:
        if task and (task.cancelling() or task.cancelled()):
            raise asyncio.CancelledError
        emit(meter.event())
    meter.finish(emit, succeeded=not outcome.exception())
    return outcome.result()


def bytes_of(done: int, total: int) -> str:
    """As in "1.2 of 3.4 GB"."""
    return f"{done / _unit(total)[0]:.1f} of {size(total)}"


def size(count: int) -> str:
    unit, name = _unit(count)
    return f"{count / unit:.1f} {name}"


def _unit(count: int) -> tuple[int, str]:
    return (10**9, "GB") if count >= 10**9 else (10**6, "MB")


def _duration(seconds: float) -> str:
    return f"{max(1, round(seconds))} s" if seconds < 120 else f"{seconds / 60:.0f} min"
