"""The process that holds a local model. It takes orders and answers in JSON lines."""

import contextlib
import hashlib
import importlib.metadata
import json
import os
import queue
import re
import shutil
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from ...common.text import one_line
from ...errors import ContextOverflowError, InputError, ModelError
from ..parsing import ReplyParser
from .embedded import WITHOUT_THINKING
from .resources import COPY_SHARE, memory_warning, require_disk, require_memory
from .weights import ModelFiles

# The engine has no vector code for Q8_0 on CPUs without VNNI, and then reads eight times slower.
QUANTISATION = "Q6K"
# Q6K packs a row in blocks of this many weights. For other widths the engine would fall back to Q5_1,
# which is coarser than Q8_0 and four times slower still.
BLOCK_WEIGHTS = 256
QUANTISATION_OF_OTHER_WIDTHS = "Q8_0"
MIN_REPLY_TOKENS = 128
CIRCLE_CHARACTERS = 120
# When sampling, a token needs this share of the likeliest one's chance. Rarer ones derail small models.
MIN_P = 0.1
_CLOSING_FENCE = "\n```\n"
# Weights are compressed from the type that they are stored in. Left to itself, the engine would first widen them
# to 32 bits, which gives the same copy and takes twice the memory.
_STORED_TYPES = {"bfloat16": "BF16", "float16": "F16"}

Say = Callable[[str, Any], None]


