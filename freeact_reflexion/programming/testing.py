"""Runs a program against tests in a sandbox that has no network and none of the user's files."""

import asyncio
import contextlib
import secrets
import tempfile
from collections.abc import Sequence
from typing import Any, Self

from ..common.masking import without_surrogates
from ..common.text import as_on_screen, shorten
from ..environment import execution_environment
from ..errors import InputError, SandboxError
from ..events import Emit
from ..executor import Executor
from ..sandbox import jobs
from ..sandbox.backends.choosing import SandboxKind
from ..sandbox.spec import SandboxLimits
from .languages import Language, language_named

DOES_NOT_COMPILE = "It does not compile"
MAX_MESSAGE = 1_200
BUILD_SECONDS = 90

Results = tuple[tuple[bool, ...], tuple[str, ...]]


class TestingEnv:
    """Runs tests in a sandbox with no network.

    Use it in `async with`. `timeout` and `memory` hold for each test. Agents that share it take turns.
    """

    __test__ = False  # For pytest, in users' suites.

    def __init__(
        self,
        timeout: float = 10,
        *,
        language: str | Language = "python",
        memory: str = "1g",
        sandbox: SandboxKind = "auto",
        ipybox_tag: str | None = None,
        on_event: Emit | None = None,
    ) -> None:
        if not timeout > 0:
            raise InputError(f"The timeout must be a positive number of seconds, not {timeout}.")
        self.language = language_named(language)
        self.turns = asyncio.Lock()
        self._limits = {"seconds": timeout, "memory": SandboxLimits(memory).memory_bytes}
        self._tag = ipybox_tag or (self.language.image if self.language.system_packages else None)
        self._options: dict[str, Any] = {"sandbox": sandbox, "network": sandbox == "none", "on_event": on_event}
        self._exits = contextlib.AsyncExitStack()
        self._executor: Executor | None = None

    async def __aenter__(self) -> Self:
        remedy = f"Run `freeact-reflexion image build --language {self.language.name}`, and use Docker."
        async with contextlib.AsyncExitStack() as exits:
            folder = exits.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            starting = execution_environment(self._tag, workspace_path=folder, **self._options)
            try:
                self._executor = (await exits.enter_async_context(starting)).executor
            except InputError as error:
                if self._tag != self.language.image:
                    raise
                raise InputError(f"There is no image {self._tag}. {remedy}") from error
            for program in (*self.language.build, *self.language.start)[:1]:
                if not await jobs.has_program(self._executor, program):
                    raise InputError(f"The sandbox cannot run {program}. {remedy}")
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    @property
    def executor(self) -> Executor:
        if self._executor is None:
            raise InputError("The testing environment is not open. Use it inside `async with`.")
        return self._executor

    async def step(self, program: str, tests: Sequence[str]) -> Results:
        """Whether each test ran to its end, and a message with what it printed and why it failed."""
        tests, language = [tests] if isinstance(tests, str) else tests, self.language
        if not tests:
            raise InputError("There are no tests, and so nothing to pass.")
        proof = secrets.token_hex(16)
        seconds = self._limits["seconds"]
        result, runs = await jobs.test_program(
            self.executor,
            file=language.file,
            source=without_surrogates(language.harness(program, tests, proof)),
            build=language.build,
            start=language.start,
            count=len(tests),
            proof=proof,
            seconds=seconds,
            memory=int(self._limits["memory"]),
            timeout=BUILD_SECONDS + len(tests) * (seconds + 1),
        )
        if result.status in ("died", "timeout") and result.failure:
            return (False,) * len(tests), (f"The program brought its kernel down: {result.failure.summary}",) * len(
                tests
            )
        if result.status != "ok":
            raise SandboxError(f"The tests could not be run: {result.text}")
        return tuple(run["passed"] for run in runs), tuple(map(self._message, runs))

    def _message(self, run: jobs.TestRun) -> str:
        lines = as_on_screen(run["output"]).strip().splitlines()
        said = shorten("\n".join(line for line in lines if "RUST_BACKTRACE" not in line), MAX_MESSAGE)
        if not run["built"]:
            return f"{DOES_NOT_COMPILE}:\n{said}"
        if run["passed"]:
            return f"{said}\nPassed.".strip()
        if run["exit"] is None:
            return f"{said}\nTimed out after {self._limits['seconds']:g} s.".strip()
        return said or f"It ended with status {run['exit']} before the test did."


class PythonTestingEnv(TestingEnv):
    """A `TestingEnv` for Python."""


class RustTestingEnv(TestingEnv):
    """A `TestingEnv` for Rust."""

    def __init__(self, timeout: float = 10, **options: Any) -> None:
        super().__init__(timeout, language="rust", **options)
