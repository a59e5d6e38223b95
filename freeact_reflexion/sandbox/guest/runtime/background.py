"""Pauses and ends what actions leave running: subprocesses, detached ones, and the kernel's own threads.

In a turn that is checked or may be retried, the sandbox runs only while an action does. So every change
that it makes to a file is known to be the attempt's, and nothing of it can interfere with a check.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import time
from collections.abc import Callable, Collection
from typing import Any

import psutil

from .processes import Process, describe

PATIENCE = 5
SECONDS_TO_START_LISTENING = 3


class Background:
    """`launcher` is the line on which the native backend's launcher lists processes."""

    def __init__(self, launcher: socket.socket | None, is_frozen_copy: Callable[[int], bool]) -> None:
        self._launcher = launcher
        self._is_frozen_copy = is_frozen_copy
        self._hold: dict[str, Any] | None = None
        self._earlier: dict[tuple[int, float], Process] = {}
        self._paused: set[int] = set()

    def follow(self, hold: dict[str, Any] | None) -> None:
        """Take the hold that a request carries. It has an `id`, and says whether `new_servers` may run on."""
        if hold and hold != self._hold:
            self._earlier = {(process.pid, process.started): process for process in self._list()}
        if not hold:
            self.resume()
        self._hold = hold

    def pause(self, kernel: int) -> None:
        """During a hold, stop every process but the servers."""

        def running(processes: list[Process]) -> list[Process]:
            spared = self._servers(processes, kernel)
            return [process for process in processes if not process.stopped and process.pid not in spared]

        if self._hold:
            self._paused.update(process.pid for process in self._signal_until_done(signal.SIGSTOP, running))

    def resume(self, only: Collection[int] | None = None) -> None:
        for pid in self._paused.intersection(self._paused if only is None else only):
            self._paused.remove(pid)
            _send(pid, signal.SIGCONT)

    def running(self) -> set[tuple[int, float]]:
        return {(process.pid, process.started) for process in self._list()}

    def end_new(self, kernel: int) -> list[str]:
        """Kill what has started since the hold began, and return the names.

        Servers that may run on are spared. So are the kernel and its pools' workers, which stay paused.
        """

        def new(processes: list[Process]) -> list[Process]:
            spared = {kernel, *self._servers(processes, kernel)}
            spared.update(process.pid for process in processes if process.worker and process.parent == kernel)
            return [p for p in processes if p.pid not in spared and (p.pid, p.started) not in self._earlier]

        if self._hold and self._hold["new_servers"]:
            deadline = time.monotonic() + SECONDS_TO_START_LISTENING
            while (starting := new(self._list())) and time.monotonic() < deadline:
                self.resume([process.pid for process in starting])
                time.sleep(0.05)
        return [process.name for process in self._signal_until_done(signal.SIGKILL, new)]

    def end_all_but(self, earlier: set[tuple[int, float]]) -> None:
        """Kill every process but the `earlier` ones and those that they have started."""

        def later(processes: list[Process]) -> list[Process]:
            parents = {process.pid: process.parent for process in processes}
            spared = {process.pid for process in processes if (process.pid, process.started) in earlier}
            return [process for process in processes if not _lineage(process.pid, parents) & spared]

        self._signal_until_done(signal.SIGKILL, later)

    def _servers(self, processes: list[Process], kernel: int) -> set[int]:
        """The servers that may run on, with the processes that started them and those that they started."""
        parents = {process.pid: process.parent for process in processes if process.pid != kernel}

        def may_run(server: Process) -> bool:
            earlier = self._earlier.get((server.pid, server.started))
            return bool(self._hold and self._hold["new_servers"]) or bool(earlier and earlier.server)

        servers = {process.pid for process in processes if process.server and may_run(process)}
        descendants = (pid for pid in parents if _lineage(pid, parents) & servers)
        return servers.union(descendants, *(_lineage(server, parents) for server in servers))

    def _signal_until_done(self, number: int, choose: Callable[[list[Process]], list[Process]]) -> list[Process]:
        """A signal takes a moment, and its process may have forked meanwhile."""
        signalled: dict[int, Process] = {}
        deadline = time.monotonic() + PATIENCE
        while (chosen := choose(self._list())) and time.monotonic() < deadline:
            for process in chosen:
                signalled[process.pid] = process
                _send(process.pid, number)
            time.sleep(0.001)
        return list(signalled.values())

    def _list(self) -> list[Process]:
        if self._launcher:
            self._launcher.sendall(b"?")
            with self._launcher.makefile("rb") as reply:
                processes = [Process(*row) for row in json.loads(reply.readline())]
        else:
            processes = describe(psutil.Process().children(recursive=True))
        return [
            process for process in processes if process.pid != os.getpid() and not self._is_frozen_copy(process.pid)
        ]


def _lineage(pid: int, parents: dict[int, int]) -> set[int]:
    found = set()
    while pid in parents and pid not in found:
        found.add(pid)
        pid = parents[pid]
    return found


def _send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
