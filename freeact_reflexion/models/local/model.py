"""A model that runs on this machine, from the Hugging Face hub or a folder.

The engine blocks, and logs to the terminal, so it lives in a process of its own.
"""

import asyncio
import contextlib
import importlib.util
import json
import queue
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import AsyncIterator
from functools import cache
from pathlib import Path
from typing import Any, Unpack

import platformdirs

from ...common.text import as_on_screen, one_line
from ...errors import ContextOverflowError, InputError, ModelError
from ...events import Event, Notice, Progress, TextChunk, ThinkingChunk, Usage
from ...storage import settings
from ..base import Completion, ModelInfo, Price, Request
from ..remote import ModelOptions, check_options

DEFAULT_ID = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
MAX_TOKENS = 1024
# Small models ramble, and on a CPU every token is waited for.
MAX_CRITIQUE_TOKENS = 100

# By default a first attempt is greedy. A later one would then only repeat it.
RETRY_TEMPERATURE = 0.7
# The engine's cache may grow to this share of the memory that is still free, or else to this size.
CACHE_SHARE = 0.5
MIN_CACHE_BYTES = 2**30
_ERRORS = {"input": InputError, "overflow": ContextOverflowError, "engine": ModelError}


class LocalModel:
    """A model that runs on this machine's CPU.

    One copy is loaded for the life of this object, and calls take turns.
    """

    def __init__(self, model_name: str | None = None, **options: Unpack[ModelOptions]) -> None:
        check_options(options)
        model_id = (model_name or DEFAULT_ID).removeprefix("local/")
        if options.get("base_url") or options.get("api_key") or options.get("actions") == "tool":
            raise InputError("A local model takes no base URL, key or tool calls. For a server, use openai/NAME.")
        if not all(map(importlib.util.find_spec, ("mistralrs", "huggingface_hub"))):
            raise InputError(
                "The embedded model needs the `local` extra: run `pip install '.[local]'` in the project's "
                "folder. Or set ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENAI_API_KEY."
            )
        window, small = options.get("context_window"), options.get("small") is not False
        self.info = ModelInfo(f"local/{model_id}", context_window=window, price=Price(0, 0), small=small)
        self.settings = {key: options.get(key) for key in ("temperature", "max_tokens")}
        self._model_id = model_id
        self._options = options
        self._worker: _Worker | None = None

    async def prepare(self) -> None:
        """Find out that the model exists. If it is already here, begin to load it."""
        async for _ in self._ask({"job": "locate"}):
            pass

    async def stream(self, request: Request) -> AsyncIterator[Event | Completion]:
        """Generate a reply, and yield it as it is written."""
        limit = MAX_CRITIQUE_TOKENS if request.purpose == "critique" else self._options.get("max_tokens")
        temperature = self._options.get("temperature")
        turns = [("system", request.system), *((m.role, m.text) for m in request.messages)]
        order = {
            "job": "reply",
            "messages": [{"role": role, "content": text} for role, text in turns],
            "max_tokens": limit or MAX_TOKENS,
            "temperature": RETRY_TEMPERATURE * (request.attempt > 1) if temperature is None else temperature,
            "stop_at": ["```", "\n\n"] if request.purpose == "critique" else None,
            "stop_after_action": request.purpose in ("action", "skill", "tests"),
        }
        async with contextlib.aclosing(self._ask(order)) as answers:
            async for kind, value in answers:
                if kind == "end":
                    yield Completion(value[0], Usage(*value[1:]))
                elif kind == "progress":
                    yield Progress(*value)
                else:
                    yield {"text": TextChunk, "thinking": ThinkingChunk, "notice": Notice}[kind](value)

    def __reduce__(self) -> tuple[Any, ...]:
        """A process that is sent this model with many jobs, as a Dask worker is, loads it once."""
        return _one_copy, (self._model_id, tuple(self._options.items()))

    def close(self) -> None:
        """Free the model's memory. The next call loads it again."""
        if self._worker:
            self._worker.stop()

    async def _ask(self, order: dict[str, Any]) -> Any:
        if self._worker and self._worker.is_bloated():
            spent, self._worker = self._worker, None
            spent.retire()
        if self._worker is None or not self._worker.alive:
            self._worker = _Worker(self._model_id)
            weakref.finalize(self, self._worker.stop)
        worker, loop = self._worker, asyncio.get_running_loop()
        inbox: asyncio.Queue[tuple[str, Any]] = asyncio.Queue()
        number = worker.submit(order, lambda answer: loop.call_soon_threadsafe(inbox.put_nowait, answer))
        try:
            while (answer := await inbox.get())[0] != "done":
                if answer[0] in _ERRORS:
                    raise _ERRORS[answer[0]](answer[1])
                worker.has_replied |= answer[0] == "end"
                yield answer
        finally:
            worker.cancel(number)


