"""Jobs that put pickled variables into this kernel. `runtime/pickling.py` describes the pickles."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import sys
from collections.abc import Iterator
from typing import IO, Any

from ..runtime import namespace
from ..runtime.namespace import note_start

__all__ = ["load", "note_start"]

MAX_REASON = 200
SLOWEST_BYTES_PER_SECOND = 2 * 2**20


class MissingPartError(Exception):
    """The variable holds an object of another, which was lost."""


class VariableUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], objects: dict[str, list[Any]]) -> None:
        super().__init__(file)
        self._objects = objects

    def persistent_load(self, place: Any) -> Any:
        if isinstance(place, str):
            if place not in (fixtures := namespace.fixtures()):
                raise MissingPartError(f"it needs {place}")
            return fixtures[place]
        name, number = place
        if name not in self._objects:
            raise MissingPartError(f"it needs {name}")
        return self._objects[name][number]


def load(path: str, pickles: list[dict[str, Any]], versions: dict[str, str], seconds: float) -> dict[str, Any]:
    """Return why each of the `lost` variables is, and this kernel's `versions` of what they were made with.

    It prints a mark before each variable. If one stalls, an alarm kills the kernel, and the host knows which it was.
    """
    objects: dict[str, list[Any]] = {}
    lost, present = {}, namespace.own_variables()
    with open(path, "rb") as file, _deadly_alarm(), _no_writing():
        for number, entry in enumerate(pickles):
            name = entry["name"]
            if entry["has_code"] and versions.get("Python") != namespace.python_version():
                lost[name] = f"its code was compiled for Python {versions.get('Python')}"
                continue
            os.write(1, b"\x1e%d\x1e" % number)
            signal.setitimer(signal.ITIMER_REAL, seconds + entry["size"] / SLOWEST_BYTES_PER_SECOND)
            try:
                file.seek(entry["offset"])
                unpickler = VariableUnpickler(file, objects)
                value = unpickler.load()
                objects[name] = unpickler.load()
            except MissingPartError as error:
                lost[name] = str(error)
            except BaseException as error:
                lost[name] = f"{type(error).__name__}: {error}"[:MAX_REASON]
            else:
                if present.get(name, value) is not value:
                    lost[name] = "the kernel already has a variable of that name"
                elif name.isidentifier():
                    namespace.current()[name] = value
    return {"lost": lost, "versions": namespace.versions(set(versions))}


@contextlib.contextmanager
def _deadly_alarm() -> Iterator[None]:
    """A handler would not run while native code hangs."""
    handler = signal.signal(signal.SIGALRM, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, handler)


@contextlib.contextmanager
def _no_writing() -> Iterator[None]:
    """Loading runs imports and `__setstate__` again. One that opens a file with "w" would empty it."""
    scratch = os.path.dirname(namespace.start.environ["HOME"])
    caches = (scratch + os.sep, namespace.start.environ["VIRTUAL_ENV"] + os.sep, "/dev/", "/proc/")
    is_on = True

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if not is_on or event not in ("open", "os.remove", "os.rename", "os.truncate"):
            return
        if isinstance(arguments[0], int) or (event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            return
        path = os.fsdecode(arguments[0])
        if not os.path.abspath(path).startswith(caches):
            raise PermissionError(f"loading it would change {path}")

    sys.addaudithook(refuse)
    try:
        yield
    finally:
        is_on = False
