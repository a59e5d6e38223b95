"""Writes a function in attempts. The loop, the reflector and the memory are `CodeActAgent`'s own."""

import re
from dataclasses import dataclass

from ..agent import CodeActAgent
from ..common.notes import Note
from ..common.text import fenced, paragraphs
from ..errors import InputError
from ..events import AttemptStarted, Event, Reflected, Verdict
from ..memory.store import Memory
from ..models.base import Model
from ..models.prose import ProseModel
from ..prompts import prompt
from ..small_models.profile import profile_of
from ..verification.attempt import Attempt
from ..verification.strategies import ResetStrategy
from .functions import Function
from .testing import DOES_NOT_COMPILE
from .visible_tests import InternalTestingEnv


@dataclass(frozen=True)
class Draft:
    """One attempt's program, and how it fared on each visible test."""

    program: str
    tests: tuple[str, ...]
    rewards: tuple[bool, ...]
    messages: tuple[str, ...]


class ReflexionAgent:
    """Writes one function, and reflects on the tests that it fails.

    Without `reflect`, each attempt starts afresh and is told nothing. `drafts` keeps every attempt.
    """

    language: str | None = None

    def __init__(
        self,
        function_signature: str,
        docstring: str,
        testing_env: InternalTestingEnv,
        llm: Model,
        *,
        reflect: bool = True,
        reflector_model: Model | None = None,
        memory: Memory | None = None,
    ) -> None:
        language = testing_env.function.language
        if self.language not in (None, language.name):
            raise InputError(f"{type(self).__name__} needs a testing_env for {self.language}, not {language.name}.")
        self.function = Function(function_signature, docstring, language)
        self.testing_env = testing_env
        self.drafts: list[Draft] = []
        self.disputed: str | None = None
        self.events: list[Event] = []
        self._writer = ProseModel(llm, prompt("program", language=language.name.title(), tag=language.name))
        self._reflect = reflect
        self._reflector_model = reflector_model
        self._memory = memory
        self._critique = ""

    @property
    def implementation(self) -> str:
        """The program that passed most tests. Of equals it is the earliest."""
        return self.best(len(self.drafts)).program if self.drafts else ""

    @property
    def passed(self) -> bool:
        """Whether the implementation passes every undisputed test. With no test, it has not passed."""
        return bool(self.drafts) and self._passes(self.best(len(self.drafts)))

    def best(self, attempts: int) -> Draft:
        return max(self.drafts[:attempts], key=lambda draft: sum(self._rewards(draft)))

    async def step(self) -> tuple[bool, str]:
        """Make one attempt, unless one has passed. Return `passed`, and the feedback on the implementation."""
        return await self._run_attempts(1, more_may_follow=True)

    async def solve(self, attempts: int = 3) -> tuple[bool, str]:
        """Like that many steps, but no critique is paid for after the last."""
        return await self._run_attempts(attempts, more_may_follow=False)

    async def _run_attempts(self, attempts: int, more_may_follow: bool) -> tuple[bool, str]:
        tests, env = await self.testing_env.tests(), self.testing_env.local_env
        if not self.passed and (tests or not self.drafts):
            agent = CodeActAgent(
                self._writer,
                env.executor,
                reflector_model=self._reflector_model,
                memory=self._memory or False,
                skills=False,
                remember=False,
            )
            task = f"Implement this function.\n{fenced(self.function.shown, self.function.language.name)}"
            strategy = _Testing(self, attempts + more_may_follow)
            turn, critique = (
                agent.run(paragraphs(self._retry_message(), task), attempts=attempts, strategy=strategy),
                "",
            )
            async with env.turns:
                async for event in turn.stream():
                    self.events.append(event)
                    if isinstance(event, AttemptStarted | Reflected):
                        critique = getattr(event, "text", "")
            self._take_critique(critique)
        return self.passed, self._feedback(self.best(len(self.drafts))) if self.drafts else "There was no program."

    async def _test(self, reply: str) -> Verdict:
        program = self.function.program_in(reply)
        self.drafts.append(
            draft := Draft(program, await self.testing_env.tests(), *await self.testing_env.step(program))
        )
        if not self._rewards(draft):
            return Verdict("unverified", self._feedback(draft))
        if self._passes(draft):
            return Verdict("verified", self._feedback(draft), by="check")
        may_dispute = prompt("dispute") * (self.disputed is None)
        return Verdict("failed", f"\n{self._feedback(draft)}\n{may_dispute}", by="check")

    def _take_critique(self, critique: str) -> None:
        """Only one test can be disputed, and only one that failed."""
        self._critique, match = critique, re.search(r"WRONG TEST\W*(\d{1,2})\b", critique)
        if match and self.drafts and self.disputed is None:
            last, index = self.drafts[-1], int(match[1]) - 1
            if 0 <= index < len(last.tests) and not last.rewards[index]:
                self.disputed = last.tests[index]

    def _retry_message(self) -> str:
        if not (self._reflect and self.drafts):
            return ""
        last = self.drafts[-1]
        wrong = f"This attempt was wrong:\n{fenced(last.program, self.function.language.name)}"
        return paragraphs(
            "An earlier attempt was wrong." if profile_of(self._writer).repeats_what_failed else wrong,
            str(Note("test results", self._feedback(last))),
            self._critique and str(Note("critique", self._critique)),
        )

    def _rewards(self, draft: Draft) -> list[bool]:
        return [reward for test, reward in zip(draft.tests, draft.rewards, strict=True) if test != self.disputed]

    def _passes(self, draft: Draft) -> bool:
        return bool(rewards := self._rewards(draft)) and all(rewards)

    def _feedback(self, draft: Draft) -> str:
        if not draft.tests:
            return "There is no valid test, so the program is unverified."
        if draft.messages[0].startswith(DOES_NOT_COMPILE):
            return draft.messages[0]
        lines = []
        for number, (test, reward, said) in enumerate(zip(draft.tests, draft.rewards, draft.messages, strict=True), 1):
            verdict = "is disputed" if test == self.disputed else "passed" if reward else "failed"
            lines.append(f"Test {number} {verdict}: {test}" + f"\n  {said}" * (not reward))
        return "\n".join(lines)


class _Testing(ResetStrategy):
    """`last` is the number of the attempt after which no critique would be read."""

    def __init__(self, agent: ReflexionAgent, last: int) -> None:
        self._agent = agent
        self._last = last

    async def verify(self, attempt: Attempt) -> Verdict:
        self.reflects = self._agent._reflect and (attempt.number < self._last or bool(self._agent._memory))
        return await self._agent._test(attempt.answer)

    async def message_on_reset(self, attempt: Attempt) -> str:
        for critique in attempt.critiques[-1:]:
            self._agent._take_critique(critique)
        return self._agent._retry_message()


class PythonReflexionAgent(ReflexionAgent):
    """A `ReflexionAgent` for Python."""

    language = "python"


class RustReflexionAgent(ReflexionAgent):
    """A `ReflexionAgent` for Rust."""

    language = "rust"
