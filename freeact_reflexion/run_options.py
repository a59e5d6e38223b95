"""A task and its options, checked before anything is spent on it."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from .core.answers import AnswerFormat
from .core.limits import Limits
from .errors import InputError
from .models.cost_warnings import ConfirmCost
from .sandbox.protocol import OnTimeout
from .storage.workspace import StrPath, several
from .tools.inputs import checked_inputs
from .verification.attempt import Verifier
from .verification.strategies import ResetStrategy, load_strategy
from .verification.verifiers import as_verifiers

MAX_TASK_CHARACTERS = 2_000_000
ATTEMPTS_WITH_A_VERIFIER = 3


class RunOptions(TypedDict, total=False):
    max_steps: int
    step_timeout: float
    on_timeout: OnTimeout
    max_cost: float | None
    max_total_tokens: int | None
    check: str | Verifier | Iterable[str | Verifier] | None
    attempts: int | None
    strategy: str | ResetStrategy
    protect: StrPath | Iterable[StrPath]
    output_type: Any
    skill_sources: str | None
    images: StrPath | Iterable[StrPath]
    inputs: Mapping[str, Any] | None
    deps: Any
    confirm_cost: ConfirmCost


@dataclass(frozen=True)
class Options:
    """`given` names those that the caller gave."""

    limits: Limits
    verifiers: tuple[Verifier, ...]
    strategy: ResetStrategy
    attempts: int
    protect: tuple[Path, ...]
    answers: AnswerFormat
    skill_sources: str
    images: tuple[Path, ...]
    on_timeout: OnTimeout
    deps: Any
    confirm_cost: ConfirmCost
    inputs: Mapping[str, object]
    given: tuple[str, ...]

    @classmethod
    def of(cls, options: RunOptions, kernel_functions: Collection[str] = ()) -> "Options":
        if unknown := set(options) - set(RunOptions.__annotations__):
            raise InputError(f"A turn has no option {min(unknown)}. It has {', '.join(RunOptions.__annotations__)}.")
        given: dict[str, Any] = dict(options)
        limits = Limits(**{k: v for k, v in given.items() if k in Limits.__annotations__ and v is not None})
        verifiers = as_verifiers(options.get("check"))
        strategy = load_strategy(options.get("strategy") or "reflexion")
        attempts = options.get("attempts")
        if attempts is None:
            verifies = verifiers or type(strategy).verify is not ResetStrategy.verify
            attempts = ATTEMPTS_WITH_A_VERIFIER if verifies else 1
        if not isinstance(attempts, int) or attempts < 1:
            raise InputError(f"attempts must be a whole number of at least 1, not {attempts!r}.")
        protect, images = (tuple(map(Path, several(given.get(key) or ()))) for key in ("protect", "images"))
        answers, sources = AnswerFormat(options.get("output_type")), options.get("skill_sources") or ""
        if missing := next((image for image in images if not image.is_file()), None):
            raise InputError(f"There is no image {missing}.")
        sources = bounded(sources, "skill_sources")
        on_timeout, confirm_cost = (_async_function(given, name) for name in ("on_timeout", "confirm_cost"))
        inputs = {} if given.get("inputs") is None else checked_inputs(given["inputs"], kernel_functions)
        deps, names = options.get("deps"), tuple(name for name, value in given.items() if value is not None)
        return cls(
            limits,
            verifiers,
            strategy,
            attempts,
            protect,
            answers,
            sources,
            images,
            on_timeout,
            deps,
            confirm_cost,
            inputs,
            names,
        )


def _async_function(options: dict[str, Any], name: str) -> Any:
    if (function := options.get(name)) is not None and not inspect.iscoroutinefunction(function):
        raise InputError(f"{name}= takes a function that is defined with `async def`, not {function!r}.")
    return function


def checked_task(text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError("The task is empty. Say what you want done.")
    return bounded(text, "The task").strip()


def bounded(text: str, what: str) -> str:
    if len(text) > MAX_TASK_CHARACTERS:
        raise InputError(f"{what} is over {MAX_TASK_CHARACTERS:,} characters. Put the data in a file.")
    return text