@cache
def _one_copy(model_id: str, options: tuple[tuple[str, Any], ...]) -> LocalModel:
    return LocalModel(model_id, **dict(options))


class _Worker:
    """Served by threads, not by an event loop, so that one model can outlive many loops."""

    def __init__(self, model_id: str) -> None:
        self.alive = True
        self.has_replied = False
        self._listeners: dict[int, Any] = {}
        self._count = 0
        self._loaded_bytes = 0
        self._retired = False
        self._lock = threading.Lock()
        self._outbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # -P: the current folder may be one that sandboxed code writes to.
        root = str(Path(__file__).parents[3])
        start = f"import sys; sys.path.append({root!r}); import {__package__}.worker as w; w.main()"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", start],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,  # Ctrl-C should stop the reply, not unload the model.
        )
        kept = platformdirs.user_cache_path("freeact-reflexion") / "models"
        self._outbox.put({"model": model_id, "cache": str(kept), "token": settings.lookup("HF_TOKEN")})
        for job in (self._write, self._read):
            threading.Thread(target=job, daemon=True).start()

    def submit(self, order: dict[str, Any], listener: Any) -> int:
        with self._lock:
            self._count += 1
            self._listeners[self._count] = listener
            self._outbox.put({**order, "number": self._count})
            if not self.alive:
                listener(("engine", "The local model has stopped."))
            return self._count

    def cancel(self, number: int) -> None:
        self._listeners.pop(number, None)
        self._outbox.put({"job": "cancel", "number": number})
        if self._retired:
            self.retire()

    def is_bloated(self) -> bool:
        """On a CPU the engine never evicts from its prefix cache, and only a new process gets that memory back."""
        import psutil

        if not (self.alive and self.has_replied):
            return False
        with contextlib.suppress(psutil.Error):
            used: int = psutil.Process(self._process.pid).memory_info().rss
            self._loaded_bytes = self._loaded_bytes or used
            return used - self._loaded_bytes > max(MIN_CACHE_BYTES, psutil.virtual_memory().available * CACHE_SHARE)
        return False

    def retire(self) -> None:
        """Stop once the calls that it has taken are done."""
        self._retired = True
        if not self._listeners:
            self.stop()

    def stop(self) -> None:
        self.alive = False
        self._process.kill()
        self._process.wait()

    def _write(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            while (order := self._outbox.get()) is not None:
                pipe.write(json.dumps(order).encode() + b"\n")
                pipe.flush()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, self._log as log:
            for line in pipe:
                if line.endswith(b"\n"):
                    number, *answer = json.loads(line)
                    self._deliver(number, tuple(answer))
            killed = self._process.wait() == -9
            log.seek(max(0, log.seek(0, 2) - 1000))
            last = as_on_screen(log.read().decode(errors="replace")).strip().rpartition("\n")[2]
        self._outbox.put(None)
        cause = "it was killed, perhaps for want of memory" if killed else one_line(last)
        with self._lock:
            self.alive = False
            for number in list(self._listeners):
                self._deliver(number, ("engine", f"The local model stopped: {cause}"))

    def _deliver(self, number: int, answer: tuple[Any, ...]) -> None:
        with contextlib.suppress(KeyError, RuntimeError):  # Cancelled, or its loop has closed.
            self._listeners[number](answer)
