"""One pytest session over one file of a skill's tests, and the plug-in that reports on it."""

from __future__ import annotations

import contextlib
import importlib.metadata
import inspect
import os
import shutil
import sys
import unittest
from collections.abc import Callable, Generator
from typing import Any

import pytest

Report = Callable[[str, Any], None]

# No settings file is read: one could turn the run into a listing.
_OPTIONS = [
    *("-c", os.devnull, "-p", "no:cacheprovider", "-p", "no:faulthandler", "--tb=short"),
    *("-p", "no:unraisableexception"),  # It only warns, and ends each session with a full garbage collection.
    *("-o", "filterwarnings=error:.*returned <class 'generator'>"),
]
# Without the plug-in, as on a Python that it does not support, pytest does not pass an async test.
with contextlib.suppress(ImportError):
    importlib.import_module("pytest_asyncio.plugin")
    _OPTIONS += ["-p", "pytest_asyncio.plugin", "-o", "asyncio_mode=auto"]


def run(folder: str, file: str, packages: list[str], selected: list[str] | None, report: Report) -> None:
    """Run the `selected` tests, or else as many as can share a process. Only the plug-ins of `packages` are loaded."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    sys.path += [os.path.join(folder, "scripts"), folder]
    places = ["--rootdir", folder, "--confcutdir", folder, os.path.join(folder, file)]
    plugins = [Reporter(selected, report), FreshFolder(os.path.join(folder, "tests"))]
    pytest.main([*_OPTIONS, *_plugin_options(packages), *places], plugins)


def _plugin_options(packages: list[str]) -> list[str]:
    options = []
    for package in packages:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            for entry in importlib.metadata.distribution(package).entry_points.select(group="pytest11"):
                options += ["-p", entry.module]
    return options


class Reporter:
    def __init__(self, selected: list[str] | None, report: Report) -> None:
        self._selected = selected
        self._report = report
        self._outcome: tuple[bool | None, str] | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, Any]:
        try:
            return (yield)
        except Exception as error:
            self._report("problem", {"passed": False, "detail": f"conftest.py does not load: {error}"})
            raise

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, Any, Any]:
        try:
            return (yield)
        except (SystemExit, KeyboardInterrupt, pytest.exit.Exception):
            self._report("problem", {"passed": False, "detail": "it exits while it is loading"})
            raise

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._report("problem", {"passed": False if report.failed else None, "detail": _reason(report)})

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: object) -> pytest.Function | None:
        """For one test that yields, pytest would refuse the whole file."""
        if inspect.isgeneratorfunction(obj) and collector.istestfunction(obj, name):
            return pytest.Function.from_parent(collector, name=name)
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        tests = list(map(_describe, session.items))
        self._report("collected", tests)
        shared = [test["name"] for test in tests if not test["alone"]] or [test["name"] for test in tests[:1]]
        wanted = set(shared if self._selected is None else self._selected)
        session.items[:] = [item for item in session.items if _name(item) in wanted]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self._outcome = None
        self._report("started", _name(item))
        result = yield
        passed, detail = self._outcome or (False, "its body did not run")
        if why := _why_body_cannot_run(item):
            passed, detail = False, why
        self._report("finished", {"name": _name(item), "passed": passed, "detail": detail})
        return result

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Set-up, call and teardown each have a report. The first failure stands, and then a skip."""
        if self._outcome and self._outcome[0] is False:
            return
        if report.failed:
            self._outcome = False, _reason(report)
        elif hasattr(report, "wasxfail") and report.skipped:
            self._outcome = None, f"it is expected to fail: {report.wasxfail}".removesuffix(": ")
        elif report.skipped:
            self._outcome = None, _reason(report)
        elif report.when == "call":
            self._outcome = self._outcome or (True, "")


class FreshFolder:
    """Starts each test in a copy of the tests folder, plus what imports and longer-lived fixtures have put there."""

    def __init__(self, tests: str) -> None:
        self._tests = tests
        self._folder = os.getcwd()
        self._kept: set[str] = set()
        self._is_used = False
        self._copy()

    def pytest_collection_finish(self) -> None:
        self._kept = set(os.listdir(self._folder)) - set(os.listdir(self._tests))

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, Any]:
        before = set(os.listdir(self._folder))
        try:
            return (yield)
        finally:
            if fixturedef.scope != "function":
                self._kept |= set(os.listdir(self._folder)) - before

    def pytest_runtest_logstart(self) -> None:
        if self._is_used:
            for entry in (entry for entry in os.scandir(self._folder) if entry.name not in self._kept):
                shutil.rmtree(entry, ignore_errors=True) if entry.is_dir(follow_symlinks=False) else os.unlink(entry)
            self._copy()
        self._is_used = True

    def _copy(self) -> None:
        shutil.copytree(self._tests, self._folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        for folder, _, _ in os.walk(self._folder):
            os.chmod(folder, 0o700)


def _name(item: pytest.Item) -> str:
    return item.nodeid.partition("::")[2]


def _describe(item: Any) -> dict[str, Any]:
    """A plain function runs `alone`, in a process of its own, since it may count on fresh imports."""
    function, cls = getattr(item, "originalname", item.name), getattr(item, "cls", None)
    # pytest-asyncio gives every test a fixture of its own.
    fixtures = [name for name in getattr(item, "fixturenames", ()) if name != "event_loop_policy"]
    owners = [base.__name__ for base in cls.__mro__] if cls else [""]
    return {"name": _name(item), "alone": not (cls or fixtures), "function": function, "owners": owners}


def _why_body_cannot_run(item: Any) -> str:
    """pytest and its plug-ins would pass or skip some of these."""
    function, cls = getattr(item, "function", None), getattr(item, "cls", None) or object
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return "it yields, so its body never runs; use pytest.mark.parametrize"
    is_plain_case = issubclass(cls, unittest.TestCase) and not issubclass(cls, unittest.IsolatedAsyncioTestCase)
    if is_plain_case and inspect.iscoroutinefunction(function):
        return "unittest.TestCase does not await it; use IsolatedAsyncioTestCase"
    return ""


def _reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    """The error, and the line of the test that met it."""
    told: Any = report.longrepr
    if isinstance(told, tuple):
        return str(told[2]).removeprefix("Skipped: ")
    if getattr(told, "reprcrash", None):
        lines = [line for entry in told.reprtraceback.reprentries[:1] for line in entry.lines]
        source = next((line.strip() for line in lines if not line.startswith("E")), "")
        return str(told.reprcrash.message.partition("\n")[0][:200]) + (f" in `{source}`" if source else "")
    errors = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
    return errors[-1] if errors else report.longreprtext[-300:]
