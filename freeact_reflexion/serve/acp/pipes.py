"""Standard input and output as a stream of JSON messages. It needs no library, so it is ready at once."""

import asyncio
import contextlib
import json
import os
import queue
import sys
import threading
from typing import Any, BinaryIO

MAX_MESSAGE_BYTES = 100 * 2**20
CLOSING_SECONDS = 5

Message = dict[str, Any]

_PARSE_ERROR, _INVALID_REQUEST = -32700, -32600


class Pipes:
    """The protocol library's `Transport`, on private copies of the two streams.

    Afterwards anything that a library or a child process prints goes to standard error, and it finds no input.
    """

    def __init__(self) -> None:
        sys.stdout.flush()
        source, target = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._loop = asyncio.get_running_loop()
        self._received: asyncio.Queue[Message | None] = asyncio.Queue()
        self._put_back: list[Message | None] = []
        self._unsent: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # Threads work on pipes, sockets and files alike, and on Windows too.
        self._writer = threading.Thread(target=self._write, args=(target,), daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, args=(source,), daemon=True).start()

    async def receive(self) -> Message | None:
        """None once the client has gone."""
        return self._put_back.pop() if self._put_back else await self._received.get()

    def put_back(self, message: Message | None) -> None:
        self._put_back.append(message)

    async def send(self, message: Message) -> None:
        self._send(message)

    def hang_up(self) -> None:
        """Act as if the client had gone. Any thread may call it."""
        self._deliver(None)

    async def close(self) -> None:
        self._unsent.put(b"")
        await asyncio.to_thread(self._writer.join, CLOSING_SECONDS)

    def _send(self, message: Message) -> None:
        # Half of a surrogate pair is legal in Python, but other languages' parsers refuse the whole message.
        self._unsent.put(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")

    def _deliver(self, message: Message | None) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(self._received.put_nowait, message)

    def _read(self, source: BinaryIO) -> None:
        with contextlib.suppress(OSError):
            while line := source.readline(MAX_MESSAGE_BYTES + 1):
                if len(line) > MAX_MESSAGE_BYTES:
                    while line and not line.endswith(b"\n"):
                        line = source.readline(2**20)
                    self._refuse(_INVALID_REQUEST, "The message is over 100 MB. Link to the file instead.")
                elif line.strip():
                    self._parse(line)
        self.hang_up()

    def _parse(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            self._refuse(_PARSE_ERROR, "The line is not JSON. This command is for an editor that speaks ACP.")
            return
        if isinstance(message, dict) and isinstance(message.get("method", ""), str):
            self._deliver(message)
        else:
            self._refuse(_INVALID_REQUEST, "A message must be one JSON-RPC object.")

    def _refuse(self, code: int, why: str) -> None:
        self._send({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": why}})

    def _write(self, target: BinaryIO) -> None:
        try:
            with target:
                while data := self._unsent.get():
                    target.write(data)
                    target.flush()
        except OSError:
            self.hang_up()
