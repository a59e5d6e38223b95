"""The throttle, cost warnings and subagents of a turn. It is made when the turn's code first calls a model."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING

from ..core.context import RunContext
from ..events import Event, ModelRetrying
from ..models.base import Model, Request
from ..models.cost_warnings import CostWarnings
from ..models.live_answers import LiveAnswers
from ..models.model_client import Reply
from ..models.reply_cache import ReplyCache
from ..models.throttle import ThrottledModel
from .subagents import Subagents

if TYPE_CHECKING:
    from .model_functions import Delegation

RETRY_NOTICE_SECONDS = 30


class ServedTurn:
    """What all calls of one turn share, its subagents' too."""

    def __init__(self, delegation: "Delegation", cache: ReplyCache) -> None:
        self.subagents = Subagents(delegation.model, delegation.instructions, delegation.hooks)
        turn, confirm = delegation.turn, delegation.confirm_cost

        async def ask(estimate: str) -> bool:
            assert confirm
            async with turn.sandbox.waiting_for_user():
                return await confirm(estimate)

        self._model = ThrottledModel(delegation.model, turn.budget)
        self._warnings = CostWarnings(delegation.model.info, turn.emit, ask if confirm else None)
        self._cache = cache
        self._quiet_until = 0.0

    def answers_for(self, ctx: RunContext) -> LiveAnswers:
        def pass_on(event: Event) -> None:
            """A rate limit meets many calls at once, and is told of once."""
            if isinstance(event, ModelRetrying):
                if time.monotonic() < self._quiet_until:
                    return
                self._quiet_until = time.monotonic() + RETRY_NOTICE_SECONDS
            ctx.listener(event)

        async def call(model: Model, request: Request) -> Reply:
            return await replace(ctx, reflector=model, listener=pass_on).call_model(request)

        return LiveAnswers(self._model, call, self._cache, ctx.emit, self._warnings)
