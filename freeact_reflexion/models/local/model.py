"""A model that runs on this machine, from the Hugging Face hub or a folder.

The engine blocks, and logs to the terminal, so it lives in a process of its own.
"""

import asyncio
import contextlib
import weakref
from collections.abc import AsyncIterator
from functools import cache, partial
from pathlib import Path
from typing import Any, Unpack

from ...common.optional import EMBEDDED_MODEL
from ...errors import ContextOverflowError, FreeactError, InputError, ModelError
from ...events import Emit, Event, Notice, TextChunk, ThinkingChunk, Usage
from ..base import RETRY_TEMPERATURE, Completion, ModelInfo, Price, Request
from ..model_options import ModelOptions, check_options
from .embedded import SHORT_NAMES, default_id
from .process import WorkerProcess

MAX_TOKENS = 1024
# Small models ramble, and on a CPU every token is waited for.
MAX_CRITIQUE_TOKENS = 100

# The engine's cache may grow to this share of the memory that is still free, or else to this size.
CACHE_SHARE = 0.5
MIN_CACHE_BYTES = 2**30
_ERRORS = {"input": InputError, "overflow": ContextOverflowError, "engine": ModelError}
_TEXT_EVENTS = {"text": TextChunk, "thinking": ThinkingChunk, "notice": Notice}


class LocalModel:
    """A model that runs on this machine's CPU.

    One copy is loaded for the life of this object, and calls take turns.
    """

    def __init__(self, model_name: str | None = None, **options: Unpack[ModelOptions]) -> None:
        check_options(options)
        model_id = (model_name or default_id()).removeprefix("local/")
        if not Path(model_id).is_dir():
            model_id = SHORT_NAMES.get(model_id.lower(), model_id)
        if any(map(options.get, ("headers", "request_options", "reasoning_effort"))):
            raise InputError("A local model takes no headers, request options or reasoning effort.")
        if options.get("base_url") or options.get("api_key") or options.get("actions") == "tool":
            raise InputError("A local model takes no base URL, key or tool calls. For a server, use openai/NAME.")
        if reason := EMBEDDED_MODEL.why_absent():
            raise InputError(reason)
        window, small = options.get("context_window"), options.get("small") is not False
        self.info = ModelInfo(
            f"local/{model_id}", context_window=window, price=Price(0, 0), small=small, surroundings=True
        )
        self.settings = {key: options.get(key) for key in ("temperature", "max_tokens")}
        self._model_id = model_id
        self._options = options
        self._worker: WorkerProcess | None = None
        self._on_event: Emit | None = None
        self._streams_first_run = True
        self._loading: asyncio.Task[None] | None = None

    async def prepare(self) -> None:
        """Find out that the model exists, and that the machine can take it. If it is already here, begin to load it."""
        if not self._loading:  # Or this would wait behind the download.
            await self._do("locate")

    async def stream(self, request: Request) -> AsyncIterator[Event | Completion]:
        """Generate a reply, and yield it as it is written."""
        limit = MAX_CRITIQUE_TOKENS if request.purpose == "critique" else self._options.get("max_tokens")
        temperature = self._options.get("temperature")
        if temperature is None:  # A first attempt is greedy. A later one would then only repeat it.
            temperature = RETRY_TEMPERATURE * (request.attempt > 1)
        turns = [("system", request.system), *((m.role, m.text) for m in request.messages)]
        order = {
            "job": "reply",
            "messages": [{"role": role, "content": text} for role, text in turns],
            "max_tokens": limit or MAX_TOKENS,
            "temperature": temperature or RETRY_TEMPERATURE * request.resample,
            "stop_at": ["```", "\n\n"] if request.purpose == "critique" else None,
            "stop_after_action": request.purpose in ("action", "skill", "tests"),
        }
        async with contextlib.aclosing(self._ask(order)) as answers:
            async for kind, value in answers:
                if kind == "end":
                    yield Completion(value[0], Usage(*value[1:]))
                    continue
                is_reported = self._on_event and kind in ("notice", "first-run progress")
                if self._on_event and is_reported:
                    self._on_event(value)
                if not is_reported or self._streams_first_run:
                    yield value

    def __reduce__(self) -> tuple[Any, ...]:
        """A process that is sent this model with many jobs, as a Dask worker is, loads it once."""
        return _one_copy, (self._model_id, tuple(self._options.items()))

    def close(self) -> None:
        """Free the model's memory. The next call loads it again."""
        if self._worker:
            self._worker.stop()

    async def _do(self, job: str) -> None:
        async with contextlib.aclosing(self._ask({"job": job})) as answers:
            async for _, event in answers:
                if self._on_event:
                    self._on_event(event)

    async def _ask(self, order: dict[str, Any]) -> Any:
        """Yield the worker's answers. If it stalls while loading, a new one is asked, which does without the copy."""
        loop = asyncio.get_running_loop()

        def deliver(inbox: asyncio.Queue[tuple[str, Any]], answer: tuple[str, Any]) -> None:
            loop.call_soon_threadsafe(inbox.put_nowait, answer)

        while True:
            worker = self._ready_worker()
            inbox: asyncio.Queue[tuple[str, Any]] = asyncio.Queue()
            number = worker.submit(order, partial(deliver, inbox))
            try:
                while (answer := await inbox.get())[0] not in ("done", "stalled"):
                    if answer[0] in _ERRORS:
                        raise _ERRORS[answer[0]](answer[1])
                    worker.has_replied |= answer[0] == "end"
                    kind, value = answer
                    yield kind, _TEXT_EVENTS[kind](value) if kind in _TEXT_EVENTS else value
            finally:
                worker.cancel(number)
            if answer[0] == "done":
                return
            yield "notice", Notice("The engine stalled while loading the model, and is started again.")

    def _ready_worker(self) -> WorkerProcess:
        if self._worker and _is_bloated(self._worker):
            spent, self._worker = self._worker, None
            spent.retire()
        if self._worker is None or not self._worker.alive:
            self._worker = WorkerProcess(self._model_id, after_stall=bool(self._worker and self._worker.stalled))
            weakref.finalize(self, self._worker.stop)
        return self._worker


def report_first_run(model: object, emit: Emit, only_there: bool = False) -> None:
    """Send a local model's download and preparation to `emit`, since nobody may be showing the stream of its reply."""
    if isinstance(model, LocalModel):
        model._on_event = emit
        model._streams_first_run &= not only_there


def start_loading(model: LocalModel) -> asyncio.Task[None]:
    """Download, prepare and load it in the background. After a failure, its next call tries again and raises."""

    async def load() -> None:
        with contextlib.suppress(FreeactError):
            await model._do("load")

    model._loading = model._loading or asyncio.create_task(load())
    return model._loading


def _is_bloated(worker: WorkerProcess) -> bool:
    """On a CPU the engine never evicts from its prefix cache, and only a new process gets that memory back."""
    if not (worker.alive and worker.has_replied):
        return False
    import psutil

    return worker.grown_bytes() > max(MIN_CACHE_BYTES, psutil.virtual_memory().available * CACHE_SHARE)


@cache
def _one_copy(model_id: str, options: tuple[tuple[str, Any], ...]) -> LocalModel:
    return LocalModel(model_id, **dict(options))