class Engine:
    def __init__(self, files: ModelFiles, cache: Path, advice: str, after_stall: bool = False) -> None:
        self._files = files
        self._cache = cache
        self._advice = advice
        self._after_stall = after_stall
        self._runner: Any = None
        self._thinks = False
        self._system_suffix = ""
        self._last_prompt, self._repeats = "", 0

    def locate(self) -> None:
        """Find the model. If it has yet to be downloaded or prepared, make sure that the machine can take it."""
        self._files.locate()
        if self._runner or self._has_copy():
            return
        self._remove_old_drafts()
        weight_bytes, needs = self._files.weight_bytes(), self._files.disk_needs()
        require_memory(weight_bytes, self._advice)
        if not (self._files.folder and self._does_without_copy(self._files.folder)):
            needs[self._cache] = round(weight_bytes * COPY_SHARE)
        require_disk(needs, self._advice)

    def load(self, say: Say, only_if_quick: bool = False) -> None:
        """The first load quantises the weights and keeps the result, which later loads reuse."""
        if self._runner or (only_if_quick and not self._has_copy()):
            return
        folder = self._files.folder
        if not (folder and self._has_copy()):
            if warning := memory_warning(self._files.weight_bytes()):
                say("notice", warning)
            folder = self._files.fetch(say)
        if self._does_without_copy(folder):
            self._load_without_copy(folder, say)
        elif self._has_copy():
            try:
                self._load_copy(folder, say)
            except BaseException:  # A panic is not an Exception.
                shutil.rmtree(self._copy_of(folder), ignore_errors=True)
        if not self._runner:
            self._write_copy(folder, say)
            self._load_copy(folder, say)
        templates = [*folder.glob("*.jinja"), folder / "tokenizer_config.json"]
        self._system_suffix = WITHOUT_THINKING.get(_config(folder).get("model_type"), "")
        self._thinks = not self._system_suffix and any(b"</think>" in path.read_bytes() for path in templates)

    def reply(self, order: dict[str, Any], say: Say, cancelled: Callable[[], bool]) -> None:
        self.load(say)
        say("stage", {"label": "Reading the prompt"})
        order["messages"][0]["content"] += self._system_suffix
        text = "".join(message["content"] for message in order["messages"])
        self._last_prompt, self._repeats = text, self._repeats + 1 if text == self._last_prompt else 0
        if order["temperature"]:  # The engine's cache serves the start of a prompt, but not one that it has whole.
            order["messages"][-1]["content"] += " " * self._repeats
        read = len(self._runner.tokenize_text(text, False, None)) + 5 * len(order["messages"]) + 4
        window = self._runner.max_sequence_length()
        if window and window - read < MIN_REPLY_TOKENS:
            raise ContextOverflowError(f"The request has {read:,} tokens, and the model's window {window:,}.")
        order = {**order, "max_tokens": min(order["max_tokens"], window - read) if window else order["max_tokens"]}
        # A reply that we break off is lost to the engine's prefix cache, and is slow to read again.
        # So the engine is left to stop at a closing fence itself, where that can be taken back.
        stops = [_CLOSING_FENCE] if order["stop_after_action"] and not (order["temperature"] or self._thinks) else None
        parser, said, written = ReplyParser(), "", 0
        for stop_at in (stops, None):
            text = ""
            for chunk in self._generate(order, stop_at or order["stop_at"]):
                choice, written = chunk.choices[0], written + 1
                if written == 1:
                    say("stage", {"label": "Writing the reply"})
                if choice.delta.reasoning_content:
                    self._thinks = False  # The engine takes the thinking out for us.
                    say("thinking", choice.delta.reasoning_content)
                at_fence = bool(stop_at and choice.finish_reason and choice.stop_sequence)
                text += (choice.delta.content or "") + _CLOSING_FENCE * at_fence
                if new := text[len(said) :]:
                    say("text", new)
                    parser.feed(new)
                    said = text
                # Left to go on after its action, a small model invents the output.
                acted = order["stop_after_action"] and parser.has_action and (parser.has_thought or not self._thinks)
                cut = choice.finish_reason == "length" or _goes_in_circles(said)
                if acted or cut or cancelled() or (choice.finish_reason and not at_fence):
                    say("end", ["length" if cut and not acted else "end", read, written])
                    return

    def _generate(self, order: dict[str, Any], stop_at: list[str] | None) -> Any:
        import mistralrs

        settings = {key: order[key] for key in ("messages", "max_tokens", "temperature")}
        request = mistralrs.ChatCompletionRequest(
            model="default", stream=True, stop_seqs=stop_at, min_p=MIN_P, **settings
        )
        return self._runner.send_chat_completion_request(request)

    def _copy_of(self, folder: Path) -> Path:
        return self._cache / _cache_key(folder)

    def _has_copy(self) -> bool:
        return bool(self._files.folder and self._copy_of(self._files.folder).exists())

    def _stall_mark(self, folder: Path) -> Path:
        """The mark spares later starts the wait. Its name changes with the engine's version."""
        return self._copy_of(folder).with_suffix(".stalled")

    def _does_without_copy(self, folder: Path) -> bool:
        return self._after_stall or (self._stall_mark(folder).exists() and not self._has_copy())

    def _write_copy(self, folder: Path, say: Say) -> None:
        """The runner that writes it is dropped, since it would compute in the stored type."""
        import mistralrs

        # Only with this quantisation does the engine's memory tell how far it is.
        weight_bytes = self._files.weight_bytes() if _quantisation(folder) == QUANTISATION else 0
        say("stage", {"label": "Preparing the model", "once": True, "weight_bytes": weight_bytes})
        say("notice", "Preparing the model for this machine, once. Later starts are quicker.")
        draft = self._cache / f"draft-{os.getpid()}"
        draft.mkdir(parents=True, exist_ok=True)
        source: dict[str, Any] = {"write_uqff": str(draft / "model.uqff")}
        config = _config(folder)
        if stored_type := _STORED_TYPES.get(config.get("dtype") or config.get("torch_dtype", "")):
            source["dtype"] = getattr(mistralrs.ModelDType, stored_type)
        try:
            _start_runner(folder, source, draft, say, in_situ_quant=_quantisation(folder))
            with contextlib.suppress(OSError):  # Another process was quicker.
                draft.rename(self._copy_of(folder))
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _load_copy(self, folder: Path, say: Say) -> None:
        say("stage", {"label": "Loading the model"})
        kept = self._copy_of(folder)
        self._runner = _start_runner(kept, {"from_uqff": sorted(map(str, kept.glob("*.uqff")))}, kept, say)

    def _load_without_copy(self, folder: Path, say: Say) -> None:
        mark = self._stall_mark(folder)
        if self._after_stall:
            self._remove_old_drafts()
            shutil.rmtree(self._copy_of(folder), ignore_errors=True)
            with contextlib.suppress(OSError):
                mark.touch()
        hint = f" To try again to keep one, delete {mark}." * mark.exists()
        say("notice", f"Loading the model without a kept copy, since the engine stalled on that.{hint}")
        say("stage", {"label": "Loading the model"})
        self._runner = _start_runner(folder, {}, None, say, in_situ_quant=_quantisation(folder))

    def _remove_old_drafts(self) -> None:
        for left_over in self._cache.glob("draft-*"):
            if not psutil.pid_exists(int(left_over.name.removeprefix("draft-"))):
                shutil.rmtree(left_over, ignore_errors=True)


