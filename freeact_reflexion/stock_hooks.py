"""The agent's own features as hooks, and the order in which they and the user's hooks are called."""

import copy
import inspect
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial

from .common.decisions import Approver
from .core.context import RunContext
from .core.hooks import Hooks
from .errors import InputError
from .events import Response
from .memory.store import Memory
from .memory.store_access import StoreAccess, notices_to
from .memory_functions import Caller
from .reflection.credit import CreditHook
from .reflection.hook import ReflectionHook
from .rules.hook import RulesHook
from .rules.keeping import RuleConfirmer, RuleKeeper
from .run_options import Options
from .sessions.session import Session
from .skills.credit import SkillCreditHook
from .skills.drift.hook import DriftHook
from .skills.hook import SkillsHook
from .skills.library import Library
from .skills.review import MadeUnderHook, ReviewHook
from .small_models.hook import SmallModelHook
from .surroundings.hook import SurroundingsHook
from .surroundings.named_files import NamedFilesHook
from .tools.approval import ApprovalHook
from .verification.verifiers import Check

_METHODS = [name for name in vars(Hooks) if not name.startswith("_")]


@dataclass(frozen=True)
class AgentConfig:
    """The features that an agent was made with. `memory_functions` names those that its kernel has."""

    library: Library
    memory: bool | Memory
    user_rules: bool
    remember: bool | RuleConfirmer
    memory_functions: Collection[str]
    reflect: bool
    approve: Approver | None
    hooks: tuple[Hooks, ...]

    def open_memory(self, on_notice: Callable[[str], None] | None = None) -> Memory | None:
        if self.memory is True:
            return Memory(self.library.workspace.memory, on_notice, user_rules=self.user_rules)
        if self.memory and self.user_rules:
            memory = copy.copy(self.memory)  # Other agents may share it, and not have asked.
            memory.user_rules = True
            return memory
        return self.memory or None


class TurnHooks:
    """The hooks for a session's last turn. `critiques` lists that turn's, and grows as they are written.

    A verdict on a finished turn has no `options`.
    With `teaches`, the user's reason for a bad verdict is kept as a taught lesson, and otherwise only if it is a rule.
    """

    def __init__(
        self, config: AgentConfig, session: Session, options: Options | None = None, teaches: bool = True
    ) -> None:
        *earlier, turn = session.state.turns
        learning, store = turn.learning, StoreAccess(config.open_memory, is_on=bool(config.memory))
        earlier_steps = tuple(step for past in earlier for step in past.steps)
        self.critiques = learning.critiques
        self._config, self._turn_id = config, turn.id
        self._skills = SkillsHook(config.library, turn, earlier, learning.taught)
        self._made_under = MadeUnderHook(config.library, learning.followed)

        reads_unasked = config.approve is None
        checks = [verifier.command for verifier in options.verifiers if isinstance(verifier, Check)] if options else []
        surroundings = SurroundingsHook(checks, list(map(str, options.protect)) if options else [], reads_unasked)

        def printed() -> list[str]:
            return [surroundings.guidance, *(step.result.output for step in (*earlier_steps, *learning.steps))]

        def critiques_attempts() -> bool:
            return bool(options and options.strategy.reflects)

        confirm = None if isinstance(config.remember, bool) else config.remember
        self._keeper = RuleKeeper(store, session.state.typed, printed, confirm)
        functions = [name for name in config.memory_functions if config.remember or name != "remember"]
        self.in_order: list[Hooks] = [
            CreditHook(store, learning, turn.id),
            SkillCreditHook(config.library, turn.id, earlier_steps),
            ReviewHook(config.library, store),
            self._skills,  # Before reflection, which leaves out lessons that an offered skill makes needless.
            self._made_under,
            DriftHook(config.library),
            ReflectionHook(store, learning, config.reflect, critiques_attempts, reads_unasked, teaches),
            RulesHook(store, learning, self._keeper, functions, not teaches, config.reflect),
            surroundings,
            *([NamedFilesHook()] if reads_unasked else []),
            SmallModelHook(self._skills),
            *config.hooks,
        ]
        if config.approve:  # Last, so that what a person approves is what runs.
            self.in_order.append(ApprovalHook(config.approve))

    def caller(self, ctx: RunContext) -> Caller:
        """What the kernel's memory functions do in this turn."""
        has_memory = bool(self._config.memory)
        keep = partial(self._keeper.remember, ctx) if has_memory and self._config.remember else None
        return Caller(self._turn_id, keep, has_memory, notices_to(ctx))

    async def save_skill(self, ctx: RunContext, response: Response, name: str | None) -> None:
        await self._skills.save_on_request(ctx, response, name)
        await self._made_under.record(ctx)


def checked_hooks(given: Iterable[Hooks]) -> tuple[Hooks, ...]:
    hooks = tuple(given) if isinstance(given, Iterable) else (given,)
    for hook in hooks:
        if not isinstance(hook, Hooks):
            raise InputError(f"hooks= takes instances of a subclass of Hooks, not {hook!r}.")
        for name in _METHODS:
            if not inspect.iscoroutinefunction(getattr(hook, name)):
                raise InputError(f"{type(hook).__name__}.{name} must be defined with `async def`.")
    return hooks
