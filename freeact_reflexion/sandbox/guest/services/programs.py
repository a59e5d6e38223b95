"""Builds a program and runs each of its tests in a fresh process, with limits on time and memory."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import resource
import select
import shutil
import signal
import sys
import tempfile
import time
from typing import Any, NoReturn

from . import python_tests  # noqa: F401  Loaded once here, not in every fork.

BUILD_SECONDS = 60
KEPT_BYTES = 4000
MAX_FILE_BYTES = 256 * 2**20

_dying: list[int] = []


def test_program(
    file: str, source: str, build: list[str], start: list[str], count: int, proof: str, seconds: float, memory: int
) -> list[dict[str, Any]]:
    """A test has passed once it has printed `proof`. With no `start` command, the file is Python."""
    folder = tempfile.mkdtemp()
    try:
        with open(os.path.join(folder, file), "w", encoding="utf-8") as written:
            written.write(source)
        if build and (built := _process(build, folder, proof, BUILD_SECONDS, 0))["exit"] != 0:
            return [{**built, "passed": False, "built": False}] * count
        return [_process([*(start or [file]), str(n)], folder, proof, seconds, memory) for n in range(count)]
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def has_program(program: str) -> bool:
    path = shutil.which(program)
    return bool(path) and _process([str(path), "--version"], "/", "\0", BUILD_SECONDS, 0)["exit"] == 0


def _process(command: list[str], folder: str, proof: str, seconds: float, memory: int) -> dict[str, Any]:
    """`exit` is None after a timeout. Of a compiler's output the start is kept, and of a test's the end."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        _become(command, folder, writer, memory)
    os.close(writer)
    output, status, deadline, mark = b"", None, time.monotonic() + seconds, proof.encode()
    try:
        while mark not in output and (left := deadline - time.monotonic()) > 0:
            if not select.select([reader], [], [], left)[0]:
                continue
            if data := os.read(reader, 2**16):
                output = output[-KEPT_BYTES:] + data if memory else (output + data)[:KEPT_BYTES]
            elif (ended := os.waitpid(pid, os.WNOHANG))[0]:
                status = os.waitstatus_to_exitcode(ended[1])
                break
            else:
                time.sleep(0.0005)
    finally:
        os.close(reader)
        for end in (functools.partial(os.killpg, pid), *([functools.partial(os.kill, pid)] * (status is None))):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                end(signal.SIGKILL)
        # Tearing a fork down takes as long as most tests, so it is not waited for.
        _dying[:] = [other for other in [*_dying, *[pid] * (status is None)] if not os.waitpid(other, os.WNOHANG)[0]]
    text = output.partition(mark)[0][-KEPT_BYTES:].decode(errors="replace")
    return {"passed": mark in output, "built": True, "exit": status, "output": text}


def _become(command: list[str], folder: str, output: int, memory: int) -> NoReturn:
    try:
        os.setsid()
        os.chdir(folder)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.closerange(3, 4096)
        for kind, limit in ((resource.RLIMIT_DATA, memory), (resource.RLIMIT_FSIZE, MAX_FILE_BYTES)):
            with contextlib.suppress(ValueError):  # The sandbox's own limit is lower.
                resource.setrlimit(kind, (limit, limit) if limit else resource.getrlimit(kind))
        if not command[0].endswith(".py"):
            os.execvp(command[0], command)
        # The kernel runs no generated code itself, so a fork of it is as fresh as a new Python.
        gc.freeze()
        sys.argv = command
        with open(command[0], encoding="utf-8") as file:
            exec(file.read(), {})
    except OSError as error:
        print(error)
    finally:
        os._exit(1)