def _start_runner(folder: Path, source: dict[str, Any], copy: Path | None, say: Say, **options: Any) -> Any:
    """`copy` is the folder of the kept copy that is being read or written, if there is one."""
    import mistralrs

    plain: Any = mistralrs.Which.Plain
    which = plain(str(folder), **source)
    say("loading", copy and str(copy))  # The owner watches for a stall, since the engine may hold the GIL.
    try:
        return mistralrs.Runner(which, token_source="none", max_seqs=1, prefix_cache_n=4, **options)
    finally:
        say("loaded", None)


def _goes_in_circles(text: str) -> bool:
    """Such a reply would run on to the token limit, which takes minutes on a CPU. Within a line it may count."""
    shape = re.sub(r"\d+", "0", text.rpartition("\n")[2])
    return text.count(text[-CIRCLE_CHARACTERS:]) >= 3 or shape.count(shape[-CIRCLE_CHARACTERS:]) >= 4


def _config(folder: Path) -> Any:
    return json.loads((folder / "config.json").read_bytes())


def _quantisation(folder: Path) -> str:
    width = _config(folder).get("hidden_size", BLOCK_WEIGHTS)
    return QUANTISATION_OF_OTHER_WIDTHS if width % BLOCK_WEIGHTS else QUANTISATION


def _cache_key(folder: Path) -> str:
    files = [(str(p), p.stat().st_size, p.stat().st_mtime_ns) for p in sorted(folder.iterdir()) if p.is_file()]
    facts = [_quantisation(folder), importlib.metadata.version("mistralrs"), files]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The engine logs to standard output.
    start = json.loads(sys.stdin.readline() or sys.exit())
    files = ModelFiles(start["model"], start["token"], start["advice"])
    engine = Engine(files, Path(start["cache"]), start["advice"], start["after_stall"])
    orders: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    wanted: set[int] = set()

    def listen() -> None:
        for line in sys.stdin:
            order = json.loads(line)
            if order["job"] == "cancel":
                wanted.discard(order["number"])
            else:
                wanted.add(order["number"])
                orders.put(order)
        os._exit(0)  # The owner has gone.

    def say(number: int, kind: str, value: Any) -> None:
        print(json.dumps([number, kind, value]), file=answers, flush=True)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        order = orders.get()
        if order["number"] in wanted:
            _carry_out(engine, order, partial(say, order["number"]), wanted)


def _carry_out(engine: Engine, order: dict[str, Any], say: Say, wanted: set[int]) -> None:
    try:
        engine.locate()
        if order["job"] == "load":
            engine.load(say)
        if order["job"] == "reply":
            engine.reply(order, say, lambda: order["number"] not in wanted)
        say("done", None)
        engine.load(say, only_if_quick=True)
        say("stage", None)
    except InputError as error:
        say("input", str(error))
    except ContextOverflowError as error:
        say("overflow", str(error))
    except ModelError as error:
        say("engine", str(error))
    except Exception as error:
        say("engine", f"The local model failed: {one_line(str(error))}")
