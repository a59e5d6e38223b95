"""Checkpoints of variables: a frozen fork of the kernel, which can fork live kernels in its turn.

Nothing is pickled and nothing runs again, so frames, generators and imports come back as they were.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import random
import resource
import socket
import stat
import sys
import threading

from . import host, sqlite_locks

# Each keeps a pool of native threads, which a fork loses and then waits on for ever.
UNSAFE_MODULES = ("torch", "tensorflow", "jax", "polars", "duckdb", "sklearn", "xgboost", "lightgbm", "numba", "grpc")
TESTED_IPYKERNELS = (6, 7)
MAX_DESCRIPTOR = 1024

_named: list[tuple[int, int]] = []


def freeze(peer: socket.socket, line: int, loop: asyncio.AbstractEventLoop) -> bool:
    """Leave a frozen copy listening on `line`. Returns True in each kernel thawed from it."""
    state, offsets = random.getstate(), _offsets()  # A fork reseeds one and shares the others.
    _named[:] = [file for file in offsets if os.fstat(file[0]).st_nlink]
    try:
        problem = _why_unsafe()
        held = [] if problem else sqlite_locks.held(descriptor for descriptor, _ in offsets)
        in_copy = not problem and _fork_to_supervisor()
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
    host.reply(peer, {"pid": os.getpid(), "bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024})
    peer.close()
    host.connect(socket.socket(fileno=line))
    _let_go_of_pipes(keep={line, *(getattr(loop, name).fileno() for name in ("_ssock", "_csock"))})
    while descriptors := host.receive_descriptors():
        if _fork_to_supervisor():
            break
        for descriptor in descriptors:
            os.close(descriptor)
    else:
        os._exit(0)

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


def holds_lost_files() -> bool:
    """Whether a file that was open at the checkpoint has since lost its name."""
    return any(not os.fstat(descriptor).st_nlink for descriptor, _ in _offsets().keys() & _named)


def _why_unsafe() -> str | None:
    if sys.platform != "linux":
        return "forking is only safe on Linux"
    if (major := sys.modules["ipykernel"].version_info[0]) not in TESTED_IPYKERNELS:
        return f"forking is not tested with ipykernel {major}"
    # tqdm's watchdog holds nothing that a fork needs.
    if sum(type(thread).__name__ != "TMonitor" for thread in threading.enumerate()) > 1:
        return "threads were running, which a fork cannot copy"
    return next((f"{name} does not survive a fork" for name in UNSAFE_MODULES if name in sys.modules), None)


def _fork_to_supervisor() -> bool:
    """Fork twice, so that the supervisor adopts the new process. Returns True in that process."""
    middle = os.fork()
    if middle:
        with contextlib.suppress(ChildProcessError):
            if os.waitpid(middle, 0)[1]:
                raise OSError(0, "no room for another process")
        return False
    try:
        if os.fork():
            os._exit(0)
    except OSError:
        os._exit(1)
    os.setsid()
    return True


def _modes() -> dict[int, int]:
    modes = {}
    for descriptor in range(1, MAX_DESCRIPTOR):
        with contextlib.suppress(OSError):
            modes[descriptor] = os.fstat(descriptor).st_mode
    return modes


def _offsets() -> dict[tuple[int, int], int]:
    """By descriptor and inode."""
    return {(d, os.fstat(d).st_ino): os.lseek(d, 0, os.SEEK_CUR) for d, mode in _modes().items() if stat.S_ISREG(mode)}


def _let_go_of_pipes(keep: set[int]) -> None:
    """While a copy held them, closing a pipe or a socket in the live kernel would have no effect."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor, mode in _modes().items():
        if descriptor not in keep and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
            os.dup2(nothing, descriptor, inheritable=descriptor < 3)
    os.close(nothing)
