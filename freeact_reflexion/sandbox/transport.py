"""The one channel to a sandbox: JSON lines over its first process's standard input and output."""

import asyncio
import json
from abc import ABC, abstractmethod
from typing import Any

from ..common.text import one_line
from ..errors import SandboxError
from .guest_code import guest_code

Json = dict[str, Any]

MAX_MESSAGE_BYTES = 16 * 2**20


class TransportClosedError(SandboxError):
    """The sandbox has gone."""


class Transport(ABC):
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._complaints = b""

    @abstractmethod
    async def _read(self) -> bytes:
        """The next bytes, or none at the end."""

    @abstractmethod
    async def _write(self, data: bytes) -> None: ...

    @abstractmethod
    async def close(self) -> None:
        """End the sandbox and all that runs in it."""

    @abstractmethod
    async def pid(self) -> int | None:
        """The host's id for the process that all of the sandbox's descend from."""

    async def boot(self, settings: Json) -> None:
        await self.send({"code": guest_code(), "settings": settings})

    async def send(self, message: Json) -> None:
        try:
            await self._write(json.dumps(message).encode() + b"\n")
        except (OSError, RuntimeError) as error:
            raise self._closed() from error

    async def receive(self) -> Json:
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            if searched > MAX_MESSAGE_BYTES:
                raise TransportClosedError("The sandbox sent an oversized message.")
            data = await self._read()
            if not data:
                raise self._closed()
            self._buffer += data
        line = self._buffer[:end]
        del self._buffer[: end + 1]
        await asyncio.sleep(0)  # A flood is always ready to read, and must not hog the loop.
        try:
            return dict(json.loads(line))
        except (ValueError, TypeError, RecursionError):
            raise TransportClosedError(f"The sandbox sent {bytes(line[:80])!r}, not a message.") from None

    def _complain(self, data: bytes) -> None:
        """Keep the end of the sandbox's standard error, to explain its exit."""
        self._complaints = (self._complaints + data)[-4000:]

    def _closed(self) -> TransportClosedError:
        last = self._complaints.decode(errors="replace").strip().rpartition("\n")[2]
        return TransportClosedError(f"The sandbox stopped{': ' + one_line(last) if last else '.'}")
