"""The parts of an evaluation. A solver is handed a problem, and never the case that holds its truth."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..events import Emit, Event
from ..models.base import Model
from ..sandbox.backends.choosing import SandboxKind


@dataclass(frozen=True)
class Problem:
    """What a solver is shown."""

    id: str
    question: str
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    """A problem, with what is needed to score it.

    `truth` is the right answer, or the hidden tests.
    """

    problem: Problem
    truth: Any


@dataclass(frozen=True)
class Solution:
    """What a solver returns.

    `answers` has what would have been handed in after each attempt, so the last one counts.

    `self_passed` says whether that passed the solver's own tests or judge, if it had any.
    """

    answers: Sequence[str]
    self_passed: bool | None = None
    events: Sequence[Event] = ()


@dataclass(frozen=True)
class Score:
    """Whether an answer is correct, and why."""

    correct: bool
    explanation: str = ""


@dataclass(frozen=True)
class Setup:
    """What a solver or a scorer works with. `strategy` is "retry" or "reflexion".

    `workspace` is set where the arm's tasks share memory. `oracle` is set in oracle mode alone. The user's own
    rules would change the scores, and are followed only with `user_rules`.
    """

    model: Model
    reflector_model: Model | None = None
    attempts: int = 3
    strategy: str = "reflexion"
    sandbox: SandboxKind = "auto"
    ipybox_tag: str | None = None
    network: bool = True
    max_steps: int = 30
    step_timeout: float = 120
    workspace: Path | None = None
    oracle: Callable[[str], Awaitable[bool]] | None = None
    on_event: Emit | None = None
    user_rules: bool = False
    sub_model: Model | None = None


Solver = Callable[[Problem, Setup], Awaitable[Solution]]
Scorer = Callable[[Case, str, Setup], Awaitable[Score]]


@dataclass(frozen=True)
class Dataset:
    """Cases, with the functions that solve and score them.

    `caveat` is printed with every score.
    """

    name: str
    cases: Sequence[Case]
    solver: Solver
    scorer: Scorer
    caveat: str = ""
