"""The drift guard's jobs. The comparison is imported only once a watched skill has been called."""

from __future__ import annotations

from ..drift import watcher
from ..drift.watcher import Json, Watcher

_last = Watcher(())


def watch(skills: list[str]) -> None:
    watcher.watch(Watcher(skills))


def stop_watching() -> list[str]:
    """Return the watched skills that were called."""
    global _last
    _last = watcher.current or Watcher(())
    watcher.watch(None)
    return sorted({*_last.called, *_last.inputs})


def check_watched(skill: str, cases: list[list[Json]], has_failed: bool) -> Json:
    from ..drift.checking import Check

    check = Check(skill, cases, _last)
    for entry in _last.inputs.get(skill, []):
        check.add(entry)
    return check.report(has_failed)


def check_file(skill: str, cases: list[list[Json]], function: str, parameter: str, path: str) -> Json:
    """What a call with this file would find, without the call."""
    from ..drift.checking import Check

    as_if = Watcher([skill])
    as_if.enter(skill, function, {parameter: path})
    check = Check(skill, cases, as_if)
    for entry in as_if.inputs.get(skill, []):
        check.add(entry)
    return check.report(has_failed=True)


def watched_inputs(skill: str, files: list[str]) -> list[Json]:
    """What a stored case took in. `files` are those that its whole call read."""
    from ..drift.checking import Check, kept_inputs

    entries = _last.inputs.get(skill, [])
    # A file that was named, never opened for reading, and then changed, is an output.
    seen = [e for e in entries if "path" in e and not (e["possible"] and watcher.stamp_of(e["path"]) != e["stamp"])]
    # A table among the arguments is an input if the caller has read a file for it.
    if not {entry["name"] for entry in seen}.issuperset(files):
        seen += [entry for entry in entries if "path" not in entry]
    return kept_inputs(seen, Check(skill, [], _last).use)


def guard(cases: dict[str, list[list[Json]]], stops: bool) -> None:
    from ..drift.guard import Guard

    watcher.watch(Guard(cases, stops))


def finish_guard(has_failed: bool) -> Json | None:
    """There is nothing to report if the kernel has been replaced since."""
    from ..drift.guard import Guard

    stop_watching()
    return _last.finish(has_failed) if isinstance(_last, Guard) else None
