"""Sees which files and tables a skill takes in, and profiles each just before the skill does.

A file belongs to the outermost watched skill on the stack when it is opened. Some libraries open files where Python
cannot see it, so a call's arguments count too, as `possible` inputs.
"""

from __future__ import annotations

import fnmatch
import os
import sys
import threading
import urllib.parse
from collections.abc import Callable, Collection
from types import FrameType
from typing import Any

from ..diagnostics.recorder import is_data
from ..runtime import skill_finder
from .arguments import is_table, texts_in

MAX_INPUTS = 2_000
MAX_CACHED = 2_000
MAX_ARGUMENT_TEXTS = 1_000

_EFFECTS = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.truncate", "os.link", "os.symlink", "shutil.rmtree"}
_EFFECTS |= {"subprocess.Popen", "os.system", "socket.connect"}
_EVENTS = {"open", "os.fork", "sqlite3.connect", *_EFFECTS}

Json = dict[str, Any]

current: Watcher | None = None
_profiles: dict[str, tuple[tuple[int, ...], Json]] = {}
_looking = threading.local()


class Watcher:
    """`inputs` lists what each skill took in, as `comparing` describes it. `texts` are the texts in its arguments."""

    def __init__(self, skills: Collection[str]) -> None:
        self.skills = frozenset(skills)
        self.inputs: dict[str, list[Json]] = {}
        self.texts: dict[str, set[str]] = {}
        self.called: dict[str, set[str]] = {}
        self.overflowed: set[str] = set()
        self.forked: set[str] = set()
        self.pid = os.getpid()
        self._calls: dict[str, tuple[str, dict[str, list[str]]]] = {}
        self._seen: dict[tuple[Any, ...], tuple[Json, Any]] = {}
        self._written: set[str] = set()

    def on_call(self, skill: str, function: str) -> None:
        """For subclasses: a function of the skill is about to start."""

    def on_input(self, skill: str, entry: Json) -> None:
        """For subclasses: the skill is about to read this."""

    def on_effect(self, skill: str, event: str, arguments: tuple[Any, ...]) -> None:
        """For subclasses: the skill is about to do what this audit event says."""

    def enter(self, skill: str, function: str, arguments: dict[str, Any]) -> None:
        texts = {name: list(texts_in(value)) for name, value in arguments.items()}
        self._calls[skill] = function, texts
        self._written.clear()
        self.called.setdefault(skill, set()).add(function)
        if len(known := self.texts.setdefault(skill, set())) < MAX_ARGUMENT_TEXTS:
            known.update(text for given in texts.values() for text in given if len(text) <= 200)
        for name, value in arguments.items():
            if is_table(value):
                key = (skill, name, id(value), len(value))
                self._add(skill, key, f"the table given as {name}", name, value, {"direct": True, "possible": True})
            for text in texts[name]:
                self.read(skill, text, possible=True, is_database=type(value).__module__ == "sqlite3")
        self.on_call(skill, function)

    def read(self, skill: str, given: str, possible: bool = False, is_database: bool = False) -> None:
        if not os.path.isfile(given):
            return
        path = os.path.abspath(given)
        if path in self._written or not is_data(path) or skill_finder.holds(path):
            return
        parameter, direct = self._parameter(skill, path)
        inside = path.startswith(os.getcwd() + os.sep)
        facts = {"direct": direct, "possible": possible, "path": path, "stamp": stamp_of(path)}
        key = (skill, parameter, path, facts["stamp"])
        is_database = is_database or path.lower().endswith((".db", ".sqlite", ".sqlite3"))
        self._add(skill, key, os.path.relpath(path) if inside else path, parameter, is_database, facts)

    def audit(self, skill: str, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.fork":
            self.forked.add(skill)
            return
        path = path_in(event, arguments)
        if event == "sqlite3.connect":
            self._written.update(() if os.path.exists(path) else [path])
            self.read(skill, path, is_database=True)
        elif event == "open" and not arguments[2] & (os.O_WRONLY | os.O_TRUNC):
            self.read(skill, path)
            if not arguments[2] & os.O_RDWR:
                return
        self.on_effect(skill, event, arguments)
        if event == "open" and (arguments[2] & os.O_TRUNC or not os.path.exists(path)):
            self._written.add(path)  # What the skill has made itself is no input.
        elif event == "os.rename" and path in self._written:
            self._written.add(os.path.abspath(os.fsdecode(arguments[1])))

    def _add(self, skill: str, key: tuple[Any, ...], name: str, parameter: str, source: Any, facts: Json) -> None:
        """`source` is the table itself or, for a file, whether it is known to be a database."""
        if key in self._seen:
            entry = self._seen[key][0]
            if facts["possible"] or not entry["possible"]:
                return
            entry["possible"] = False
        elif len(self._seen) >= MAX_INPUTS:
            self.overflowed.add(skill)
            return
        else:
            from ..profiling import profiles

            profile = _cached(facts, source) if "path" in facts else profiles.profile_value(source)
            entry = {"name": name, "parameter": parameter, "profile": profile, **facts}
            entry["function"] = self._calls.get(skill, ("",))[0]
            self._seen[key] = entry, source  # While a table is held, no other gets its id.
            self.inputs.setdefault(skill, []).append(entry)
        self.on_input(skill, entry)

    def _parameter(self, skill: str, path: str) -> tuple[str, bool]:
        """The parameter that leads to this file, and whether it names the file itself."""
        texts = self._calls.get(skill, ("", {}))[1]
        places = [(name, os.path.abspath(text)) for name, given in texts.items() for text in given if text]
        if direct := [name for name, place in places if place == path]:
            return direct[0], True
        around = [(len(p), name) for name, p in places if path.startswith(p + os.sep) or fnmatch.fnmatch(path, p)]
        return max(around, default=(0, ""))[1], False


def watch(watcher: Watcher | None) -> None:
    global current
    current = watcher
    if watcher is not None:
        if skill_finder.on_call is not _on_call:
            sys.addaudithook(_on_audit)
        skill_finder.watched, skill_finder.on_call = watcher.skills, _on_call


def stamp_of(path: str) -> tuple[int, ...]:
    """It changes when the file does, or a database's write-ahead log."""
    found = [os.stat(name) for name in (path, f"{path}-wal") if os.path.exists(name)]
    return tuple(n for s in found if s.st_size for n in (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns))


def path_in(event: str, arguments: tuple[Any, ...]) -> str:
    """The file that an audit event is about, if it has one."""
    if not isinstance(arguments[0], (str, bytes, os.PathLike)):
        return ""
    path = os.fsdecode(arguments[0])
    if event == "sqlite3.connect" and path.startswith("file:"):
        path = urllib.parse.unquote(urllib.parse.urlsplit(path).path)
    return os.path.abspath(path)


def _cached(facts: Json, is_database: bool) -> Json:
    from ..profiling import profiles

    path, stamp = facts["path"], facts["stamp"]
    if path not in _profiles or _profiles[path][0] != stamp:
        if len(_profiles) >= MAX_CACHED:
            del _profiles[next(iter(_profiles))]
        _profiles[path] = stamp, profiles.profile_file(path, is_database)
    return _profiles[path][1]


def _on_call(arguments: dict[str, Any]) -> None:
    frame, watcher = sys._getframe(2), current
    skill = frame.f_globals["__name__"]
    if not (watcher and skill in watcher.skills and watcher.pid == os.getpid() and _is_main_thread()):
        return
    if not _outermost(frame.f_back, watcher.skills):
        _unobserved(lambda: watcher.enter(skill, frame.f_code.co_name, arguments))


def _on_audit(event: str, arguments: tuple[Any, ...]) -> None:
    watcher = current
    if watcher is None or event not in _EVENTS or getattr(_looking, "now", False) or watcher.pid != os.getpid():
        return
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        _profiles.pop(path_in(event, arguments), None)  # The clock may be too coarse to show the change.
    # A pool's thread works for whatever the main thread is waiting in.
    main = None if _is_main_thread() else sys._current_frames().get(threading.main_thread().ident or 0)
    if skill := _outermost(main, watcher.skills) or _outermost(sys._getframe(), watcher.skills):
        _unobserved(lambda: watcher.audit(skill, event, arguments))


def _unobserved(look: Callable[[], None]) -> None:
    _looking.now = True
    try:
        look()
    finally:
        _looking.now = False


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _outermost(frame: FrameType | None, skills: Collection[str]) -> str:
    found = ""
    while frame is not None:
        module = str(frame.f_globals.get("__name__")).partition(".")[0]
        found, frame = module if module in skills else found, frame.f_back
    return found
