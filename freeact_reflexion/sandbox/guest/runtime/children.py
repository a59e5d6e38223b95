"""The supervisor's children: the kernel, its frozen copies, and commands that run apart from it."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from . import kernel, packages
from .polling import Poller
from .shell import SHELL

PATIENCE = 20


class Job:
    """A process that leads a group of its own."""

    pid: int

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)


class Command(Job):
    """A check. It starts from the image's Python and a new home, so actions cannot have rigged it."""

    def __init__(self, command: str, stdin: str, output: int, settings: dict[str, Any]) -> None:
        self._folder = tempfile.mkdtemp(dir=settings["scratch"])
        with tempfile.TemporaryFile() as given:
            given.write(stdin.encode())
            given.seek(0)
            self._process = subprocess.Popen(
                [SHELL, "-c", command],
                stdin=given,
                stdout=output,
                stderr=output,
                env=packages.untainted_environment(packages.layers(settings), self._folder),
                start_new_session=True,
            )
        self.pid = self._process.pid

    def close(self, exit_code: int) -> None:
        self._process.returncode = exit_code  # The supervisor has reaped it.
        self.signal(signal.SIGKILL)
        shutil.rmtree(self._folder, ignore_errors=True)


class Kernel(Job):
    """A live kernel or a frozen copy. `line` carries descriptors to it and from it.

    A copy `thaws` if it is safe for a kernel to go on in a fork of it.
    """

    def __init__(self, pid: int, line: socket.socket, thaws: bool = False) -> None:
        self.pid = pid
        self.line = line
        self.thaws = thaws

    @classmethod
    def fresh(cls, settings: dict[str, Any], output: int) -> Kernel:
        """Fork this process, which has already imported all that a kernel needs."""
        ours, theirs = socket.socketpair()
        pid = os.fork()
        if pid == 0:
            _become_kernel(settings, theirs, output)
        theirs.close()
        return cls(pid, ours)

    def thaw(self, output: int) -> Kernel | None:
        """Have this frozen copy fork a live kernel."""
        return self.fork(b"t", output) if self.thaws else None

    def fork(self, order: bytes, output: int) -> Kernel | None:
        """Have this frozen copy fork: to thaw ("t"), or to dump its variables into `output` ("d")."""
        ours, theirs = socket.socketpair()
        with contextlib.suppress(OSError, ValueError), theirs:
            socket.send_fds(self.line, [order], [theirs.fileno(), output])
            theirs.close()
            ours.settimeout(PATIENCE)
            pid = int(ours.recv(16))
            ours.settimeout(None)
            return Kernel(pid, ours)
        ours.close()
        return None

    def ask(self, request: dict[str, Any], descriptor: int, poller: Poller, on_reply: Callable[[Any], None]) -> None:
        """If no reply comes the kernel has died, which its exit will tell."""
        ours, theirs = socket.socketpair()

        def replied(reply: Any) -> None:
            ours.close()
            if reply is not None:
                on_reply(reply)

        with contextlib.suppress(OSError), theirs:
            socket.send_fds(self.line, [b"r"], [theirs.fileno(), descriptor])
            theirs.close()
            ours.settimeout(PATIENCE)
            ours.sendall(json.dumps(request).encode())
            ours.shutdown(socket.SHUT_WR)
        poller.read_message(ours, replied)

    def close(self) -> None:
        self.signal(signal.SIGKILL)
        self.line.close()  # One too young to lead its group exits on seeing this.


def _become_kernel(settings: dict[str, Any], line: socket.socket, output: int) -> NoReturn:
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(output, 1)
        os.dup2(output, 2)
        # The supervisor's objects stay on our stack, so none of them will close a reused number.
        os.closerange(3, line.fileno())
        os.closerange(line.fileno() + 1, 4096)
        # When memory runs out the kernel should be the one to go, so that it can be reported.
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
            file.write("700")
        kernel.serve(settings, line)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(70)
