"""The host's side of `llm`, `llm_map` and `subagent`, which every kernel has. `guest/models.py` is the other."""

import contextlib
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, zip_longest
from typing import TYPE_CHECKING, Any

from ..core.context import RunContext
from ..core.hooks import Hooks
from ..core.prompt import Instructions, Prompt
from ..errors import InputError
from ..models.base import Model
from ..models.cost_warnings import ConfirmCost
from ..models.questions import Answerer, Question
from ..models.reply_cache import ReplyCache
from ..prompts import prompt as template
from ..sandbox.host_tools import MAX_RESULT_BYTES, HostTool
from ..small_models.profile import profile_of
from ..storage.workspace import Workspace

if TYPE_CHECKING:
    from .served_turn import ServedTurn

Json = dict[str, Any]


@dataclass(frozen=True)
class Delegation:
    """How a turn serves the three functions. `hooks` makes those of a subagent."""

    turn: RunContext
    model: Model
    confirm_cost: ConfirmCost
    instructions: Instructions
    hooks: Callable[[], Sequence[Hooks]]


class ModelFunctions:
    """A program's own tool of the same name, which is among the `taken` names, stays in the place of ours.

    Their caller is a turn's `RunContext` or, where a skill runs without an agent, an `Answerer`.
    """

    def __init__(self, workspace: Workspace, taken: Collection[str]) -> None:
        self._cache = ReplyCache(workspace)
        self._delegation: Delegation | None = None
        self._turn: ServedTurn | None = None
        self.tools = {
            function.__name__: HostTool(function, "nowhere", harmless=True, wrapped=True, caller_type=object)
            for function in (self.llm, self.llm_map, self.subagent)
            if function.__name__ not in taken
        }

    @contextlib.contextmanager
    def serving(self, delegation: Delegation | None) -> Iterator[None]:
        self._delegation = delegation
        try:
            yield
        finally:
            self._delegation, self._turn = None, None

    async def llm(
        self, caller: object, prompt: str, schema: Json | None = None, correction: tuple[str, str] | None = None
    ) -> str:
        return await self._answerer(caller).answer(Question(prompt, None, _as_text(schema), correction))

    async def llm_map(
        self,
        caller: object,
        prompt: str,
        items: list[str],
        schema: Json | None = None,
        corrections: list[tuple[str, str]] | None = None,
    ) -> Sequence[tuple[str, str]]:
        """Each item's reply and fault, as far as they fit a message. The guest asks again for the rest."""
        pairs, text = zip_longest(items, corrections or ()), _as_text(schema)
        answers = await self._answerer(caller).answer_all([Question(prompt, item, text, fix) for item, fix in pairs])
        sizes = accumulate(len(json.dumps(answer)) + 2 for answer in answers)
        return answers[: sum(size < MAX_RESULT_BYTES - 2 for size in sizes) or 1]

    async def subagent(self, caller: object, task: str, copy: str, folder: str) -> tuple[str, str]:
        """The answer, or else the reason why there is none. `copy` is of the kernel, which is in `folder`."""
        if not isinstance(caller, RunContext):
            raise InputError("subagent() works only while an agent's turn is running.")
        return await self._served_turn().subagents.run(caller, task, copy, folder)

    def _answerer(self, caller: object) -> Answerer:
        if isinstance(caller, Answerer):
            return caller
        assert isinstance(caller, RunContext)
        return self._served_turn().answers_for(caller)

    def _served_turn(self) -> "ServedTurn":
        from .served_turn import ServedTurn

        if self._delegation is None:
            raise InputError("Code cannot call a model here, since that is switched off.")
        self._turn = self._turn or ServedTurn(self._delegation, self._cache)
        return self._turn


class ModelFunctionsHook(Hooks):
    """Tells a capable model of those of the functions that are among the `names`."""

    def __init__(self, names: Collection[str]) -> None:
        self._templates = [
            *(["model_calls"] if "llm" in names and "llm_map" in names else []),
            *(["subagent"] if "subagent" in names else []),
        ]

    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> Prompt | None:
        if not (self._templates and profile_of(ctx.model).calls_models):
            return None
        paragraph = " ".join(map(template, self._templates))
        return replace(prompt, system=(*prompt.system[:1], paragraph, *prompt.system[1:]))


def _as_text(schema: Json | None) -> str:
    return "" if schema is None else json.dumps(schema, ensure_ascii=False)
