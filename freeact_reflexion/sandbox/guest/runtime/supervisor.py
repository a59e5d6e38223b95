"""The sandbox's first process: it forks kernels, watches them, and talks to the host.

It stands where ipybox has a Jupyter gateway. Messages are JSON lines on standard input and output,
so there is no port to guard, and the end of input means that the owner is gone.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import json
import os
import signal
import socket
import sys
import time
from functools import partial
from typing import Any

from . import packages
from .background import Background
from .children import Command, Kernel
from .dump_files import DumpFiles
from .forks import LENT
from .housekeeping import Housekeeping
from .output import Output
from .polling import MAX_MESSAGE_BYTES, Poller

Json = dict[str, Any]

FLUSH_SECONDS = 0.02
_PR_SET_CHILD_SUBREAPER = 36


class Supervisor:
    def __init__(self, settings: Json) -> None:
        self.settings = settings
        self.poller = Poller()
        self.output = Output(self.poller)
        self.kernel: Kernel | None = None
        self.frozen: dict[str, Kernel] = {}
        self.dumps = DumpFiles(settings["scratch"], self.poller)
        launcher = socket.socket(fileno=settings["launcher"]) if settings["launcher"] else None
        self.background = Background(launcher, self.is_copy)
        self.housekeeping = Housekeeping(settings, self.background)
        self.command: Command | None = None
        self.request: Json | None = None
        self.callers: dict[int, socket.socket] = {}
        self.calls = 0
        self.inbox = bytearray()
        # Children must neither read the host's messages nor write among ours.
        self.from_host = os.dup(0)
        self.to_host = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def serve(self, received: bytes) -> None:
        wake, waker = socket.socketpair()
        waker.setblocking(False)
        signal.set_wakeup_fd(waker.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.poller.watch(wake.fileno(), partial(self.on_child_exit, wake))
        self.poller.watch(self.from_host, self.on_host_data)
        self.receive(received)
        flushed = 0.0
        while True:
            self.poller.dispatch(FLUSH_SECONDS if self.output.waiting else None)
            if self.output.waiting and time.monotonic() - flushed >= FLUSH_SECONDS:
                self.send("stream", {"text": self.output.take()})
                flushed = time.monotonic()

    def is_copy(self, pid: int) -> bool:
        return self.dumps.is_writer(pid) or any(copy.pid == pid for copy in self.frozen.values())

    def send(self, kind: str, content: Json) -> None:
        parent = self.request["header"] if self.request else {}
        message = {"msg_type": kind, "parent_header": parent, "content": content}
        self.to_host.write(json.dumps(message).encode() + b"\n")
        self.to_host.flush()

    def on_host_data(self) -> None:
        data = os.read(self.from_host, 2**20)
        if not data:
            raise EOFError
        self.receive(data)

    def receive(self, data: bytes) -> None:
        self.inbox += data
        if b"\n" in data:
            *lines, self.inbox = self.inbox.split(b"\n")
            for line in lines:
                self.obey(json.loads(line))

    def obey(self, message: Json) -> None:
        kind = message["header"]["msg_type"]
        if kind == "execute_request":
            self.begin(message)
        elif kind == "start_kernel":
            self.settings["tools"] = message["content"]["tools"]
            self.start_kernel(message["content"]["from"], message["content"]["clear_up"])
        elif kind == "release":
            self.release(message["content"]["name"])
        elif kind == "signal":
            job = self.command or self.kernel
            if job and self.request:
                job.signal(getattr(signal, message["content"]["name"]))
        elif kind == "tool_reply":
            self.answer(message["content"]["call"], message["content"])
        else:
            self.serve_dump(kind, **message["content"])

    def release(self, name: str) -> None:
        if copy := self.frozen.pop(name, None):
            copy.close()

    def serve_dump(self, kind: str, name: str, question: str = "", **details: Any) -> None:
        """These requests are answered at any time, also while an action runs."""

        def answer(content: Json) -> None:
            self.send("answer", {**content, "question": question})

        if kind == "fill_dump":
            self.dumps.fill(name, self.frozen.get(details["copy"]), details["orders"], answer)
        elif kind == "read_dump":
            answer(self.dumps.read(name, **details))
        elif kind == "drop_dump":
            self.dumps.drop(name)

    def start_kernel(self, checkpoint: str | None, clear_up: bool = False) -> None:
        self.drop_kernel()
        remains = self.housekeeping.clear_up(checkpoint or "") if clear_up else {}
        if clear_up:
            self.output.forget_background()
        output = self.output.open_background()
        thawed = self.frozen[checkpoint].thaw(output) if checkpoint in self.frozen else None
        self.kernel = thawed or Kernel.fresh(self.settings, output)
        os.close(output)
        self.poller.watch(self.kernel.line.fileno(), partial(self.on_call, self.kernel.line))
        self.send("kernel_started", {"workdir": self.settings["workdir"], "restored": bool(thawed), "remains": remains})

    @property
    def kernel_pid(self) -> int:
        return self.kernel.pid if self.kernel else 0

    def drop_kernel(self) -> None:
        if self.kernel:
            self.poller.forget(self.kernel.line.fileno())
            self.kernel.close()
            self.kernel = None
        for name in [name for name in self.frozen if name.startswith(LENT)]:
            self.release(name)

    def begin(self, request: Json) -> None:
        self.request, metadata = request, request["metadata"]
        pipe = self.output.begin()
        finish = partial(self.finish, request)
        self.background.follow(metadata.get("hold"))
        if "housekeeping" in metadata:
            finish(self.keep_house(*metadata["housekeeping"]))
        elif "stdin" in metadata:
            self.background.pause(self.kernel_pid)
            self.command = Command(request["content"]["code"], metadata["stdin"], pipe, self.settings)
        elif not self.kernel:
            finish({"status": "died"})
        elif "freeze" in metadata:
            self.background.resume([self.kernel.pid])
            ours, theirs = socket.socketpair()
            with theirs:
                self.kernel.ask({}, theirs.fileno(), self.poller, partial(self.on_frozen, request, ours))
        else:
            self.background.resume(None if metadata.get("action") else [self.kernel.pid])
            self.kernel.ask({**request["content"], "id": request["header"]["msg_id"]}, pipe, self.poller, finish)
        os.close(pipe)

    def keep_house(self, job: str, arguments: Json) -> Json:
        try:
            if job == "prepare_check":
                return {"status": "ok", "value": self.housekeeping.prepare_check(self.kernel_pid, **arguments)}
            if job == "save":
                self.housekeeping.save(kernel=self.kernel_pid, **arguments)
        except Exception as error:  # Actions can leave anything in these folders, and the supervisor must live.
            return {"status": "error", "problem": f"{type(error).__name__}: {error}"}
        return {"status": "ok"}

    def on_frozen(self, request: Json, line: socket.socket, reply: Json) -> None:
        if "pid" in reply:
            self.frozen[request["metadata"]["freeze"]] = Kernel(reply["pid"], line, reply["thaws"])
        else:
            line.close()
        self.finish(request, {"status": "ok", **reply})

    def finish(self, request: Json | None, reply: Json) -> None:
        if request is None or request is not self.request:
            return
        self.background.pause(self.kernel_pid)
        rest = self.output.end()
        if self.output.waiting:
            self.send("stream", {"text": self.output.take()})
        if request["metadata"].get("action"):
            rest["background"] = self.output.take_background()
        self.send("execute_reply", {**reply, **rest})
        self.request = None

    def on_child_exit(self, wake: socket.socket) -> None:
        wake.recv(4096)
        with contextlib.suppress(ChildProcessError):
            for pid, status in iter(partial(os.waitpid, -1, os.WNOHANG), (0, 0)):
                self.on_exit(pid, os.waitstatus_to_exitcode(status))

    def on_exit(self, pid: int, code: int) -> None:
        if self.command and self.command.pid == pid:
            self.command.close(code)
            self.command = None
            self.finish(self.request, {"status": "error" if code else "ok", "exit_code": code})
        elif self.kernel and self.kernel.pid == pid:
            self.drop_kernel()
            self.send("kernel_died", {})
            if not self.command:
                self.finish(self.request, {"status": "died", "exit_code": code})
        for name in [name for name, copy in self.frozen.items() if copy.pid == pid]:
            self.release(name)

    def on_call(self, line: socket.socket) -> None:
        """Take a message from the kernel: an image to pass on, a call of a host tool, or a copy of itself."""
        descriptors: list[int] = []
        with contextlib.suppress(ConnectionError):
            descriptors = socket.recv_fds(line, 1, 2)[1]
        if not descriptors:
            self.poller.forget(line.fileno())
            return
        self.calls += 1
        caller = self.callers[self.calls] = socket.socket(fileno=descriptors[0])
        self.poller.read_message(caller, partial(self.pass_on, self.calls, descriptors[1:]))

    def pass_on(self, call: int, descriptors: list[int], message: tuple[str, Json] | None) -> None:
        if message is None:
            self.answer(call, {"error": f"a message may hold {MAX_MESSAGE_BYTES >> 20} MB at most"})
            return
        kind, content = message
        if kind == "lend_copy":
            self.frozen[content["name"]] = Kernel(content["pid"], socket.socket(fileno=descriptors[0]))
        elif kind == "drop_copy":
            self.release(content["name"])
        else:
            self.send(kind, {**content, "call": call})
        if kind != "tool_call":
            self.answer(call, {})

    def answer(self, call: int, content: Json) -> None:
        # An interrupted caller has hung up, and one that stopped reading must not stall us.
        with contextlib.suppress(KeyError, OSError), self.callers.pop(call) as caller:
            caller.settimeout(5)
            caller.sendall(json.dumps(content).encode())


def main(settings: Json, received: bytes) -> None:
    """`received` is what the bootstrap has read past its own message."""
    settings.update(json.loads(os.environ.pop("FREEACT_LAUNCHER", "{}")))
    if settings["launcher"]:
        os.set_inheritable(settings["launcher"], False)
    scratch = settings["scratch"]
    for name in ("home", "tmp", "work"):
        os.mkdir(os.path.join(scratch, name))
    settings["workdir"] = settings["workdir"] or os.path.join(scratch, "work")
    os.chdir(settings["workdir"])
    os.environ.update(
        HOME=os.path.join(scratch, "home"),
        TMPDIR=os.path.join(scratch, "tmp"),
        USER="sandbox",
        PYTHONUNBUFFERED="1",
        PYTHONUTF8="1",
        PYTHONDONTWRITEBYTECODE="1",
        PAGER="cat",
        GIT_TERMINAL_PROMPT="0",
    )
    sys.dont_write_bytecode = True  # It litters the user's folder, and goes stale after a quick edit.
    packages.prepare(settings["packages"], settings["shared_packages"])
    os.environ.update(settings["env"])
    if sys.platform == "linux":  # Adopt orphans, so that we see a thawed kernel die.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    gc.freeze()  # Or each kernel's collections would walk all that is imported here, and so copy its pages.
    gc.enable()  # The bootstrap has switched it off.
    supervisor = Supervisor(settings)
    try:
        supervisor.serve(received)
    except (EOFError, BrokenPipeError):
        os._exit(0)  # The container's init, or the launcher, ends whatever we leave behind.
