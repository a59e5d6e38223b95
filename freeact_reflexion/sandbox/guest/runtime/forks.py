"""Checkpoints of variables: a frozen fork of the kernel, which can fork live kernels in its turn.

Nothing is pickled and nothing runs again, so frames, generators and imports come back as they were.
Where it is unsafe to go on in a fork, the copy only hands over its variables as pickles.
"""

from __future__ import annotations

import asyncio
import contextlib
import gc
import os
import random
import resource
import select
import signal
import socket
import stat
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from . import dumping, host, sqlite_locks

# Each keeps a pool of native threads, which a fork loses and then waits on for ever.
UNSAFE_MODULES = ("torch", "tensorflow", "jax", "polars", "duckdb", "sklearn", "xgboost", "lightgbm", "numba", "grpc")
TESTED_IPYKERNELS = (6, 7)
MAX_DESCRIPTOR = 1024
FORK_SECONDS = 10
# The names of lent copies begin so.
LENT = "lent-"

_named: list[tuple[int, int]] = []


def freeze(peer: socket.socket, line: int, loop: asyncio.AbstractEventLoop) -> bool:
    """Leave a frozen copy listening on `line`. Returns True in each kernel thawed from it."""
    state, offsets = random.getstate(), _offsets()  # A fork reseeds one and shares the others.
    _named[:] = [file for file in offsets if os.fstat(file[0]).st_nlink]
    is_safe, problem = _is_safe(), ""
    try:
        held = sqlite_locks.held(descriptor for descriptor, _ in offsets) if is_safe else []
        in_copy = _fork_to_supervisor() if is_safe else _fork_without_warnings()
    except OSError as error:
        problem, in_copy = f"the kernel could not fork ({error.strerror})", False
    if not in_copy:
        os.close(line)
        if problem:
            host.reply(peer, {"problem": problem})
        else:
            peer.close()  # The copy replies.
        return False

    # A new process's peak is its present size: the most that this copy can come to cost.
    size = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    host.reply(peer, {"pid": os.getpid(), "bytes": size, "thaws": is_safe})
    peer.close()
    orders = socket.socket(fileno=line)
    host.connect(orders)
    _let_go(_is_pipe, keep={line, *(getattr(loop, name).fileno() for name in ("_ssock", "_csock"))})
    if not is_safe:
        _let_go_of_files()
    order, descriptors = _fork_on_order(orders)
    if order == b"d":
        _dump_and_exit(descriptors, state)

    host.connect(socket.socket(fileno=descriptors[0]))
    os.dup2(descriptors[1], 1)
    os.dup2(descriptors[1], 2)
    os.close(descriptors[1])
    random.setstate(state)
    sqlite_locks.take(held)
    for file in offsets.keys() & _offsets().keys():  # Matplotlib, for one, closes its files on a fork.
        os.lseek(file[0], offsets[file], os.SEEK_SET)
    os.write(host.line_descriptor(), b"%16d" % os.getpid())
    return True


@contextlib.contextmanager
def lent_copy() -> Iterator[str]:
    """Freeze a copy in the middle of an action, and yield the name by which the host can ask for its variables."""
    name, state = f"{LENT}{os.urandom(6).hex()}", random.getstate()
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            if _fork_without_warnings():
                _serve_dumps(theirs, state)
        ours.settimeout(None)
        pid = int(ours.recv(16))
        host.call("lend_copy", {"name": name, "pid": pid}, ours.fileno())
    try:
        yield name
    finally:
        host.call("drop_copy", {"name": name})


def _serve_dumps(orders: socket.socket, random_state: tuple[Any, ...]) -> NoReturn:
    try:
        orders.settimeout(None)
        _let_go(_is_pipe, keep={orders.fileno()})
        _let_go_of_files()
        orders.sendall(b"%16d" % os.getpid())
        _dump_and_exit(_fork_on_order(orders)[1], random_state)
    finally:
        os._exit(0)


def holds_lost_files() -> bool:
    """Whether a file that was open at the checkpoint has since lost its name."""
    return any(not os.fstat(descriptor).st_nlink for descriptor, _ in _offsets().keys() & _named)


