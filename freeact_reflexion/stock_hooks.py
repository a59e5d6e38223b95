"""The agent's own features as hooks, and the order in which they and the user's hooks are called."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .common.decisions import Approver
from .core.hooks import Hooks
from .errors import InputError
from .memory.store import Memory
from .reflection.credit import CreditHook
from .reflection.hook import ReflectionHook
from .reflection.store_access import StoreAccess
from .sessions.session import Session
from .skills.hook import SkillsHook
from .skills.library import Library
from .small_models.hook import SmallModelHook
from .tools.approval import ApprovalHook

_METHODS = [name for name in vars(Hooks) if not name.startswith("_")]


@dataclass(frozen=True)
class AgentConfig:
    """The features that an agent was made with."""

    library: Library
    memory: bool | Memory
    reflect: bool
    approve: Approver | None
    hooks: tuple[Hooks, ...]

    def open_memory(self, on_notice: Callable[[str], None] | None = None) -> Memory | None:
        if self.memory is True:
            return Memory(self.library.workspace.memory, on_notice)
        return self.memory or None


class TurnHooks:
    """The hooks for a session's last turn. `critiques` lists that turn's, and grows as they are written."""

    def __init__(self, config: AgentConfig, session: Session, critiques_attempts: Callable[[], bool] = bool) -> None:
        *earlier, turn = session.state.turns
        learning, store = turn.learning, StoreAccess(config.open_memory)
        earlier_steps = tuple(step for past in earlier for step in past.steps)
        self.critiques = learning.critiques
        self.skills = SkillsHook(config.library, turn, earlier_steps, learning.taught)
        reads_unasked = config.approve is None
        self.in_order: list[Hooks] = [
            CreditHook(store, learning),
            self.skills,  # Before reflection, which leaves out lessons that an offered skill makes needless.
            ReflectionHook(store, learning, config.reflect, critiques_attempts, reads_unasked),
            SmallModelHook(self.skills),
            *config.hooks,
        ]
        if config.approve:  # Last, so that what a person approves is what runs.
            self.in_order.append(ApprovalHook(config.approve))


def checked_hooks(given: Iterable[Hooks]) -> tuple[Hooks, ...]:
    hooks = tuple(given) if isinstance(given, Iterable) else (given,)
    for hook in hooks:
        if not isinstance(hook, Hooks):
            raise InputError(f"hooks= takes instances of a subclass of Hooks, not {hook!r}.")
        for name in _METHODS:
            if not inspect.iscoroutinefunction(getattr(hook, name)):
                raise InputError(f"{type(hook).__name__}.{name} must be defined with `async def`.")
    return hooks
