"""The agent's own features as hooks, and the order in which they and the user's hooks are called."""

import copy
import inspect
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from .common.decisions import Approver
from .core.context import RunContext
from .core.hooks import Hooks
from .core.prompt import Instructions
from .errors import InputError
from .events import Response
from .memory.store import Memory
from .memory.store_access import StoreAccess, TurnNotices
from .memory_functions import Caller
from .models.base import Model
from .reflection.credit import CreditHook
from .reflection.hook import ReflectionHook
from .reflection.learning import Learning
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
from .tools.approval import ApprovalHook, Ask, asking
from .tools.inputs import Inputs, InputsHook
from .tools.model_functions import Delegation, ModelFunctionsHook
from .tools.steering import SteeringHook
from .verification.verifiers import Check

_METHODS = [name for name in vars(Hooks) if inspect.iscoroutinefunction(getattr(Hooks, name))]


@dataclass(frozen=True)
class AgentConfig:
    """The features that an agent was made with. `memory_functions` and `model_functions` name its kernel's."""

    library: Library
    memory: bool | Memory
    user_rules: bool
    remember: bool | RuleConfirmer
    memory_functions: Collection[str]
    reflect: bool
    approve: Approver | Literal["event"] | None
    hooks: tuple[Hooks, ...]
    sub_model: Model | Literal[False] | None
    model_functions: Collection[str]

    def open_memory(self, on_notice: Callable[[str], None] | None = None) -> Memory | None:
        workspace = self.library.workspace
        if self.memory is True:
            memory = Memory(workspace.memory, on_notice, user_rules=self.user_rules)
        elif self.memory and (self.user_rules or workspace.user_rules):
            memory = copy.copy(self.memory)  # Other agents may share it, and not have asked.
            memory.user_rules |= self.user_rules
        else:
            return self.memory or None
        if workspace.user_rules:
            memory.keep_user_rules_in(workspace.user_rules)
        return memory


class TurnHooks:
    """The hooks for a session's last turn. `critiques` lists that turn's, and grows as they are written.

    A verdict on a finished turn has no `options`.
    With `teaches`, the user's reason for a bad verdict is kept as a taught lesson, and otherwise only if it is a rule.
    """

    def __init__(
        self,
        config: AgentConfig,
        session: Session,
        options: Options | None = None,
        teaches: bool = True,
        inputs: Inputs | None = None,
    ) -> None:
        *earlier, turn = session.state.turns
        learning, store = turn.learning, StoreAccess(config.open_memory, is_on=bool(config.memory))
        earlier_steps = tuple(step for past in earlier for step in past.steps)
        self.critiques = learning.critiques
        self._config, self._turn_id, self._store = config, turn.id, store
        self._confirm_cost = options.confirm_cost if options else None
        self._model_functions = ModelFunctionsHook(() if config.sub_model is False else config.model_functions)
        self._skills = SkillsHook(config.library, turn, earlier, learning.taught)
        if inputs or any(past.inputs for past in session.state.turns):
            from .sessions.input_use import SkillsWithoutInputsHook

            self._skills = SkillsWithoutInputsHook(config.library, session.state.turns, learning.taught)
        self._ask: Ask | None = None
        if callable(config.approve):
            self._ask = asking(config.approve)
        elif config.approve and session.requests:
            self._ask = session.requests.ask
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
            *([InputsHook(inputs)] if inputs else []),
            SteeringHook(turn.steering),
            self._model_functions,
            SmallModelHook(self._skills),
            *self._users_hooks(),
        ]

    def delegation(self, ctx: RunContext, instructions: Instructions) -> Delegation | None:
        """What the kernel's model functions do in this turn."""
        if (model := self._config.sub_model) is False:
            return None
        return Delegation(ctx, model or ctx.model, self._confirm_cost, instructions, self._for_subagent)

    def _for_subagent(self) -> list[Hooks]:
        """A subagent follows the rules and is approved like its parent. It learns nothing, and saves no skill."""
        keeper = RuleKeeper(self._store, [], list, None)
        rules = RulesHook(self._store, Learning(), keeper, (), judges_corrections=False, reflect=False)
        drift, small = DriftHook(self._config.library), SmallModelHook(self._skills)
        return [drift, rules, self._model_functions, small, *self._users_hooks()]

    def _users_hooks(self) -> list[Hooks]:
        """Approval comes last, so that what a person approves is what runs."""
        return [*self._config.hooks, *([ApprovalHook(self._ask)] if self._ask else [])]

    def caller(self, ctx: RunContext) -> Caller:
        """What the kernel's memory functions do in this turn."""
        has_memory = bool(self._config.memory)
        keep = partial(self._keeper.remember, ctx) if has_memory and self._config.remember else None
        return Caller(self._turn_id, keep, has_memory, TurnNotices(ctx))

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
        if inspect.isasyncgenfunction(hook.around_operation) or inspect.iscoroutinefunction(hook.around_operation):
            raise InputError(f"{type(hook).__name__}.around_operation must be marked with @asynccontextmanager.")
    return hooks
