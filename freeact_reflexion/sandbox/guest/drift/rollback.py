"""Takes back what a skill did to files before it came to an input that has drifted."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import Any

from .watcher import path_in, stamp_of

MAX_KEPT_BYTES = 500 * 2**20
_DATABASE_FILES = ("", "-wal", "-shm", "-journal")


class Rollback:
    """`lost` names what cannot be taken back."""

    def __init__(self) -> None:
        self.lost: list[str] = []
        self._steps: list[tuple[str, Callable[[], object]]] = []
        self._kept: set[str] = set()
        self._room = MAX_KEPT_BYTES
        self._folder = ""

    def before(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Prepare to undo what this audit event announces."""
        path = path_in(event, arguments)
        if event in ("subprocess.Popen", "os.system", "socket.connect"):
            self.lost.append("what it sent over the network" if "socket" in event else "what a program of its did")
        elif not path or "__pycache__" in path or path.startswith("/dev/"):
            return
        elif event == "os.rename":
            target = os.path.abspath(os.fsdecode(arguments[1]))
            self._keep(target)
            self._steps.append((path, functools.partial(_move_back, target, path)))
            self._kept -= {path, target}
        elif event in ("os.link", "os.symlink"):
            self._keep(os.path.abspath(os.fsdecode(arguments[1])))
        elif event in ("os.remove", "os.rmdir") and arguments[1] not in (None, -1):
            return  # A step of `shutil.rmtree`, which has announced the whole tree.
        elif event == "sqlite3.connect":
            for ending in _DATABASE_FILES:
                self._keep(os.path.realpath(path) + ending)
        elif event == "shutil.rmtree":
            for folder, _, names in os.walk(path):
                for entry in (folder, *(os.path.join(folder, name) for name in names)):
                    self._keep(entry)
        else:
            self._keep(os.path.realpath(path) if event in ("open", "os.truncate") else path)

    def undo(self) -> None:
        gc.collect()  # A file that the skill left open has yet to write its buffer.
        for path, step in reversed(self._steps):
            try:
                step()
            except OSError:
                self.lost.append(f"its change to {os.path.relpath(path)}")

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _keep(self, path: str) -> None:
        if path in self._kept:
            return
        self._kept.add(path)
        if not os.path.lexists(path):
            self._steps.append((path, functools.partial(_remove, path)))
        elif os.path.isdir(path) and not os.path.islink(path):
            self._steps.append((path, functools.partial(os.makedirs, path, exist_ok=True)))
        elif os.path.isfile(path):
            try:
                self._steps.append((path, functools.partial(_put_back, self._copy(path), path, stamp_of(path))))
            except OSError:
                self.lost.append(f"its change to {os.path.relpath(path)}")

    def _copy(self, path: str) -> str:
        if (size := os.path.getsize(path)) > self._room:
            raise OSError("it is too large")
        self._room -= size
        self._folder = self._folder or tempfile.mkdtemp()
        return str(shutil.copy2(path, os.path.join(self._folder, str(len(self._steps))), follow_symlinks=False))


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.rmdir(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)


def _move_back(target: str, path: str) -> None:
    if os.path.lexists(target) and not os.path.lexists(path):
        os.rename(target, path)


def _put_back(copy: str, path: str, stamp: tuple[int, ...]) -> None:
    """As a new file, which a handle that is still open cannot reach."""
    if not os.path.exists(path) or stamp_of(path) != stamp:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        draft = f"{path}.{os.getpid()}.draft"
        shutil.copy2(copy, draft, follow_symlinks=False)
        os.replace(draft, path)
