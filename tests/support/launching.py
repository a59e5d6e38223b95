"""Runs the command line to its end."""

import atexit
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = [sys.executable, "-m", "freeact_reflexion.cli"]
# An interpreter reads these as it starts, so a fork would not obey them.
_READ_AT_START = ("PYTHON", "LC_", "LANG")
_idle_servers = []


def cli(*words, stdin="", env=None, cwd=None, fresh=False):
    """It is a fork of a process that has the libraries loaded, unless a `fresh` interpreter is asked for or needed."""
    words, variables = list(map(str, words)), {**os.environ, **(env or {})}
    if fresh or not hasattr(os, "fork") or _start_up_variables(variables) != _USUAL:
        options = {"capture_output": True, "encoding": "utf-8", "errors": "replace"}
        return subprocess.run([*PROGRAM, *words], input=stdin, env=variables, cwd=cwd, **options)
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(stdin, "utf-8", "replace")
        status = _fork({"words": words, "env": variables, "cwd": os.path.abspath(cwd or "."), "streams": streams})
        output = (path.read_text("utf-8", "replace") for path in streams[1:])
        return subprocess.CompletedProcess([*PROGRAM, *words], status, *output)


def _start_up_variables(variables):
    return {name: value for name, value in variables.items() if name.startswith(_READ_AT_START)}


_USUAL = _start_up_variables(os.environ)


def _fork(order):
    server = _idle_servers.pop() if _idle_servers else _new_server()
    try:
        print(json.dumps(order, default=str), file=server.stdin, flush=True)
        status = int(server.stdout.readline())
    except BaseException:  # Such as the test's time limit.
        os.killpg(server.pid, signal.SIGKILL)
        raise
    _idle_servers.append(server)
    return status


def _new_server():
    script = Path(__file__).with_name("fork_server.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = subprocess.Popen([sys.executable, "-P", script], cwd="/", start_new_session=True, **pipes)
    atexit.register(server.communicate)
    return server
