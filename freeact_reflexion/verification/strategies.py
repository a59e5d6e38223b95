"""`ResetStrategy`, and the stock strategies."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ..common.notes import Note, without_labels
from ..common.plugins import load_plugin
from ..common.text import fenced, paragraphs, shorten, some_of
from ..core.describing import files_note
from ..errors import InputError
from ..events import ExecutionResult, Verdict
from ..models.base import Model
from .attempt import Attempt
from .judge import Judge
from .runner_output import new_failures
from .verifiers import Check, combined, verify_all

KEPT_CRITIQUES = 3


class ResetStrategy:
    """Decides how attempts are verified, and what happens between them. The base class is `reflexion`.

    With `reflects`, a failed attempt is critiqued. With `exhaustive`, every attempt is run, even after one has
    passed. `models` lists the models that it may switch to, so that a cost limit can check their prices.

    One object may serve several turns at once, so keep a turn's state in what `initialize_state` returns.
    """

    reflects = True
    exhaustive = False
    models: Sequence[Model] = ()

    async def initialize_state(self, attempt: Attempt) -> Any:
        """Note what to go back to, beyond files, variables and conversation. It becomes `attempt.state`."""

    async def verify(self, attempt: Attempt) -> Verdict:
        """Judge an attempt that gave an answer."""
        return await attempt.check()

    async def reset(self, attempt: Attempt) -> None:
        """Undo the attempt, before the next one."""
        await attempt.restore()

    async def message_on_reset(self, attempt: Attempt) -> str:
        """What the next attempt is told, beside the task."""
        assert attempt.verdict
        if attempt.verdict.outcome != "failed":
            return ""
        return paragraphs(
            str(Note("an earlier attempt was rejected and undone", shorten(attempt.verdict.evidence, 800))),
            f"Its changes to files were:\n{fenced(without_labels(attempt.diff), 'diff')}" if attempt.diff else "",
            *(str(Note("critique", text)) for text in list(dict.fromkeys(attempt.critiques))[-KEPT_CRITIQUES:]),
            files_note(attempt.findings),
        )


class Retry(ResetStrategy):
    """Reset and say nothing: the baseline."""

    reflects = False

    async def message_on_reset(self, attempt: Attempt) -> str:
        return ""


class EvalRefine(ResetStrategy):
    """A model judges each attempt that no check has decided."""

    async def verify(self, attempt: Attempt) -> Verdict:
        verdict = await attempt.check()
        return verdict if verdict.outcome != "unverified" or verdict.by else await Judge()(attempt)


class BestOf(ResetStrategy):
    """Run every attempt, and keep the best. Where the verifiers give no score, a model does."""

    exhaustive = True

    async def verify(self, attempt: Attempt) -> Verdict:
        verdict = await attempt.check()
        if verdict.outcome == "failed" or verdict.score is not None:
            return verdict
        judged = await Judge()(attempt)
        return replace(verdict, score=judged.score) if verdict.outcome == "verified" else judged


class TestGate(ResetStrategy):
    """Gate on `lint` and on the turn's shell checks, counting only failures that are new.

    The attempts after the first are made by `models`, in rotation.
    """

    __test__ = False  # For pytest, in users' suites.

    def __init__(self, lint: str | Iterable[str] = (), models: Sequence[Model] = ()) -> None:
        self._lint = [Check(command) for command in ([lint] if isinstance(lint, str) else lint)]
        self.models = tuple(models)

    async def initialize_state(self, attempt: Attempt) -> dict[Check, str | None]:
        """Each command's output before any work, if it failed then."""
        commands = [*self._lint, *(v for v in attempt.verifiers if isinstance(v, Check))]
        if not commands:
            raise InputError("The tests strategy needs a command to gate on. Give --check or --lint.")
        for check in self._lint:
            await check.prepare(attempt)
        # One that cannot start yet has no old failures.
        startable = [check for check in commands if check.command not in attempt._controls.obstacles]
        results = {check: (await check.run(attempt))[0] for check in startable}
        failures = {check: _whole(result) for check, result in results.items() if result.status == "error"}
        return {check: failures.get(check) for check in commands}

    async def verify(self, attempt: Attempt) -> Verdict:
        verdicts = []
        for check, before in attempt.state.items():
            verdicts.append(await self._gate(check, before, attempt))
            if verdicts[-1].outcome == "failed":
                return combined(verdicts)
        others = [verifier for verifier in attempt.verifiers if not isinstance(verifier, Check)]
        verdicts += [await verify_all(others, attempt)] if others else []
        verdict = combined(verdicts)
        # Clean lint shows nothing about the task, and neither do tests that still fail.
        tests = verdicts[len(self._lint) :]
        proven = tests and all(test.outcome == "verified" for test in tests)
        return verdict if proven or verdict.outcome == "failed" else replace(verdict, outcome="unverified")

    async def reset(self, attempt: Attempt) -> None:
        await attempt.restore()
        if self.models:
            attempt.use_model(self.models[(attempt.number - 1) % len(self.models)])

    async def _gate(self, check: Check, before: str | None, attempt: Attempt) -> Verdict:
        result, code = await check.run(attempt)
        verdict = check.verdict(result, code)
        if result.status != "error" or before is None:
            return verdict
        if new := new_failures(before, _whole(result)):
            return replace(verdict, evidence=f"New failures: {some_of(new)}\n{verdict.evidence}")
        return Verdict("unverified", f"`{check.command}` has no new failures, but old ones remain.", by="check")


def _whole(result: ExecutionResult) -> str:
    """A new failure may be in the part that was cut."""
    return result.log.read_text("utf-8") if result.log else result.text


STOCK: dict[str, type[ResetStrategy]] = {
    "retry": Retry,
    "reflexion": ResetStrategy,
    "eval-refine": EvalRefine,
    "tests": TestGate,
    "best-of": BestOf,
}


def load_strategy(given: str | ResetStrategy) -> ResetStrategy:
    """A stock strategy's name, `package.module:Class`, or a strategy itself."""
    if isinstance(given, ResetStrategy):
        return given
    if not isinstance(given, str) or (given not in STOCK and ":" not in given):
        raise InputError(f"There is no strategy {given!r}. Choose {', '.join(STOCK)} or package.module:Class.")
    if given in STOCK:
        return STOCK[given]()
    strategy = load_plugin(given, "strategy")
    if not isinstance(strategy, ResetStrategy):
        raise InputError(f"{given} is not a subclass of ResetStrategy.")
    return strategy
