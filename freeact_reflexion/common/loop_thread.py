"""An event loop in a thread of its own, on which synchronous code runs coroutines.

The caller's thread only waits. So it may have a running loop itself, as a notebook's does, and what one call
starts is still there for the next.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from ..errors import InputError

T = TypeVar("T")

STOP_SECONDS = 20


class LoopThread:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="freeact-reflexion", daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait for `work`. Ctrl-C cancels it, and is raised once it has stopped, so that the next call can start."""
        if threading.current_thread() is self._thread:
            work.close()
            raise InputError("A synchronous call cannot be made from inside another, such as from on_event.")
        return wait_from_outside(self.loop, work)


def wait_from_outside(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    """As `LoopThread.run`, for any loop that runs in another thread."""
    stopped = threading.Event()
    started: list[asyncio.Task[T]] = []

    def start() -> None:
        started.append(loop.create_task(work))
        started[0].add_done_callback(lambda _: stopped.set())

    loop.call_soon_threadsafe(start)
    try:
        while not stopped.wait(0.2):  # On Windows, Ctrl-C does not end a wait that has no timeout.
            pass
    except BaseException:
        loop.call_soon_threadsafe(lambda: started[0].cancel())
        stopped.wait(STOP_SECONDS)
        raise
    return started[0].result()


def running_loop() -> asyncio.AbstractEventLoop | None:
    """The calling thread's, if it has one."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


_threads: dict[int, LoopThread] = {}
_starting = threading.Lock()


def loop_thread() -> LoopThread:
    """This process's one. A forked child gets its own, since threads do not survive a fork."""
    with _starting:
        if os.getpid() not in _threads:
            _threads[os.getpid()] = LoopThread()
        return _threads[os.getpid()]
