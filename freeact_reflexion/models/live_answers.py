"""Answers questions from code by calling a model: many at once, and only those whose replies are not cached."""

import asyncio
import contextlib
import random
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ..common.cancelling import uninterrupted
from ..common.masking import without_surrogates
from ..errors import ContextOverflowError, ModelError, TransientModelError
from ..events import Emit, Notice, Progress
from .base import Model, Request
from .connections import keeping_connections
from .cost_warnings import CostWarnings
from .model_client import BudgetExceededError, Reply, UnusableReplyError
from .questions import Answer, Question
from .reply_cache import ReplyCache
from .throttle import CONCURRENCY, ThrottledModel

REPORT_SECONDS = 0.25

CallModel = Callable[[Model, Request], Awaitable[Reply]]


@dataclass
class _Map:
    """The state of one `llm_map`. `unstored` are replies that are not in the cache yet. `stop` says why it ended."""

    answers: dict[str, Answer]
    waiting: deque[Question]
    unstored: dict[str, str] = field(default_factory=dict)
    put_back: set[str] = field(default_factory=set)
    faults_in_a_row: int = 0
    stop: str = ""

    def note_fault(self, question: Question, error: ModelError) -> None:
        """A rate limit can outlast a call's own tries. So where others have worked, the item gets a second turn."""
        has_worked = any(not answer.fault for answer in self.answers.values())
        self.answers[question.key] = Answer("", str(error))
        if has_worked and isinstance(error.__cause__, TransientModelError) and question.key not in self.put_back:
            self.put_back.add(question.key)
            self.waiting.append(question)
        self.faults_in_a_row += 1
        if self.faults_in_a_row > CONCURRENCY:
            self.stop = f"The last {self.faults_in_a_row} calls had all failed."


class LiveAnswers:
    """`call` makes one call, with retries, and bills it."""

    def __init__(
        self, model: ThrottledModel, call: CallModel, cache: ReplyCache, emit: Emit, warnings: CostWarnings
    ) -> None:
        self._model = model
        self._call = call
        self._cache = cache
        self._emit = emit
        self._warnings = warnings
        self._cache_failed = False

    async def answer(self, question: Question) -> str:
        """It is always asked anew. The reply is kept all the same, for the test of a skill."""
        await self._warnings.before([question])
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
            await self._warnings.before(new, len(cached))
        if cached:  # Or a rerun would begin with all that failed before, and take the provider to be down.
            random.Random().shuffle(new)
        state = _Map({key: Answer(reply) for key, reply in cached.items()}, deque(new))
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
        while state.waiting and not state.stop:
            key = (question := state.waiting.popleft()).key
            try:
                state.unstored[key] = reply = await self._ask(question)
                state.answers[key], state.faults_in_a_row = Answer(reply), 0
            except BudgetExceededError as error:
                state.stop = str(error)
            except (UnusableReplyError, ContextOverflowError) as error:
                state.answers[key] = Answer("", str(error))
            except ModelError as error:
                state.note_fault(question, error)
            await asyncio.sleep(0)  # A model that never waits must not keep a cancellation out.

    async def _ask(self, question: Question) -> str:
        reply = await self._call(self._model, question.request)
        if reply.cut:
            raise UnusableReplyError("The reply was cut off by the token limit. Ask for less, or raise --max-tokens.")
        if not reply.message.text:
            raise UnusableReplyError("The reply was empty. If nothing is a right answer, use output_type=str | None.")
        return without_surrogates(reply.message.text)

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
