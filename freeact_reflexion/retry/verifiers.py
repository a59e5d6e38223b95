"""Verifiers: a shell command, a model judge, or any callable, such as one that asks the user."""

import asyncio
import inspect
import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from statistics import fmean

from ..common.text import one_line, paragraphs, shorten
from ..errors import FreeactError, InputError, SandboxError
from ..events import ExecutionResult, Verdict
from ..models.calling import BudgetExceededError
from ..prompts import prompt
from ..reflection.reflector import describe_step
from .attempt import Attempt, Verifier
from .failures import failure_marks

MAX_EVIDENCE = 3_000
JUDGED_STEPS = 6
JUDGED_CHARACTERS = 9_000

_CANNOT_START = re.compile(
    r"^\S+: (?:line \d+: |\d+: )?(?P<a>[^:\n]+): "
    r"(?:command not found|not found|No such file or directory|Permission denied)$"
    r"|^\S*python[\d.]*: (?:can't open file '(?P<b>[^']+)'|No module named (?P<c>\S+))",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Check:
    """A shell command, run in the sandbox with the answer on standard input. Exit 0 verifies."""

    command: str

    def __post_init__(self) -> None:
        if not self.command.strip():
            raise InputError("The check is empty. Give --check a shell command.")

    async def __call__(self, attempt: Attempt) -> Verdict:
        return self.verdict(*await self.run(attempt))

    async def prepare(self, attempt: Attempt) -> None:
        """Catch a typing error before any model is paid."""
        result, code = await attempt.shell(f'"$0" -n -c {shlex.quote(self.command)}')
        if code:
            raise InputError(f"The check `{self.command}` is not a valid shell command: {one_line(result.text)}")

    async def run(self, attempt: Attempt) -> tuple[ExecutionResult, int | None]:
        result, code = await attempt.shell(self.command)
        if result.status == "died" and not result.failure:
            raise SandboxError(f"The sandbox stopped while the check `{self.command}` ran.")
        if code and (missing := _missing(result.text, code)) and not _up_to_the_agent(missing, self.command, attempt):
            raise InputError(
                f"The check `{self.command}` cannot run: {one_line(result.text).rstrip('.')}. "
                "It runs inside the sandbox, in the working folder."
            )
        return result, code

    def verdict(self, result: ExecutionResult, code: int | None) -> Verdict:
        if result.status == "ok":
            return Verdict("verified", f"The check `{self.command}` passed.", by="check")
        ending = "timed out" if result.status == "timeout" else f"exited with status {code}"
        evidence = f"The check `{self.command}` {ending}.\n{shorten(result.text, MAX_EVIDENCE)}".strip()
        # Unrecognised output may be a crash, which is worse than any number of failing tests.
        count = failure_marks(result.text).total()
        return Verdict("failed", evidence, 1 / (1 + count) if count else 0.0, "check")


def _missing(output: str, code: int) -> str | None:
    """The program or script that the command could not start, if that is why it failed."""
    match = _CANNOT_START.search(output)
    if not match or (match["a"] and code not in (126, 127)):
        return None
    return (match["a"] or match["b"] or match["c"]).rpartition("/")[2]


def _up_to_the_agent(missing: str, command: str, attempt: Attempt) -> bool:
    """The task may be to write that very program, or an action may have removed it."""
    named = re.compile(rf"(?<![\w-]){re.escape(missing)}(?![\w-])")
    is_file = "." in missing or f"/{missing}" in command
    return any(map(named.search, attempt.files_changed)) or (is_file and bool(named.search(attempt.task)))


@dataclass(frozen=True)
class Judge:
    """Has the reflector model read the attempt. Its approval leaves the outcome `unverified`."""

    criteria: str = ""

    async def __call__(self, attempt: Attempt) -> Verdict:
        steps = attempt.steps[-JUDGED_STEPS:]
        parts = [
            f"Task: {shorten(attempt.task, 2000)}",
            self.criteria and f"Criteria: {self.criteria}",
            *(describe_step(step, JUDGED_CHARACTERS // len(steps)) for step in steps),
            "" if steps else "No code was run.",
            f"The answer given: {shorten(attempt.answer, 2000)}",
            "Was the task done correctly?",
        ]
        reply = await attempt.ask(prompt("judge"), paragraphs(*parts))
        return read_judgement(reply)


def read_judgement(reply: str) -> Verdict:
    said = one_line(reply, 600)
    words = r"(pass|fail|yes|no|correct|incorrect|success)(?:ed|ure)?\b"
    found = re.findall(rf"(?:verdict|status)\W+{words}", reply, re.IGNORECASE) or re.findall(
        rf"\A\W*{words}", reply, re.IGNORECASE
    )
    found = found or re.findall(r"\b(PASS|FAIL)\b", reply)
    if not found:
        return Verdict("unverified", f"The judge gave no verdict. {said}")
    approved = found[-1].lower() in ("pass", "yes", "correct", "success")
    scores = re.findall(r"score\W+(\d+(?:\.\d+)?)", reply, re.IGNORECASE)
    score = min(1.0, float(scores[-1]) / 10) if scores else float(approved)
    return Verdict("unverified" if approved else "failed", f"The judge said: {said}", score, "judge")


def as_verifiers(check: str | Verifier | Iterable[str | Verifier] | None) -> tuple[Verifier, ...]:
    given = (
        [] if check is None else list(check) if isinstance(check, Iterable) and not isinstance(check, str) else [check]
    )
    for item in given:
        if not (isinstance(item, str) or callable(item)):
            raise InputError(f"A check is a shell command or a function of the attempt, not {item!r}.")
    return tuple(Check(item) if isinstance(item, str) else item for item in given)


async def verify_all(verifiers: Iterable[Verifier], attempt: Attempt) -> Verdict:
    """In order, until one fails."""
    verdicts = []
    for verifier in verifiers:
        verdicts.append(await _call(verifier, attempt))
        if verdicts[-1].outcome == "failed":
            break
    return combined(verdicts)


def combined(verdicts: list[Verdict]) -> Verdict:
    """Any failure fails the whole. Among failures, one that got past more verifiers scores higher."""
    if not verdicts:
        return Verdict("unverified")
    if failed := next((verdict for verdict in verdicts if verdict.outcome == "failed"), None):
        passed = verdicts.index(failed)
        return replace(failed, score=1 - (1 - (failed.score or 0) / 2) / 2**passed) if passed else failed
    decisive = max(verdicts, key=lambda verdict: (verdict.outcome == "verified", bool(verdict.by)))
    scores = [verdict.score for verdict in verdicts if verdict.score is not None]
    evidence = "\n".join(verdict.evidence for verdict in verdicts if verdict.evidence)
    return Verdict(decisive.outcome, evidence, fmean(scores) if scores else None, decisive.by)


async def _call(verifier: Verifier, attempt: Attempt) -> Verdict:
    name = getattr(verifier, "__name__", type(verifier).__name__)
    try:
        result: object = await asyncio.to_thread(verifier, attempt)
        result = await result if inspect.isawaitable(result) else result
    except AssertionError as error:
        return Verdict("failed", f"The check {name} failed. {error}".strip(), by="check")
    except (FreeactError, BudgetExceededError):
        raise
    except Exception as error:
        raise InputError(f"The check {name} could not run: {type(error).__name__}: {error}") from error
    if type(result).__name__ in ("bool", "bool_"):  # Comparing with a numpy value gives the latter.
        return Verdict("verified" if result else "failed", f"The check {name} returned {result}.", by="check")
    return checked_verdict(result, f"The check {name}", attempt.executor.mask)


def checked_verdict(result: object, source: str, mask: Callable[[str], str]) -> Verdict:
    if not (isinstance(result, Verdict) and result.outcome in ("verified", "unverified", "failed")):
        raise InputError(f"{source} returned {one_line(repr(result), 80)}, which is no verdict. Return a Verdict.")
    return replace(result, evidence=mask(result.evidence))
