"""Describes an exception by the lines that the model wrote, leaving out library frames."""

from __future__ import annotations

import ast
import builtins
import contextlib
import linecache
import os
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from . import post_mortem
from .findings import Advice, Finding

SECONDS = 1.5
FINDINGS_SECONDS = 4
MAX_FINDING = 590
MAX_FINDINGS = 2000
MAX_MESSAGE = 1500
MAX_LINE = 200

_LIBRARIES = (sys.base_prefix + os.sep + "lib", os.path.dirname(os.path.dirname(__file__)), "<frozen")

Frames = list[tuple[FrameType, int]]


class Place(NamedTuple):
    """`file` is empty for an action's own code, and `function` at the top level."""

    file: str
    line: int
    function: str
    source: str


def describe(error: BaseException, namespace: dict[str, Any]) -> dict[str, Any]:
    """The failure as data, of which the host writes the traceback."""
    frames = own_frames(error, namespace)
    summary = _summary(error)
    failure: dict[str, Any] = {"summary": summary, "line": frames[0][1] if frames else 0}
    places = [_place(*place, namespace) for place in frames]
    # A comprehension has a frame of its own, on its statement's line.
    places = [place for n, place in enumerate(places) if not (n and place == places[n - 1] and not place.function)]
    failure["frames"] = [place for place in places if "__import__('freeact_guest" not in place.source]
    if isinstance(error, SyntaxError) and error.text:
        failure["syntax"] = [error.lineno, clip(error.text.strip(), MAX_LINE)]
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if cause is not None and (earlier := _summary(cause)) != summary:
        failure["cause"] = clip(earlier, MAX_LINE)
    if sys.version_info >= (3, 11) and isinstance(error, builtins.BaseExceptionGroup):
        failure["grouped"] = [clip(_summary(inner), MAX_LINE) for inner in error.exceptions[:5]]
    return {**failure, **(_post_mortem(error, summary, *frames[-1]) if frames else {})}


def _post_mortem(error: BaseException, summary: str, frame: FrameType, number: int) -> dict[str, Any]:
    source, statement = source_line(frame, number), []
    with _time_limit():
        statement = post_mortem.failing_statement(frame, number)
        source = "; ".join(map(ast.unparse, statement)) or source
    findings = bounded(post_mortem.findings(error, summary, frame, statement))
    return {"source": clip(source, MAX_MESSAGE), "findings": findings}


def bounded(findings: Iterator[Finding]) -> list[tuple[str, bool, str]]:
    """As many as fit the limits of size and time: each one's text, whether it advises, and the code advised."""
    kept, size = [], 0
    with _time_limit(FINDINGS_SECONDS):
        for finding in findings:
            text, code = (finding.text, finding.code) if isinstance(finding, Advice) else (finding, "")
            if code and len(text) > MAX_FINDING:  # Code with a piece cut out is worse than none.
                text, code = text[: text.rindex(code)].rpartition(". ")[0] + ".", ""
            if size + min(len(text), MAX_FINDING) <= MAX_FINDINGS:
                size += min(len(text), MAX_FINDING)
                kept.append((clip(text, MAX_FINDING), isinstance(finding, Advice), clip(code, MAX_FINDING)))
    return kept


@contextlib.contextmanager
def _time_limit(seconds: float = SECONDS) -> Iterator[None]:
    """Give up on the block after a while, or at any error: the failure itself must get through."""

    def expire(number: int, frame: FrameType | None) -> None:
        raise KeyboardInterrupt

    handler = signal.signal(signal.SIGALRM, expire)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds, 0.1)
    try:
        with contextlib.suppress(BaseException):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


def own_frames(error: BaseException, namespace: dict[str, Any]) -> Frames:
    """Frames of actions, skills and the user's own modules, outermost first."""
    return [
        (frame, number)
        for frame, number in traceback.walk_tb(error.__traceback__)
        if (frame.f_globals is namespace or not _in_library(frame.f_code.co_filename))
        and not frame.f_code.co_filename.startswith("<timed")
    ]


def source_line(frame: FrameType, number: int) -> str:
    line = linecache.getline(frame.f_code.co_filename, number or 0).strip()
    if magic := re.fullmatch(r"(.*?)get_ipython\(\)\.run_line_magic(\(.*\))", line):
        with contextlib.suppress(ValueError, SyntaxError):
            return f"{magic[1]}%{' '.join(ast.literal_eval(magic[2]))}"
    return line


def clip(text: str, limit: int) -> str:
    """Shorten text, and replace lone surrogates, which would break the reply."""
    if len(text) > limit:
        text = f"{text[: limit * 2 // 3]} ... {text[-(limit // 3) :]}"
    return text.encode(errors="freeact_mark").decode()


def _in_library(path: str) -> bool:
    # Compiled extensions name their sources by relative paths.
    return path.startswith(_LIBRARIES) or "-packages" in path or not os.path.isabs(path)


def _place(frame: FrameType, number: int, namespace: dict[str, Any]) -> Place:
    code = frame.f_code
    file = "" if frame.f_globals is namespace else os.path.basename(code.co_filename)
    function = "" if code.co_name.startswith("<") else code.co_name
    return Place(clip(file, MAX_LINE), number or 0, function, clip(source_line(frame, number), MAX_MESSAGE))


def _summary(error: BaseException) -> str:
    name = type(error).__name__
    if name == "StdinNotImplementedError":
        return "EOFError: nobody can type input here; put the values in the code"
    message = "(its message could not be read)"
    with _time_limit():
        message = str(error.msg if isinstance(error, SyntaxError) else error)
    return clip(f"{name}: {message}" if message else name, MAX_MESSAGE)
