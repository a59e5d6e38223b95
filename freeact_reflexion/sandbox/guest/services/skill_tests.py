"""Runs one file of a skill's tests under pytest, in forks of the kernel.

A fork writes down what it collects, starts and finishes. So a test passes only by a record that says so,
and one that crashes or hangs costs no other test its run.
"""

from __future__ import annotations

import base64
import contextlib
import gc
import importlib.util
import json
import os
import shutil
import signal
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass, field
from typing import Any, NoReturn

POLL_SECONDS = 0.01


@dataclass
class _Session:
    """What one fork reported. `ending` says how it ended, for a test that it left unfinished."""

    ending: str
    collected: list[dict[str, Any]] | None = None
    problem: dict[str, Any] | None = None
    started: list[str] = field(default_factory=list)
    finished: dict[str, dict[str, Any]] = field(default_factory=dict)


def has_pytest() -> bool:
    if os.path.exists(_lent_archive()) and _lent_archive() not in sys.path:
        sys.path.append(_lent_archive())
    return all(map(importlib.util.find_spec, ("pytest", "pytest_asyncio")))


def lend_pytest(archive: str) -> None:
    with open(_lent_archive(), "wb") as file:
        file.write(base64.b64decode(archive))
    sys.path.append(_lent_archive())


def run_test_file(folder: str, file: str, packages: list[str], preload: str, seconds: float) -> dict[str, Any]:
    """Return the file's `tests` with their outcomes, or else the `problem` that kept them from being collected."""
    try:
        from . import pytest_session
    except Exception as error:
        detail = (
            f"pytest does not load in this sandbox ({error}); `freeact-reflexion image build` makes one that has it"
        )
        return {"problem": {"passed": False, "detail": detail}}
    if preload:  # Or a test that puts the skill's own folder first on the path would miss the stand-in.
        importlib.import_module(preload)

    def run(selected: list[str] | None) -> _Session:
        return _in_fork(lambda report: pytest_session.run(folder, file, packages, selected, report), seconds)

    first = run(None)
    if first.problem or first.collected is None:
        return {"problem": first.problem or {"passed": False, "detail": f"{first.ending} while the file was loading"}}
    outcomes = _outcomes(first, first.started)
    while waiting := [test for test in first.collected if test["name"] not in outcomes]:
        names = [test["name"] for test in waiting if not test["alone"]] or [waiting[0]["name"]]
        outcomes.update(_outcomes(run(names), names))
    return {"tests": [{**test, **outcomes[test["name"]]} for test in first.collected]}


def _outcomes(session: _Session, wanted: list[str]) -> dict[str, dict[str, Any]]:
    """Those of the tests that it started. If it started none, they all fail, so each session makes progress."""
    started = [name for name in session.started if name in wanted]
    if not started:
        why = session.problem["detail"] if session.problem else session.ending
        return {name: {"passed": False, "detail": f"it did not run: {why}"} for name in wanted}
    unfinished = {"passed": False, "detail": f"{session.ending} during this test"}
    return {name: session.finished.get(name, unfinished) for name in started}


def _in_fork(work: Any, seconds: float) -> _Session:
    """Call `work` in a fork, in an empty folder. It is ended once it has reported nothing for `seconds`."""
    home = tempfile.mkdtemp()
    try:
        with open(os.path.join(home, "report"), "ab+", buffering=0) as report:
            if not (pid := os.fork()):
                _be_the_fork(work, home, report.fileno())
            session = _Session(_wait(pid, report.fileno(), seconds))
            report.seek(0)
            lines = report.read().split(b"\n")[:-1]
    finally:
        shutil.rmtree(home, ignore_errors=True)
    for kind, content in map(json.loads, lines):
        if kind == "collected":
            session.collected = content
        elif kind == "problem":
            session.problem = session.problem or content
        elif kind == "started":
            session.started.append(content)
        else:
            session.finished[content.pop("name")] = content
    return session


def _be_the_fork(work: Any, home: str, descriptor: int) -> NoReturn:
    write, dumps = os.write, json.dumps  # A test may patch these.

    def report(kind: str, content: Any) -> None:
        write(descriptor, dumps([kind, content]).encode() + b"\n")

    try:
        os.setpgid(0, 0)
        gc.freeze()  # Or each collection would walk, and so copy, all of the kernel's memory.
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        os.chdir(tempfile.mkdtemp(dir=home))
        work(report)
    except BaseException as error:
        summary = traceback.format_exception_only(error)[-1].strip()
        report("problem", {"passed": False, "detail": f"pytest was ended by {summary}"})
    finally:
        os._exit(0)


def _wait(pid: int, report: int, seconds: float) -> str:
    """Wait for the fork, end whatever it started, and say how it ended."""
    size, deadline = -1, 0.0
    try:
        while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
            if size != os.fstat(report).st_size:
                size, deadline = os.fstat(report).st_size, time.monotonic() + seconds
            elif time.monotonic() > deadline:
                return f"Timed out after {seconds:g} s"
            time.sleep(POLL_SECONDS)
    finally:
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    code = os.waitstatus_to_exitcode(ended[1])
    return f"The process crashed ({signal.strsignal(-code)})" if code < 0 else "The process exited early"


def _lent_archive() -> str:
    return os.path.join(tempfile.gettempdir(), "freeact-pytest.zip")
