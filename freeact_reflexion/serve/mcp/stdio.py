"""Standard input and output, reserved for the protocol, in a form that a signal can end."""

import asyncio
import contextlib
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator
from typing import BinaryIO, cast

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

MAX_MESSAGE_BYTES = 64 * 2**20
# Rounds of the event loop. A request reaches its handler in far fewer.
HANDLER_START_TICKS = 100
_ENDING_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP")

Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]


@contextlib.asynccontextmanager
async def protocol_streams() -> AsyncIterator[Streams]:
    """A signal ends the input just as the client's leaving does, so there is one way to shut down."""
    source, sink = _reserve()
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()
    for name in filter(lambda name: hasattr(signal, name), _ENDING_SIGNALS):
        with contextlib.suppress(NotImplementedError):  # Windows has no such handlers.
            loop.add_signal_handler(getattr(signal, name), lines.put_nowait, b"")
    # The library's own reader cannot be cancelled, and would keep the process alive until another line came.
    threading.Thread(target=_read, args=(source, loop, lines), daemon=True).start()

    async def messages() -> AsyncIterator[str]:
        while line := await lines.get():
            if b"cancelled" in line:
                # The library drops a cancellation that overtakes the start of its request's handler.
                for _ in range(HANDLER_START_TICKS):
                    await asyncio.sleep(0)
            if line.strip():
                yield line.decode(errors="replace")

    output = anyio.wrap_file(open(sink, "w", encoding="utf-8", newline="\n"))  # noqa: SIM115
    try:
        async with stdio_server(cast(anyio.AsyncFile[str], messages()), output) as streams:
            yield streams
    except* (BrokenPipeError, anyio.BrokenResourceError):
        pass  # The client has left without reading its last reply.
    finally:
        with contextlib.suppress(OSError):
            output.wrapped.close()


def _reserve() -> tuple[BinaryIO, int]:
    """From now on, whatever a library or a child process prints goes to standard error, and it has no input."""
    sys.stdout.flush()
    source, sink = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return open(source, "rb"), sink


def _read(source: BinaryIO, loop: asyncio.AbstractEventLoop, lines: asyncio.Queue[bytes]) -> None:
    """The last line passed on is empty."""
    with contextlib.suppress(RuntimeError):  # The loop has closed.
        with contextlib.suppress(OSError):
            while line := source.readline(MAX_MESSAGE_BYTES + 1):
                if len(line) > MAX_MESSAGE_BYTES:
                    # Its id is unknown, so it can get no reply. Closing at least leaves no client waiting.
                    print(f"A message is over {MAX_MESSAGE_BYTES >> 20} MB, so the server ends.", file=sys.stderr)
                    break
                loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, b"")
