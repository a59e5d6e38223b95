"""The kernel's standard streams: unbuffered, so that they keep their order with subprocesses."""

from __future__ import annotations

import codecs
import contextvars
import ctypes
import io
import os
import sys
import threading
from typing import Any

_action: contextvars.ContextVar[str] = contextvars.ContextVar("action")
_libc = ctypes.CDLL(None)

codecs.register_error("freeact_mark", lambda error: ("\ufffd".encode(), error.end))


class Streams:
    def __init__(self) -> None:
        self._background = os.dup(1)
        self._request = ""
        self._earlier_threads: set[threading.Thread] = set()
        self._install()

    def reopen_background(self) -> None:
        os.dup2(1, self._background, inheritable=False)

    def begin(self, pipe: int, request: str) -> None:
        os.dup2(pipe, 1)
        os.dup2(pipe, 2)
        os.close(pipe)
        self._request = request
        _action.set(request)
        self._earlier_threads = set(threading.enumerate()) - {threading.current_thread()}

    def end(self) -> None:
        _libc.fflush(None)
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except Exception:  # The action closed it, or put something useless in its place.
                self._install()

    def origin(self) -> str | None:
        """The request that the calling code belongs to, or None for a thread or task of an earlier one."""
        earlier = _action.get(self._request) != self._request or threading.current_thread() in self._earlier_threads
        return None if earlier else self._request

    def descriptor(self, usual: int) -> int:
        """Where the caller's output goes: threads and tasks of earlier actions are kept apart."""
        return self._background if self.origin() is None else usual

    def _install(self) -> None:
        for number, name in ((1, "stdout"), (2, "stderr")):
            stream = io.TextIOWrapper(
                _Writer(self, number), encoding="utf-8", errors="freeact_mark", write_through=True
            )
            setattr(sys, name, stream)


class _Writer(io.RawIOBase):
    def __init__(self, streams: Streams, number: int) -> None:
        self._streams = streams
        self.name = number

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.name

    def write(self, data: Any) -> int:
        descriptor = self._streams.descriptor(self.name)
        written = os.write(descriptor, data)
        while written < len(data):
            written += os.write(descriptor, memoryview(data)[written:])
        return written
