"""Reports what the worker is busy with. That is done by its owner, since the engine holds the GIL and says nothing."""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

import psutil

from ...common import progress
from ...events import Event
from .resources import COPY_SHARE

# What the engine holds beside the weights while it compresses them.
OVERHEAD_BYTES = 150_000_000


@dataclass(frozen=True)
class Stage:
    """One that is done `once` belongs to the first run. `weight_bytes` is given while weights are being compressed."""

    label: str
    once: bool = False
    weight_bytes: int = 0


class StageReporter:
    """Calls `deliver` from a thread at each tick, with an event and whether its stage is done once."""

    def __init__(self, pid: int, deliver: Callable[[Event, bool], None]) -> None:
        self._pid = pid
        self._deliver = deliver
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._current: tuple[Stage, progress.Meter] | None = None
        self._compression = Compression(0)
        threading.Thread(target=self._tick, daemon=True).start()

    def begin(self, stage: Stage | None, after_failure: bool = False) -> None:
        """This ends the stage before it. A first run lasts until the worker is idle again."""
        with self._lock:
            if self._current:
                ended, meter = self._current
                meter.finish(lambda event: self._deliver(event, ended.once), succeeded=not after_failure)
                stage = replace(stage, once=True) if stage and ended.once else stage
            self._current = (stage, progress.Meter(stage.label)) if stage else None
            self._compression = Compression(stage.weight_bytes if stage else 0)

    def advance(self, done: int, total: int) -> None:
        """Take the bytes of a download."""
        with self._lock:
            if self._current:
                self._current[1].advance_bytes(done, total)

    def close(self) -> None:
        self._closed.set()
        self.begin(None, after_failure=True)

    def _tick(self) -> None:
        while not self._closed.wait(progress.TICK_SECONDS):
            with self._lock:
                if self._current:
                    stage, meter = self._current
                    if stage.weight_bytes and (percent := self._compression.percent(_own_memory(self._pid))):
                        meter.advance(percent, 100)
                    self._deliver(meter.event(), stage.once)


class Compression:
    """Tells from the engine's memory how many of the weights it has compressed.

    It writes nothing until the end. But it first reads all the weights, and then frees each for two copies of its
    6-bit form, so that its memory falls in step with the work.
    """

    def __init__(self, weight_bytes: int) -> None:
        self._weight_bytes = weight_bytes
        self._peak = 0
        self._percent = 0

    def percent(self, memory: int) -> int:
        top, fall = self._weight_bytes + OVERHEAD_BYTES, self._weight_bytes * (1 - 2 * COPY_SHARE)
        self._peak = max(self._peak, memory)
        if self._peak >= self._weight_bytes and memory < self._peak:
            self._percent = max(self._percent, min(99, int(100 * (top - memory) / fall)))
        return self._percent


def _own_memory(pid: int) -> int:
    """Without the files that are mapped, where the system tells those apart."""
    with contextlib.suppress(psutil.Error):
        memory = psutil.Process(pid).memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
    return 0
