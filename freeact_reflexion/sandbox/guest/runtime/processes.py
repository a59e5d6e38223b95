"""Lists the sandbox's processes.

The native sandbox has no `/proc`, so there the launcher runs this file and answers for it.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from socket import AF_UNIX
from typing import NamedTuple

import psutil


class Process(NamedTuple):
    """`started` tells it from a later process with the same pid. A `server` listens on a socket.

    A `worker` belongs to its parent's pool of processes, which would hang without it.
    """

    pid: int
    parent: int
    started: float
    name: str
    stopped: bool
    server: bool
    worker: bool


def describe(processes: Iterable[psutil.Process]) -> list[Process]:
    """Those that are still alive."""
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            status = process.status()
            # A process whose first thread has ended shows as a zombie while its other threads go on.
            if status != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                stopped = status in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
                facts = (process.ppid(), process.create_time(), process.name(), stopped, _listens(process))
                found.append(Process(process.pid, *facts, _is_worker(process)))
    return found


def _listens(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        connections = getattr(process, "net_connections", None) or process.connections  # Its name before psutil 6.
        return any(
            socket.laddr if socket.family == AF_UNIX else socket.status == psutil.CONN_LISTEN
            for socket in connections("unix" if _has_only_unix_sockets(process.pid) else "all")
        )
    return False


def _has_only_unix_sockets(pid: int) -> bool:
    """True of most processes. It spares reading Linux's tables of TCP sockets, which takes 10 ms each time."""
    try:
        descriptors = [f"/proc/{pid}/fd/{name}" for name in os.listdir(f"/proc/{pid}/fd")]
        sockets = [path for path in descriptors if os.readlink(path).startswith("socket:")]
        return all(os.getxattr(path, "system.sockprotoname").startswith(b"UNIX") for path in sockets)
    except OSError:
        return False


def _is_worker(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        command = process.cmdline()
        is_fork = command == psutil.Process(process.ppid()).cmdline()
        return is_fork or any(word.startswith(("from multiprocessing.", "joblib.externals.loky")) for word in command)
    return False
