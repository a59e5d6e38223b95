"""The programming agents without `await` or `with`, under reflexion-framework's names.

Each class here wraps the async class of the same name.
"""

import itertools
import weakref
from collections.abc import Sequence
from typing import Any, ClassVar, Self, Unpack

from ..errors import InputError
from ..events import Event
from ..models.base import Model
from ..models.model_options import ModelOptions
from ..models.remote import OpenAI
from ..models.scripted import ScriptedModel
from . import agents, testing, visible_tests
from .datasets import HumanEvalDataset, LeetcodeHardDataset, MBPPDataset
from .languages import Language
from .lazy_sandbox import LazySandbox

__all__ = [
    "HumanEvalDataset",
    "InternalTestingEnv",
    "LeetCodeHardDataset",
    "MBPPDataset",
    "MockLLM",
    "OpenAIChatLLM",
    "PythonReflexionAgent",
    "PythonTestingEnv",
    "ReflexionAgent",
    "RustReflexionAgent",
    "RustTestingEnv",
    "TestingEnv",
]

LeetCodeHardDataset = LeetcodeHardDataset


class OpenAIChatLLM(OpenAI):
    """`OpenAI`, which also takes LangChain's names for the model, the key and the base URL."""

    def __init__(
        self,
        model_name: str | None = None,
        *,
        model: str | None = None,
        openai_api_key: str | None = None,
        openai_api_base: str | None = None,
        **options: Unpack[ModelOptions],
    ) -> None:
        options.setdefault("api_key", openai_api_key)
        options.setdefault("base_url", openai_api_base)
        super().__init__(model_name or model, **options)


class MockLLM(ScriptedModel):
    """Gives its `responses` in turn, whatever it is asked, and starts again after the last."""

    def __init__(self, responses: Sequence[str]) -> None:
        if isinstance(responses, str) or not responses:
            raise InputError("responses= takes a list of one or more texts.")
        replies = itertools.cycle(responses)
        super().__init__(replies, others=replies)


class TestingEnv:
    """Runs tests in a sandbox with no network. It takes the arguments of the async `TestingEnv`.

    The sandbox starts on first use. It ends on `close`, when nothing refers to this object, or with the process.
    """

    __test__ = False  # For pytest, in users' suites.
    _async_class: ClassVar[type[testing.TestingEnv]] = testing.TestingEnv

    def __init__(self, timeout: float = 10, **options: Any) -> None:
        self._sandbox = LazySandbox(self._async_class(timeout, **options))
        weakref.finalize(self, self._sandbox.close_soon).atexit = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def step(self, program: str, tests: Sequence[str]) -> testing.Results:
        """Whether each test ran to its end, and a message with what it printed and why it failed."""
        return self._sandbox.run(lambda: self._sandbox.env.step(program, tests))

    def close(self) -> None:
        """End the sandbox now. A later use starts another."""
        self._sandbox.close()


class PythonTestingEnv(TestingEnv):
    """A `TestingEnv` for Python."""

    _async_class = testing.PythonTestingEnv


class RustTestingEnv(TestingEnv):
    """A `TestingEnv` for Rust."""

    _async_class = testing.RustTestingEnv


class InternalTestingEnv:
    """The tests that a programming agent may see: the docstring's examples, the model's own, or `tests`."""

    def __init__(
        self,
        function_signature: str,
        docstring: str,
        language: str | Language,
        local_env: TestingEnv,
        llm: Model,
        tests: Sequence[str] | None = None,
    ) -> None:
        _require("local_env", local_env, TestingEnv)
        self.local_env = local_env
        self._sandbox = local_env._sandbox
        self._wrapped = visible_tests.InternalTestingEnv(
            function_signature, docstring, language, self._sandbox.env, llm, tests
        )

    def tests(self) -> tuple[str, ...]:
        """The valid tests, which are written on first use."""
        return self._sandbox.run(self._wrapped.tests)

    def step(self, program: str) -> testing.Results:
        """Run the tests on `program`, and return their rewards and messages."""
        return self._sandbox.run(lambda: self._wrapped.step(program))


class ReflexionAgent:
    """Writes one function, and reflects on the tests that it fails. It takes the options of the async agent."""

    _async_class: ClassVar[type[agents.ReflexionAgent]] = agents.ReflexionAgent

    def __init__(
        self, function_signature: str, docstring: str, testing_env: InternalTestingEnv, llm: Model, **options: Any
    ) -> None:
        _require("testing_env", testing_env, InternalTestingEnv)
        self.testing_env = testing_env
        self._sandbox = testing_env._sandbox
        self._wrapped = self._async_class(function_signature, docstring, testing_env._wrapped, llm, **options)

    def step(self) -> tuple[bool, str]:
        """Make one attempt, unless one has passed. Return `passed`, and the feedback on the implementation."""
        return self._sandbox.run(self._wrapped.step)

    def solve(self, attempts: int = 3) -> tuple[bool, str]:
        """Like that many steps, but no critique is paid for after the last."""
        return self._sandbox.run(lambda: self._wrapped.solve(attempts))

    @property
    def implementation(self) -> str:
        """The program that passed most tests. Of equals it is the earliest."""
        return self._wrapped.implementation

    @property
    def passed(self) -> bool:
        """Whether the implementation passes every undisputed test."""
        return self._wrapped.passed

    @property
    def drafts(self) -> list[agents.Draft]:
        """Every attempt."""
        return self._wrapped.drafts

    @property
    def disputed(self) -> str | None:
        """The test that the reflector holds to be wrong, if any."""
        return self._wrapped.disputed

    @property
    def events(self) -> list[Event]:
        """The events of every attempt."""
        return self._wrapped.events


class PythonReflexionAgent(ReflexionAgent):
    """A `ReflexionAgent` for Python."""

    _async_class = agents.PythonReflexionAgent


class RustReflexionAgent(ReflexionAgent):
    """A `ReflexionAgent` for Rust."""

    _async_class = agents.RustReflexionAgent


def _require(argument: str, given: object, kind: type) -> None:
    if not isinstance(given, kind):
        name = f"{type(given).__module__}.{type(given).__name__}"
        raise InputError(f"{argument}= takes the {kind.__name__} of {__name__}, not {name}.")
