"""Answers questions from code by calling a model: many at once, and only those whose replies are not cached."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ..common.cancelling import uninterrupted
from ..common.masking import without_surrogates
from ..common.text import counted
from ..errors import ModelError
from ..events import Emit, Notice, Progress, Usage
from . import prices
from .base import Model, Request
from .connections import keeping_connections
from .model_client import CHARACTERS_PER_TOKEN, BudgetExceededError, Reply
from .questions import Answer, Question
from .reply_cache import ReplyCache
from .throttle import CONCURRENCY, ThrottledModel

# From this many calls, or this many dollars, the user hears of a map's cost first.
MANY_CALLS = 500
MUCH_MONEY = 1.0
ASSUMED_REPLY_TOKENS = 50
REPORT_SECONDS = 0.25

CallModel = Callable[[Model, Request], Awaitable[Reply]]
ConfirmCost = Callable[[str], Awaitable[bool]] | None


@dataclass
class _Map:
    """The state of one `llm_map`. `unstored` are replies that are not in the cache yet. `stop` says why it ended."""

    answers: dict[str, Answer]
    waiting: Iterator[Question]
    unstored: dict[str, str] = field(default_factory=dict)
    faults_in_a_row: int = 0
    stop: str = ""


class LiveAnswers:
    """`call` makes one call, with retries, and bills it. Without `confirm_cost`, a large map is only announced."""

    def __init__(
        self, model: ThrottledModel, call: CallModel, cache: ReplyCache, emit: Emit, confirm_cost: ConfirmCost = None
    ) -> None:
        self._model = model
        self._call = call
        self._cache = cache
        self._emit = emit
        self._confirm_cost = confirm_cost
        self._cache_failed = False

    async def answer(self, question: Question) -> str:
        """It is always asked anew. The reply is kept all the same, for the test of a skill."""
        reply = await self._ask(question)
        await self._store({question.key: reply})
        return reply

    async def answer_all(self, questions: Sequence[Question]) -> list[Answer]:
        keys, cached = await asyncio.to_thread(lambda: [question.key for question in questions]), {}
        is_correcting = any(question.correction for question in questions)
        if not is_correcting:
            with self._without_cache_on_error():
                cached = await asyncio.to_thread(self._cache.replies, self._model.info.name, keys)
        new = [question for question, key in zip(questions, keys, strict=True) if key not in cached]
        if new and not is_correcting:
            await self._announce(new, len(cached))
        state = _Map({key: Answer(reply) for key, reply in cached.items()}, iter(new))
        await self._work_through(state, len(keys), "llm_map, asking again" if is_correcting else "llm_map")
        return [state.answers.get(key) or Answer("", f"Not tried. {state.stop}") for key in keys]

    async def _work_through(self, state: _Map, total: int, label: str) -> None:
        workers = [asyncio.create_task(self._work(state)) for _ in range(self._model.most)]
        try:
            while True:
                done, running = await asyncio.wait(workers, timeout=REPORT_SECONDS, return_when="FIRST_EXCEPTION")
                for worker in done:
                    worker.result()
                self._emit(Progress(label, len(state.answers), total, self._detail(state, total)))
                if not running:
                    return
                await self._store_new(state)
        finally:
            for worker in workers:
                worker.cancel()
            await uninterrupted(self._wind_up(workers, state))

    async def _wind_up(self, workers: list[asyncio.Task[None]], state: _Map) -> None:
        await asyncio.gather(*workers, return_exceptions=True)
        await self._store_new(state)

    async def _work(self, state: _Map) -> None:
        async with keeping_connections():
            await self._ask_in_turn(state)

    async def _ask_in_turn(self, state: _Map) -> None:
        while not state.stop and (question := next(state.waiting, None)):
            key = question.key
            try:
                state.unstored[key] = reply = await self._ask(question)
                state.answers[key], state.faults_in_a_row = Answer(reply), 0
            except BudgetExceededError as error:
                state.stop = str(error)
            except ModelError as error:
                state.answers[key] = Answer("", str(error))
                state.faults_in_a_row += 1
                if state.faults_in_a_row >= CONCURRENCY:
                    state.stop = f"The last {CONCURRENCY} calls had all failed."
            await asyncio.sleep(0)  # A model that never waits must not keep a cancellation out.

    async def _ask(self, question: Question) -> str:
        reply = await self._call(self._model, question.request)
        if reply.cut:
            raise ModelError("The reply was cut off by the token limit. Ask for less, or raise --max-tokens.")
        return without_surrogates(reply.message.text)

    async def _announce(self, new: Sequence[Question], cached: int) -> None:
        size = await asyncio.to_thread(lambda: sum(question.request.size for question in new))
        # Priced as one call, since some models charge more for a token of a long request.
        each = Usage(size // len(new) // CHARACTERS_PER_TOKEN, ASSUMED_REPLY_TOKENS)
        price = prices.priced(self._model.info, each).cost
        if len(new) < MANY_CALLS and (price or 0) * len(new) < MUCH_MONEY:
            return
        cost = "Its price is unknown" if price is None else f"That costs about ${price * len(new):,.2f}"
        estimate = (
            f"llm_map is about to make {counted(len(new), 'call')} of {self._model.info.name}"
            f"{f' ({cached:,} more are cached)' if cached else ''}, with about {each.input_tokens * len(new):,} tokens "
            f"in. {cost}{'' if price is None else f', if a reply has {ASSUMED_REPLY_TOKENS} tokens'}."
        )
        if self._confirm_cost is None:
            self._emit(Notice(estimate))
        elif await self._confirm_cost(estimate) is not True:
            raise PermissionError(f"The user said no to this, so do not do it in another way: {estimate}")

    def _detail(self, state: _Map, total: int) -> str:
        wait = self._model.seconds_to_wait
        return f"{len(state.answers):,} of {total:,}" + (f", waiting {wait:.0f} s for the provider" if wait > 1 else "")

    async def _store_new(self, state: _Map) -> None:
        replies, state.unstored = state.unstored, {}
        await self._store(replies)

    async def _store(self, replies: dict[str, str]) -> None:
        if replies:
            with self._without_cache_on_error():
                await uninterrupted(asyncio.to_thread(self._cache.keep, self._model.info.name, replies))

    @contextlib.contextmanager
    def _without_cache_on_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not self._cache_failed:
                self._emit(Notice(f"Replies are not cached, so a rerun would pay for them again: {error}."))
            self._cache_failed = True
