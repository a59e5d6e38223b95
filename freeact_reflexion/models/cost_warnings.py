"""Tells or asks the user before code makes many model calls, in one map or little by little."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from ..common.text import counted
from ..events import Emit, Notice, Usage
from . import prices
from .base import ModelInfo
from .model_client import CHARACTERS_PER_TOKEN
from .questions import Question

MANY_CALLS = 500
MUCH_MONEY = 1.0
ASSUMED_REPLY_TOKENS = 50

ConfirmCost = Callable[[str], Awaitable[bool]] | None


class CostWarnings:
    """One turn's. Without `confirm`, the estimate is only announced.

    Small calls add up. They are warned of when they become many, and again whenever the total has doubled.
    """

    def __init__(self, model: ModelInfo, emit: Emit, confirm: ConfirmCost = None) -> None:
        self._model = model
        self._emit = emit
        self._confirm = confirm
        self._one_at_a_time = asyncio.Lock()
        self._calls, self._cost = 0, 0.0
        self._next_calls, self._next_cost = MANY_CALLS, MUCH_MONEY

    async def before(self, questions: Sequence[Question], cached: int = 0) -> None:
        """Raise a PermissionError if the user says no."""
        count, size = len(questions), await asyncio.to_thread(lambda: sum(q.request.size for q in questions))
        # Priced as one call, since some models charge more for a token of a long request.
        each = Usage(size // count // CHARACTERS_PER_TOKEN, ASSUMED_REPLY_TOKENS)
        price = prices.priced(self._model, each).cost
        cost = (price or 0) * count
        async with self._one_at_a_time:
            calls, total = self._calls + count, self._cost + cost
            if count >= MANY_CALLS or cost >= MUCH_MONEY:
                more = f" ({cached:,} more are cached)" if cached else ""
                what = f"llm_map is about to make {counted(count, 'call')} of {self._model.name}{more}"
                await self._warn(f"{what}, with about {each.input_tokens * count:,} tokens in.", price and cost)
            elif calls >= self._next_calls or total >= self._next_cost:
                what = f"Code is still calling {self._model.name}, which makes {counted(calls, 'call')} in this turn."
                await self._warn(what, price and total)
            self._calls, self._cost = calls, total
            if calls >= self._next_calls or total >= self._next_cost:
                self._next_calls, self._next_cost = max(MANY_CALLS, 2 * calls), max(MUCH_MONEY, 2 * total)

    async def _warn(self, what: str, cost: float | None) -> None:
        if cost is None:
            estimate = f"{what} Its price is unknown."
        else:
            estimate = f"{what} That costs about ${cost:,.2f}, if a reply has {ASSUMED_REPLY_TOKENS} tokens."
        if self._confirm is None:
            self._emit(Notice(estimate))
        elif await self._confirm(estimate) is not True:
            raise PermissionError(f"The user said no to this, so do not do it in another way: {estimate}")
