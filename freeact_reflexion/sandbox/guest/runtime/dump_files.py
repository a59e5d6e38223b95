"""The supervisor's part in pickling variables: it holds the files, and lets the host read them."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .children import Kernel
from .polling import Poller

Json = dict[str, Any]

MAX_REPORT_BYTES = 4 * 2**20


@dataclass
class DumpFile:
    """`writer` is the process that fills it, until that has ended."""

    descriptor: int
    path: str
    writer: Kernel | None = None


class DumpFiles:
    """They are filled and read beside whatever the kernel is doing."""

    def __init__(self, scratch: str, poller: Poller) -> None:
        self._scratch = scratch
        self._poller = poller
        self._files: dict[str, DumpFile] = {}

    def is_writer(self, pid: int) -> bool:
        return any(file.writer and file.writer.pid == pid for file in self._files.values())

    def fill(self, name: str, copy: Kernel | None, orders: Json, answer: Callable[[Json], None]) -> None:
        """Unless a kernel is to load it, the file has no path, and so is no part of the scratch space."""
        self.drop(name)
        try:
            file = self._files[name] = DumpFile(*tempfile.mkstemp(dir=self._scratch))
            if not orders["has_path"]:
                os.unlink(file.path)
            writer = file.writer = copy.fork(b"d", file.descriptor) if copy else None
            if not writer:
                raise OSError(0, "the kernel's copy is gone")
            writer.line.sendall(json.dumps(orders).encode() + b"\n")
        except OSError as error:
            answer({"problem": error.strerror})
            return
        report = bytearray()

        def read() -> None:
            chunk = b""
            with contextlib.suppress(ConnectionError):
                chunk = writer.line.recv(2**16)
            report.extend(chunk)
            if not chunk or len(report) > MAX_REPORT_BYTES:
                self._end_writer(file)
                answer({"path": file.path, "report": report.decode(errors="replace")})

        self._poller.watch(writer.line.fileno(), read)

    def read(self, name: str, offset: int, size: int) -> Json:
        return {"data": base64.b64encode(os.pread(self._files[name].descriptor, size, offset)).decode()}

    def drop(self, name: str) -> None:
        if file := self._files.pop(name, None):
            self._end_writer(file)
            os.close(file.descriptor)
            with contextlib.suppress(OSError):
                os.unlink(file.path)

    def _end_writer(self, file: DumpFile) -> None:
        if file.writer:
            self._poller.forget(file.writer.line.fileno())
            file.writer.close()
            file.writer = None