def _fork_on_order(orders: socket.socket) -> tuple[bytes, list[int]]:
    """The frozen copy's whole life. It returns only in the forks, with the order and its two descriptors."""
    while True:
        order, descriptors, _, _ = socket.recv_fds(orders, 1, 2)
        if not descriptors:
            os._exit(0)
        with contextlib.suppress(OSError):
            if _fork_to_supervisor():
                for descriptor in descriptors:
                    os.set_inheritable(descriptor, False)
                return order, descriptors
        for descriptor in descriptors:
            os.close(descriptor)


def _dump_and_exit(descriptors: list[int], random_state: tuple[Any, ...]) -> NoReturn:
    try:
        line = socket.socket(fileno=descriptors[0])
        line.settimeout(None)
        line.sendall(b"%16d" % os.getpid())
        _let_go_of_files(keep=descriptors[1])
        _let_go(_is_pipe, keep={descriptors[0]})  # So a pickle can call no host tool.
        # If pickling takes too much memory, this process should go, and not the live kernel.
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
            file.write("1000")
        random.setstate(random_state)
        dumping.dump(line, descriptors[1])
    finally:
        os._exit(0)


def _is_safe() -> bool:
    """Whether a fork of this kernel can go on as a kernel."""
    if sys.platform != "linux" or sys.modules["ipykernel"].version_info[0] not in TESTED_IPYKERNELS:
        return False
    # tqdm's watchdog holds nothing that a fork needs.
    threads = sum(type(thread).__name__ != "TMonitor" for thread in threading.enumerate())
    return threads == 1 and not any(name in sys.modules for name in UNSAFE_MODULES)


def _fork_without_warnings() -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python and some libraries warn of forking with threads.
        return _fork_to_supervisor()


def _fork_to_supervisor() -> bool:
    """Fork twice, so that the supervisor adopts the new process. Returns True in that process."""
    reader, writer = os.pipe()
    try:
        if middle := os.fork():
            _wait_for_fork(middle, reader)
            return False
        try:
            if os.fork():
                os.write(writer, b".")
                os._exit(0)
        except OSError:
            os.write(writer, b".")
            os._exit(1)
        os.setsid()
        return True
    finally:
        os.close(reader)
        os.close(writer)


def _wait_for_fork(middle: int, done: int) -> None:
    """A library's own handler for forks may hang, which must not cost the kernel."""
    waiting = select.poll()
    waiting.register(done, select.POLLIN)
    if is_stuck := not waiting.poll(FORK_SECONDS * 1000):
        os.kill(middle, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        if os.waitpid(middle, 0)[1]:
            raise OSError(0, "a library hung or crashed in the fork" if is_stuck else "no room for another process")


def _modes() -> dict[int, int]:
    modes = {}
    for descriptor in range(1, MAX_DESCRIPTOR):
        with contextlib.suppress(OSError):
            modes[descriptor] = os.fstat(descriptor).st_mode
    return modes


def _offsets() -> dict[tuple[int, int], int]:
    """By descriptor and inode."""
    return {(d, os.fstat(d).st_ino): os.lseek(d, 0, os.SEEK_CUR) for d, mode in _modes().items() if stat.S_ISREG(mode)}


def _is_pipe(mode: int) -> bool:
    """While a copy held them, closing a pipe or a socket in the live kernel would have no effect."""
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _let_go_of_files(keep: int = -1) -> None:
    """For a process that only pickles. It must not hold a file's lock, move its offset, or write to it."""
    gc.disable()  # A finalizer could delete a file that the live kernel uses.
    _let_go(stat.S_ISREG, {keep}, os.O_WRONLY)  # A read then fails, and is not taken for an empty file.


def _let_go(is_unwanted: Callable[[int], bool], keep: set[int], access: int = os.O_RDWR) -> None:
    nothing = os.open(os.devnull, access)
    for descriptor, mode in _modes().items():
        if descriptor not in keep and is_unwanted(mode):
            os.dup2(nothing, descriptor, inheritable=descriptor < 3)
    os.close(nothing)
