"""Collects what actions print, outside the kernel, so that a crash loses none of it.

Each action writes to a pipe of its own. A process that outlives its action still holds that pipe,
which is how its later output is told from the next action's.
"""

from __future__ import annotations

import codecs
import contextlib
import fcntl
import os
import struct
import termios
from functools import partial
from typing import Any

from .polling import Poller

HEAD_BYTES = 2 * 2**20
TAIL_BYTES = 64 * 2**10


class Tail:
    """The last bytes of a stream, and a count of those before them."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.dropped = 0

    def add(self, data: bytes) -> None:
        self.data += data
        excess = max(0, len(self.data) - TAIL_BYTES)
        self.dropped += excess
        del self.data[:excess]


class Output:
    def __init__(self, poller: Poller) -> None:
        self._poller = poller
        self._current: int | None = None
        self._pipes: set[int] = set()
        self._background = Tail()
        self._tail = Tail()
        self._room = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.waiting: list[str] = []

    def open_background(self) -> int:
        """Return the writing end of a pipe that belongs to no action."""
        return self._open()[1]

    def begin(self) -> int:
        """Start an action's output, and return the writing end of its pipe."""
        self._current, writer = self._open()
        self._tail, self._room = Tail(), HEAD_BYTES
        return writer

    def take(self) -> str:
        text, self.waiting = "".join(self.waiting), []
        return text

    def end(self) -> dict[str, Any]:
        """Finish the action's output, and return what lies beyond its head."""
        pipe = self._current
        if pipe is not None:
            # Only what is in the pipe now: a process left running may never stop writing.
            (unread,) = struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, b"\0" * 4))
            if unread:
                self._add(os.read(pipe, unread))
        self._current = None
        tail = self._decoder.decode(self._tail.data, final=True)
        return {"dropped": self._tail.dropped, "tail": tail}

    def forget_background(self) -> None:
        """Drop what ended processes printed, also what is still in their pipes."""
        for pipe in self._pipes:
            with contextlib.suppress(BlockingIOError):
                os.read(pipe, 2**20)
        self._background = Tail()

    def take_background(self) -> str:
        tail, self._background = self._background, Tail()
        gap = f"[{tail.dropped:,} bytes dropped]\n" if tail.dropped else ""
        return gap + tail.data.decode(errors="replace")

    def _open(self) -> tuple[int, int]:
        reader, writer = os.pipe()
        os.set_blocking(reader, False)
        self._poller.watch(reader, partial(self._read, reader))
        self._pipes.add(reader)
        return reader, writer

    def _read(self, pipe: int) -> None:
        try:
            data = os.read(pipe, 2**20)
        except BlockingIOError:  # end() emptied it since the poll.
            return
        if not data:
            self._poller.forget(pipe)
            self._pipes.remove(pipe)
            os.close(pipe)
            if pipe == self._current:
                self._current = None
        elif pipe == self._current:
            self._add(data)
        else:
            self._background.add(data)

    def _add(self, data: bytes) -> None:
        head, rest = data[: self._room], data[self._room :]
        self._room -= len(head)
        if head:
            self.waiting.append(self._decoder.decode(head))
        self._tail.add(rest)
