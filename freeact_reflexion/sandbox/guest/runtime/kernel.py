"""The IPython kernel, served so that every action ends in one truthful reply.

It is ipykernel's kernel and shell without ipykernel's sockets. Those need five threads, and a
process with one thread can be forked safely, which is what a checkpoint is.
"""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import io
import json
import logging
import os
import resource
import selectors
import signal
import socket
import sys
import tempfile
import tokenize
import warnings
from collections.abc import Coroutine
from typing import Any

from ipykernel.ipkernel import IPythonKernel
from jupyter_client.session import Session
from traitlets import Type
from traitlets.config import Config

from ..diagnostics import recorder
from ..services import dispatch
from . import forks, host, import_hooks, libraries, own_modules, packages, skill_finder
from .reloading import Reloader
from .shell import ActionShell
from .streams import Streams
from .upgrades import Upgrades

# The supervisor imports this module once, and every kernel is a fork of it. So load here what a
# kernel would load on starting, but not debugpy, which is slow to import and never used.
sys.modules["debugpy"] = None  # type: ignore[assignment]
for _name in (
    "bdb",
    "ipykernel.debugger",
    "IPython.core.completerlib",
    "IPython.core.logger",
    "IPython.core.magics.basic",
    "IPython.core.oinspect",
):
    with contextlib.suppress(ImportError):
        importlib.import_module(_name)
del sys.modules["debugpy"]
list(tokenize.generate_tokens(io.StringIO("0").readline))  # Before Python 3.12, the first use compiles a large pattern.


class ActionKernel(IPythonKernel):
    shell_class = Type(ActionShell)
    shell: ActionShell
    upgrades: Upgrades

    def run(self, code: str) -> dict[str, Any]:
        self.shell.failure, self.shell.code, self.shell.failed_commands = None, code, 0
        importlib.invalidate_caches()
        recorder.begin()
        is_job = dispatch.is_job(code)
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            try:
                skill_finder.refresh(self.shell.user_ns)
                if not is_job:
                    for problem in skill_finder.take_problems():
                        print(problem)
                    self.shell.reloader.before_action()
                # It never awaits, since the shell has a loop runner of its own.
                self.do_execute(code, silent=False, store_history=False).send(None)
            finally:
                signal.signal(signal.SIGINT, _ignore)
        except StopIteration:
            pass
        except BaseException:  # An interrupt that fell just before or after the code.
            if self.shell.failure is None:
                self.shell.showtraceback()
        failure = self.shell.failure
        reply = {"status": "error" if failure else "ok", "failure": failure}
        old_code = [] if is_job else [*self.shell.reloader.take_notes(), *self.upgrades.take_notes()]
        return {**reply, "failed_commands": self.shell.failed_commands, "old_code": old_code, **dispatch.take()}


def serve(settings: dict[str, Any], line: socket.socket) -> None:
    host.connect(line)
    signal.signal(signal.SIGINT, _ignore)
    streams = Streams()
    # poll() keeps no state in the operating system, so the loop goes on working in a fork.
    loop = asyncio.SelectorEventLoop(selectors.PollSelector())
    asyncio.set_event_loop(loop)
    kernel = _make_kernel(settings, loop, streams)
    while descriptors := _next_request(loop):
        pid = os.getpid()
        with socket.socket(fileno=descriptors[0]) as peer:
            peer.settimeout(None)
            with peer.makefile("rb") as stream:
                request = json.load(stream)
            if "code" in request:
                streams.begin(descriptors[1], request["id"])
                reply = kernel.run(request["code"])
                streams.end()
                if os.getpid() != pid:  # The action forked, and this is its child.
                    os._exit(0)
                host.reply(peer, reply)
            elif forks.freeze(peer, descriptors[1], loop):
                streams.reopen_background()


def _make_kernel(settings: dict[str, Any], loop: asyncio.AbstractEventLoop, streams: Streams) -> ActionKernel:
    tempfile.tempdir = None
    sys.argv = [""]
    if limit := settings["memory"]:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    os.environ.setdefault("COLUMNS", "120")
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    warnings.filterwarnings("ignore", message="To exit: use")
    packages.activate(packages.layers(settings))
    sys.meta_path.append(skill_finder.SkillFinder(settings["skills"]))

    config = Config()
    config.HistoryManager.enabled = False
    config.InteractiveShell.cache_size = 3  # Each cached result may be a large frame.
    log = logging.Logger("kernel", logging.CRITICAL)
    kernel: ActionKernel = ActionKernel.instance(config=config, session=Session(), log=log)
    kernel.shell.loop_runner = lambda action: _run_to_end(loop, action)
    kernel.shell.user_ns.update(host.make_tools(settings["tools"], streams.origin))
    recorder.install(kernel.shell)
    sys.path.insert(packages.first_site_index(), "")
    _watch_imports(kernel)
    return kernel


def _watch_imports(kernel: ActionKernel) -> None:
    kernel.upgrades = Upgrades()
    kernel.shell.reloader = Reloader(kernel.shell.user_ns)
    kernel.shell.ast_transformers.append(kernel.shell.reloader.imports)
    observers = [own_modules.observe, kernel.upgrades.observe, import_hooks.after_import(libraries.HOOKS)]
    sys.meta_path.insert(0, import_hooks.ObservingFinder(observers))


def _next_request(loop: asyncio.AbstractEventLoop) -> list[int]:
    """Wait, while tasks that actions left behind go on running."""
    asyncio.set_event_loop(loop)  # `asyncio.run` in an action unsets it.
    if asyncio.all_tasks(loop):
        loop.add_reader(host.line_descriptor(), loop.stop)
        loop.run_forever()
        loop.remove_reader(host.line_descriptor())
    return host.receive_descriptors()


def _run_to_end(loop: asyncio.AbstractEventLoop, action: Coroutine[Any, Any, Any]) -> Any:
    """Run an action that uses `await`. IPython's runner would leave an interrupted one pending."""
    task = loop.create_task(action)
    while not task.done():
        try:
            loop.run_until_complete(task)
        except KeyboardInterrupt:
            task.cancel()
    return task.result()


def _ignore(*_: Any) -> None:
    """Unlike SIG_IGN, a handler is not inherited by subprocesses."""
