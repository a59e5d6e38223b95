"""Tells an engine that has hung while loading from one that is only slow.

The engine reports no progress, and a load may rightly take any time. So its process is watched from outside. Samples
are counted, not seconds, so that a machine that was asleep has not waited.
"""

import contextlib
import sys
import threading
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import psutil

SAMPLE_SECONDS = 1.0
# It has stalled if it got no further in this many samples, and wanted the CPU for under this share of them.
IDLE_SAMPLES = 60
IDLE_SHARE = 0.05
# It has stalled too if it got no further while it had the CPU for this many samples.
SPINNING_SAMPLES = 600
# An engine that has hung still redraws its progress bar, so a smaller change than this is no progress.
MIN_BYTES = 2**20
_ASLEEP = (psutil.STATUS_SLEEPING, psutil.STATUS_IDLE)


@dataclass(frozen=True)
class Sample:
    """A process is `waiting` if it would run but for the CPU, the disk or a stop signal."""

    cpu_seconds: float
    waiting: bool
    memory_bytes: int
    read_bytes: int
    copy_bytes: int

    def is_further_than(self, other: "Sample") -> bool:
        changes = (abs(self.memory_bytes - other.memory_bytes), self.read_bytes - other.read_bytes)
        return self.copy_bytes != other.copy_bytes or max(changes) >= MIN_BYTES


class StallDetector:
    def __init__(self, first: Sample) -> None:
        self._furthest = self._last = first
        self._demand: deque[float] = deque(maxlen=IDLE_SAMPLES)
        self._spun = 0.0

    def has_stalled(self, sample: Sample) -> bool:
        """Take the next sample."""
        cpu_share = min(1.0, (sample.cpu_seconds - self._last.cpu_seconds) / SAMPLE_SECONDS)
        self._last = sample
        if sample.is_further_than(self._furthest):
            self._furthest, self._spun = sample, 0.0
            self._demand.clear()
            return False
        self._spun += cpu_share
        self._demand.append(1.0 if sample.waiting else cpu_share)
        is_idle = len(self._demand) == IDLE_SAMPLES and sum(self._demand) < IDLE_SHARE * IDLE_SAMPLES
        return is_idle or self._spun >= SPINNING_SAMPLES


def wait_for_stall(pid: int, copy: Path | None, loaded: threading.Event) -> bool:
    """True once the process has stalled, and False once it has loaded or ended."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        detector = StallDetector(_sample(process, copy))
        while not loaded.wait(SAMPLE_SECONDS):
            if detector.has_stalled(_sample(process, copy)):
                return True
    return False


def _sample(process: psutil.Process, copy: Path | None) -> Sample:
    times = process.cpu_times()
    read = process.io_counters().read_bytes if hasattr(process, "io_counters") else 0
    return Sample(times.user + times.system, _is_waiting(process), process.memory_info().rss, read, _size_of(copy))


def _is_waiting(process: psutil.Process) -> bool:
    """Elsewhere than on Linux, a process whose threads all sleep is also said to be running."""
    if sys.platform != "linux":
        return process.status() == psutil.STATUS_STOPPED
    for thread in process.threads():
        with contextlib.suppress(psutil.NoSuchProcess):
            if psutil.Process(thread.id).status() not in _ASLEEP:
                return True
    return False


def _size_of(folder: Path | None) -> int:
    with contextlib.suppress(OSError):
        return sum(path.stat().st_size for path in folder.iterdir()) if folder else 0
    return 0
