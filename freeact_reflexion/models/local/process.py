"""The owner's side of the process that holds a local model."""

import contextlib
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import platformdirs

from ...common.text import as_on_screen, one_line
from ...events import Event
from ...storage import settings


class WorkerProcess:
    """Served by threads, not by an event loop, so that one model can outlive many loops.

    It is killed if it stalls while loading. `stalled` is then set, if loading without the kept copy is still untried.
    """

    def __init__(self, model_id: str, after_stall: bool = False) -> None:
        from .alternatives import alternatives
        from .stages import Stage, StageReporter

        self.alive = True
        self.stalled = False
        self.has_replied = False
        self._listeners: dict[int, Any] = {}
        self._count = 0
        self._loaded_bytes = 0
        self._retired = False
        self._loaded = threading.Event()
        self._last_answer: tuple[str, str] | None = None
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
        self._watchdog = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("watchdog.py"), str(os.getpid()), str(self._process.pid)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        kept = platformdirs.user_cache_path("freeact-reflexion") / "models"
        token = settings.lookup("HF_TOKEN")
        first = {"model": model_id, "cache": str(kept), "token": token, "after_stall": after_stall}
        self._outbox.put({**first, "advice": alternatives()})
        self._stages = StageReporter(self._process.pid, self._report)
        self._stages.begin(Stage("Looking for the model"))
        for job in (self._write, self._read):
            threading.Thread(target=job, daemon=True).start()

    def submit(self, order: dict[str, Any], listener: Any) -> int:
        with self._lock:
            self._count += 1
            self._listeners[self._count] = listener
            self._outbox.put({**order, "number": self._count})
            if not self.alive:
                listener(self._last_answer or ("engine", "The local model has stopped."))
            return self._count

    def cancel(self, number: int) -> None:
        self._listeners.pop(number, None)
        self._outbox.put({"job": "cancel", "number": number})
        if self._retired:
            self.retire()

    def grown_bytes(self) -> int:
        """How much memory it has taken since this was first asked."""
        import psutil

        with contextlib.suppress(psutil.Error):
            used: int = psutil.Process(self._process.pid).memory_info().rss
            self._loaded_bytes = self._loaded_bytes or used
            return used - self._loaded_bytes
        return 0

    def retire(self) -> None:
        """Stop once the calls that it has taken are done."""
        self._retired = True
        if not self._listeners:
            self.stop()

    def stop(self) -> None:
        self.alive = False
        self._stages.close()
        for process in (self._process, self._watchdog):
            process.kill()
            process.wait()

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
                    self._receive(*json.loads(line))
            killed = self._process.wait() == -9
            log.seek(max(0, log.seek(0, 2) - 1000))
            last = as_on_screen(log.read().decode(errors="replace")).strip().rpartition("\n")[2]
        self._outbox.put(None)
        self._loaded.set()
        cause = "it was killed, perhaps for want of memory" if killed else one_line(last)
        with self._lock:
            self.stop()
            for number in list(self._listeners):
                self._deliver(number, self._last_answer or ("engine", f"The local model stopped: {cause}"))

    def _receive(self, number: int, kind: str, value: Any) -> None:
        from .stages import Stage

        if kind == "stage":
            self._stages.begin(Stage(**value) if value else None)
        elif kind == "bytes":
            self._stages.advance(*value)
        elif kind == "loading":
            self._loaded = threading.Event()
            threading.Thread(target=self._watch_load, args=(self._loaded, value), daemon=True).start()
        elif kind == "loaded":
            self._loaded.set()
        else:
            if kind not in ("text", "thinking", "notice"):
                self._stages.begin(None, after_failure=kind not in ("end", "done"))
            self._deliver(number, (kind, value))

    def _report(self, event: Event, once: bool) -> None:
        """The call that has waited longest hears of it. The one that began the stage may have been cancelled."""
        self._deliver(min(list(self._listeners), default=0), ("first-run progress" if once else "progress", event))

    def _watch_load(self, loaded: threading.Event, copy: str | None) -> None:
        """`copy` is the folder of the kept copy that is being read or written, if there is one."""
        from .stalls import wait_for_stall

        if wait_for_stall(self._process.pid, Path(copy) if copy else None, loaded):
            self.stalled = bool(copy)
            cause = "The local model's engine stalled while loading. Try again, or use a smaller model."
            self._last_answer = ("stalled", "") if copy else ("engine", cause)
            self._process.kill()

    def _deliver(self, number: int, answer: tuple[Any, ...]) -> None:
        with contextlib.suppress(KeyError, RuntimeError):  # Cancelled, or its loop has closed.
            self._listeners[number](answer)
