"""Verifiers: a shell command or any callable, and how their verdicts combine."""

import asyncio
import contextlib
import dis
import functools
import inspect
import re
import shlex
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import fmean
from types import CodeType

from ..common.decisions import Opinion
from ..common.text import one_line, shorten
from ..errors import FreeactError, InputError, SandboxError
from ..events import ExecutionResult, Notice, Verdict
from ..models.model_client import BudgetExceededError
from .attempt import Attempt, Verifier
from .preflight import Obstacle, find_obstacle, may_run_own_files
from .runner_output import failure_marks

MAX_EVIDENCE = 3_000

Question = Callable[[str], Awaitable[bool]]

_ASSERTING_NAME = re.compile("assert|check|expect|verify|validate|require|raise|ensure", re.IGNORECASE)
_CANNOT_START = re.compile(
    r"^\S+: (?:line \d+: |\d+: )?(?P<a>[^:\n]+): "
    r"(?:command not found|not found|No such file or directory|Permission denied"
    r"|cannot execute: required file not found|[^:\n]+: bad interpreter: .*)$"
    r"|^\S*python[\d.]*: (?:can't open file '(?P<b>[^']+)'|No module named (?P<c>\S+))",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Check:
    """A shell command, run in the sandbox with the answer on standard input. Exit 0 verifies.

    If it cannot start before any work, `go_on` is asked whether to begin all the same.
    """

    command: str
    go_on: Question | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not self.command.strip():
            raise InputError("The check is empty. Give --check a shell command.")

    async def __call__(self, attempt: Attempt) -> Verdict:
        return self.verdict(*await self.run(attempt))

    async def prepare(self, attempt: Attempt) -> None:
        """Before any model is paid, catch a typing error, and say if the check cannot start."""
        result, code = await attempt.shell(f'"$0" -n -c {shlex.quote(self.command)}')
        if code:
            raise InputError(f"The check `{self.command}` is not a valid shell command: {one_line(result.text)}")
        ctx = attempt._controls.ctx
        async with ctx.checkpointer.acting() if may_run_own_files(ctx, self.command) else contextlib.nullcontext():
            obstacle = await find_obstacle(ctx, self.command)
        if obstacle:
            attempt._controls.obstacles[self.command] = obstacle
            ctx.emit(Notice(ctx.mask(f"The check `{self.command}` cannot start: {obstacle}. {_advice(obstacle)}")))
            if self.go_on and not await self.go_on("Go on all the same?"):
                raise InputError(f"Nothing was done, since the check `{self.command}` cannot start.")

    async def require_start(self, attempt: Attempt) -> None:
        """Raise if the check could not start before the work, and still cannot through no fault of the attempt's."""
        controls = attempt._controls
        obstacle = await find_obstacle(controls.ctx, self.command) if self.command in controls.obstacles else None
        if obstacle and not _up_to_the_agent(obstacle, self.command, attempt):
            raise self._cannot_run(str(obstacle), obstacle)

    async def run(self, attempt: Attempt) -> tuple[ExecutionResult, int | None]:
        result, code = await attempt.shell(self.command)
        if result.status == "died" and not result.failure:
            raise SandboxError(f"The sandbox stopped while the check `{self.command}` ran.")
        if code:
            await self.require_start(attempt)
            if (missing := _missing(result.text, code)) and not _up_to_the_agent(missing, self.command, attempt):
                raise self._cannot_run(one_line(result.text).rstrip("."), missing)
        return result, code

    def _cannot_run(self, problem: str, obstacle: Obstacle) -> InputError:
        return InputError(
            f"The check `{self.command}` cannot run: {problem}. The work is kept, but is not verified. "
            + _advice(obstacle)
        )

    def verdict(self, result: ExecutionResult, code: int | None) -> Verdict:
        if result.status == "ok":
            return Verdict("verified", f"The check `{self.command}` passed.", by="check")
        ending = "timed out" if result.status == "timeout" else f"exited with status {code}"
        evidence = f"The check `{self.command}` {ending}.\n{shorten(result.text, MAX_EVIDENCE)}".strip()
        # Unrecognised output may be a crash, which is worse than any number of failing tests.
        count = failure_marks(result.text).total()
        return Verdict("failed", evidence, 1 / (1 + count) if count else 0.0, "check")


def _missing(output: str, code: int) -> Obstacle | None:
    """The program or script that the command could not start, if that is why it failed."""
    match = _CANNOT_START.search(output)
    if not match or (match["a"] and code not in (126, 127)):
        return None
    return Obstacle("absent", match["a"] or match["b"] or match["c"])


def _advice(obstacle: Obstacle) -> str:
    if obstacle.is_of_the_environment:
        return "To use the project's packages, pass --python PATH, or --setup COMMAND in Docker."
    return "It runs inside the sandbox, in the working folder."


def _up_to_the_agent(obstacle: Obstacle, command: str, attempt: Attempt) -> bool:
    """The task may be to write that very program, or an action may have removed it."""
    name = obstacle.name.rpartition("/")[2]
    names = {name, f"{name}.py", f"{name.rpartition('.')[2]}.py"}
    if any(names.intersection(path.split("/")) for path in attempt.files_changed):
        return not obstacle.is_of_the_environment or command not in attempt._controls.obstacles
    is_file = obstacle.kind == "absent" and ("." in name or f"/{name}" in command)
    is_in_task = re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", attempt.task)
    return is_file and bool(is_in_task) and not obstacle.is_of_the_environment


def asking(check: str | Verifier | Iterable[str | Verifier] | None, go_on: Question) -> list[Verifier]:
    """These verifiers, with a question to put if a command among them cannot start."""
    return [replace(item, go_on=go_on) if isinstance(item, Check) else item for item in as_verifiers(check)]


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
        guards_itself = isinstance(verifier, Check | Opinion)
        async with contextlib.nullcontext() if guards_itself else attempt._controls.guard.checking():
            result: object = await asyncio.to_thread(verifier, attempt)
            result = await result if inspect.isawaitable(result) else result
    except AssertionError as error:
        return Verdict("failed", f"The check {name} failed. {error}".strip(), by="check")
    except (FreeactError, BudgetExceededError):
        raise
    except Exception as error:
        raise InputError(f"The check {name} could not run: {type(error).__name__}: {error}") from error
    if result is None and _returns_nothing(verifier):
        return Verdict("verified", f"The check {name} passed.", by="check")
    if type(result).__name__ in ("bool", "bool_"):  # Comparing with a numpy value gives the latter.
        return Verdict("verified" if result else "failed", f"The check {name} returned {result}.", by="check")
    return checked_verdict(result, f"The check {name}", attempt.executor.mask)


def _returns_nothing(verifier: object) -> bool:
    """Whether it has no way to return a value. From `re.search` or a forgotten branch, None is no pass."""
    function = inspect.unwrap(verifier)  # type: ignore[arg-type]
    if isinstance(function, functools.partial):
        return _returns_nothing(function.func)
    code = getattr(function if inspect.isroutine(function) else function.__call__, "__code__", None)
    if code is None or not _can_object(code):
        return False
    for previous, instruction in pairwise(dis.get_instructions(code)):
        follows_none = previous.opname == "LOAD_CONST" and previous.argval is None and not instruction.is_jump_target
        if instruction.opname == "RETURN_VALUE" and not follows_none:
            return False
        if instruction.opname == "RETURN_CONST" and instruction.argval is not None:
            return False
    return True


def _can_object(code: CodeType) -> bool:
    """A function that compares, and forgets to return the result, must not pass everything."""
    raises = any(instruction.opname == "RAISE_VARARGS" for instruction in dis.get_instructions(code))
    return raises or any(_ASSERTING_NAME.search(name) for name in (*code.co_names, *code.co_freevars))


def checked_verdict(result: object, source: str, mask: Callable[[str], str]) -> Verdict:
    if not (isinstance(result, Verdict) and result.outcome in ("verified", "unverified", "failed")):
        raise InputError(
            f"{source} returned {one_line(repr(result), 80)}, which is no verdict. Return a bool or a Verdict."
        )
    return replace(result, evidence=mask(result.evidence))
