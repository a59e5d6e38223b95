"""The tests that an agent may see: the docstring's examples first, and else a model's."""

import re
from collections.abc import Sequence

from ..common.text import fenced
from ..errors import InputError
from ..events import Event
from ..models.base import Model
from ..models.model_client import Budget, ModelClient
from ..prompts import prompt
from .functions import Function
from .languages import Language, language_named
from .testing import Results, TestingEnv

MAX_TESTS = 6
ENOUGH_EXAMPLES = 2
_REACHED = "the function was called"


class InternalTestingEnv:
    """The tests that a programming agent may see: the docstring's examples, or the model's own.

    With `tests` given, those are used as they are. `events` holds the call that wrote any.
    """

    def __init__(
        self,
        function_signature: str,
        docstring: str,
        language: str | Language,
        local_env: TestingEnv,
        llm: Model,
        tests: Sequence[str] | None = None,
    ) -> None:
        self.function = Function(function_signature, docstring, language_named(language))
        if local_env.language != self.function.language:
            raise InputError(f"local_env runs {local_env.language.name}, not {self.function.language.name}.")
        self.local_env = local_env
        self.events: list[Event] = []
        self._llm = llm
        self._tests = None if tests is None else tuple(tests)

    async def tests(self) -> tuple[str, ...]:
        """The valid tests, which are written on first use."""
        if self._tests is None:
            tests = await self._valid(self.function.examples())
            if len(tests) < ENOUGH_EXAMPLES:
                tests += await self._valid([test for test in await self._written() if test not in tests])
            self._tests = tuple(tests[:MAX_TESTS])
        return self._tests

    async def step(self, program: str) -> Results:
        """Run the tests on `program`, and return their rewards and messages.

        Both parts are empty if there is no valid test.
        """
        tests = await self.tests()
        return await self.local_env.step(program, tests) if tests else ((), ())

    async def _written(self) -> list[str]:
        language = self.function.language
        example = language.equal.format(call=f"{self.function.name}(...)", expected="...")
        system = prompt("tests", language=language.name.title(), tag=language.name, count=MAX_TESTS, example=example)
        caller = ModelClient(self._llm, self.local_env.executor.mask, Budget(), self.events.append)
        reply = await caller.ask("tests", system, fenced(self.function.shown, language.name))
        modules = re.findall(r"(?m)^import (\w+)$", reply)
        tests = re.findall(r"(?m)^[ \t]*(assert.*\S)", reply)
        return ["".join(f"import {name}; " for name in modules if f"{name}." in test) + test for test in tests]

    async def _valid(self, tests: list[str]) -> list[str]:
        """Those that compile, reach the function, and name nothing unknown. Each is tried apart, on a stub."""
        valid = []
        for test in list(dict.fromkeys(tests))[: 2 * MAX_TESTS]:
            _, (said,) = await self.local_env.step(self.function.stub(_REACHED), [test])
            if said.startswith(_REACHED) and not re.search(r"\b(Name|Reference)Error", said):
                valid.append(test)
        return valid
