"""Estimates, and the lines that a pipe gets, by a clock that the test moves."""

import asyncio
import threading
from itertools import pairwise

import pytest

from freeact_reflexion.common import progress
from freeact_reflexion.common.progress import Meter, reporting, wait_reporting
from freeact_reflexion.common.progress_lines import ProgressLines
from freeact_reflexion.events import Progress


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_the_time_left_comes_from_this_runs_rate_and_counts_down_until_it_runs_out():
    meter = Meter("Downloading", clock := Clock())
    meter.advance_bytes(2_000_000_000, 3_000_000_000)
    clock.now = 5
    assert meter.event().detail == "5 s so far, 2.0 of 3.0 GB"
    clock.now = 10
    meter.advance_bytes(2_200_000_000, 3_000_000_000)
    assert meter.event() == Progress("Downloading", 2_200_000_000, 3_000_000_000, "about 40 s left, 2.2 of 3.0 GB")
    clock.now = 20
    assert meter.event().detail.startswith("about 30 s left")
    clock.now = 180
    assert meter.event().detail.startswith("3 min so far")


def test_a_pipe_gets_a_line_within_every_two_seconds_at_first_and_fewer_in_a_long_wait():
    clock, times = Clock(), []
    show = ProgressLines(lambda line: times.append(clock.now), clock)
    for tick in range(7200):
        clock.now = tick * progress.TICK_SECONDS
        show(Progress("Downloading", tick, 7200))
    assert max(later - at for at, later in pairwise(times) if at < 115) < 2
    assert max(later - at for at, later in pairwise(times)) <= 15
    assert len(times) < 330


def test_a_wait_of_unknown_length_has_no_percentage_and_no_closing_line():
    show = ProgressLines((lines := []).append, clock := Clock())
    show(Progress("Loading", 0, 1, "1 s so far"))
    clock.now = 10
    show(Progress("Loading", 1, 1))
    assert lines == ["Loading: 1 s so far"]


async def test_a_wait_is_reported_while_nothing_moves_and_a_failed_one_does_not_end_at_100_percent(monkeypatch):
    monkeypatch.setattr(progress, "TICK_SECONDS", 0.01)
    events = asyncio.Queue()
    with pytest.raises(OSError):
        async with reporting("Building", events.put_nowait) as meter:
            meter.advance(3, 10)
            assert [(await events.get()).done for _ in range(3)] == [3, 3, 3]
            raise OSError
    assert events.get_nowait() == Progress("Building", 1, 1)


async def test_a_thread_stops_waiting_for_a_download_when_its_task_is_cancelled(monkeypatch):
    monkeypatch.setattr(progress, "TICK_SECONDS", 0.01)
    task, release = asyncio.create_task(asyncio.Event().wait()), threading.Event()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        wait_reporting(release.wait, Meter("Downloading"), lambda event: None, task)
    release.set()
