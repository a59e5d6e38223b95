"""Writes a kernel's variables to a file, in a throwaway fork of a frozen copy.

Libraries may hang or crash in a fork. So it reports, in JSON lines, each variable that it begins and ends, and ends
itself when it stalls. The host then knows which variable to leave out of the next try.
"""

from __future__ import annotations

import hashlib
import json
import os
import random
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from . import namespace, own_modules, rebuilding

MAX_VARIABLES = 10_000
MAX_REASON = 200
IDLE_SECONDS = 1.5
_LOOKS = 10
_PIECE = 2**22


class TooLargeError(Exception):
    """The file has no room for this variable."""


class Call:
    """Loading its pickle calls the function."""

    def __init__(self, function: Callable[..., None], *arguments: Any) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


class DuckDBTables:
    """Stands for the tables that `duckdb.sql` has made, which no variable holds, so that their loss is reported."""

    def __reduce__(self) -> tuple[Any, ...]:
        if tables := [row[0] for row in sys.modules["duckdb"].execute("show tables").fetchall()]:
            raise ValueError(f"tables in memory: {', '.join(tables)}")
        return tuple, ()


class Watchdog:
    """Ends this process once it has made no progress for `seconds`, or sooner if it only waits.

    Waiting is the usual stall: for a thread or a lock that the fork has lost.
    """

    def __init__(self, seconds: float) -> None:
        self.is_writing = False
        self._seconds = seconds
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        self.note_progress()

    def note_progress(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, self._seconds)

    def end_when_idle(self) -> None:
        """To be run in a thread."""
        used, idle_looks = 0.0, 0
        while idle_looks < _LOOKS:
            time.sleep(IDLE_SECONDS / _LOOKS)
            earlier, used = used, time.process_time() - time.thread_time()
            idle_looks = 0 if self.is_writing or used - earlier > 1e-3 else idle_looks + 1
        os._exit(1)


class Writer:
    """Hashes what it writes, and stops at `max_bytes`."""

    def __init__(self, descriptor: int, offset: int, max_bytes: int, watchdog: Watchdog) -> None:
        self.end = offset
        self.hash = hashlib.sha256()
        self._descriptor, self._max_bytes, self._watchdog = descriptor, max_bytes, watchdog
        watchdog.note_progress()

    def write(self, data: Any) -> None:
        view = data.raw() if hasattr(data, "raw") else memoryview(data)
        if self.end + len(view) > self._max_bytes:
            raise TooLargeError(f"beyond the limit of {self._max_bytes / 2**20:,.0f} MB in all")
        while view:
            self._watchdog.is_writing = True
            try:
                written = os.pwrite(self._descriptor, view[:_PIECE], self.end)
            finally:
                self._watchdog.is_writing = False
            self.hash.update(view[:written])
            self.end, view = self.end + written, view[written:]
            self._watchdog.note_progress()


def dump(line: socket.socket, descriptor: int) -> None:
    """`line` brings the orders: `max_bytes`, the `seconds` that count as a stall, and the ids of values to `skip`."""

    def report(**facts: Any) -> None:
        line.sendall(json.dumps(facts).encode() + b"\n")

    orders = json.loads(line.makefile("rb").readline())
    watchdog = Watchdog(orders["seconds"])
    from . import pickling  # Only here, so that a kernel can import any cloudpickle that is installed later.

    variables = sorted(namespace.own_variables().items(), key=lambda item: _rank(item[1]))
    values = {**_settings(), **{name: _as_import(name, value) or value for name, value in variables}}
    threading.Thread(target=watchdog.end_when_idle, daemon=True).start()
    report(names=list(values), versions=namespace.versions(set()))
    shared, offset = pickling.Shared(), 0
    for name, value in list(values.items())[:MAX_VARIABLES]:
        identity = id(value) if name.isidentifier() else 0
        if orders["skip"].get(name) == identity:
            report(lost=name, why="pickling it hangs or crashes")
            continue
        report(began=name, identity=identity)
        writer = Writer(descriptor, offset, orders["max_bytes"], watchdog)
        pickler = pickling.VariablePickler(writer, shared)
        try:
            pickler.dump_variable(name, value)
        except BaseException as error:
            os.ftruncate(descriptor, offset)
            why = (str(error) or type(error).__name__)[:MAX_REASON]
            report(lost=name, why=why, too_large=isinstance(error, TooLargeError))
        else:
            report(pickled=name, size=writer.end - offset, digest=writer.hash.hexdigest(), has_code=pickler.has_code)
            offset = writer.end
    report(versions=namespace.versions(shared.packages))


def _rank(value: object) -> int:
    """Parts come before what may hold them, so that a container which is lost takes no other variable with it."""
    kind = type(value)
    if issubclass(kind, (ModuleType, type, FunctionType)):
        return 0
    if not issubclass(kind, (dict, list, tuple, set)):
        return 1 + (kind.__module__ == "__main__")
    return 3


def _as_import(name: str, value: object) -> Call | None:
    """A constant that came from one of the user's modules is imported again, since the file may be edited."""
    if type(value) in (bool, int, float, str, bytes, tuple, frozenset):
        for module, original in namespace.shell().reloader.imports.origins(name):
            if module in own_modules.sources and getattr(sys.modules.get(module), original, None) is value:
                return Call(rebuilding.constant, module, original, name)
    return None


def _settings() -> dict[str, object]:
    """What actions commonly change outside their variables. No variable can have these names."""
    start = namespace.start
    installed = tuple(path + os.sep for path in start.path if path.endswith("-packages"))  # Packages add to it too.
    added = [path for path in sys.path if path not in start.path and not str(path).startswith(installed)]
    first = [path for path in sys.path[: len(added)] if path in added]
    settings: dict[str, object] = {"sys.path": Call(rebuilding.import_path, first, added)} if added else {}
    for name, value in os.environ.items():
        if (replaced := start.environ.get(name)) != value:
            settings[f"os.environ[{name!r}]"] = Call(rebuilding.environment_variable, name, replaced, value)
    settings["random's state"] = Call(rebuilding.module_state, "random", "setstate", random.getstate())
    if numpy_random := sys.modules.get("numpy.random"):
        state = numpy_random.get_state(legacy=False)
        settings["numpy.random's state"] = Call(rebuilding.module_state, "numpy.random", "set_state", state)
    if decimal := sys.modules.get("decimal"):
        settings["decimal's context"] = Call(rebuilding.module_state, "decimal", "setcontext", decimal.getcontext())
    if "duckdb" in sys.modules:
        settings["duckdb's default connection"] = DuckDBTables()
    return settings
