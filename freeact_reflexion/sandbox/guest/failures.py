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
from typing import Any

from . import evidence, files, witness

SECONDS = 1.5
MAX_FINDING = 500
MAX_FINDINGS = 2000
MAX_FRAMES = 6
MAX_MESSAGE = 1500
MAX_LINE = 200

_LIBRARIES = (sys.base_prefix + os.sep + "lib", os.path.dirname(__file__), "<frozen")

Frames = list[tuple[FrameType, int]]


def describe(error: BaseException, namespace: dict[str, Any]) -> dict[str, Any]:
    frames = own_frames(error, namespace)
    # A comprehension has a frame of its own, on its statement's line.
    lines = [_place(*place, namespace) for place in frames]
    lines = [line for n, line in enumerate(lines) if not (n and line == lines[n - 1] and ", in " not in line)]
    lines = [line for line in lines if "__import__('freeact_guest" not in line]
    if len(lines) > MAX_FRAMES:
        lines[2:-3] = [f"  ... {len(lines) - 5} more calls ..."]
    if isinstance(error, SyntaxError) and error.text:
        lines.append(f"  line {error.lineno}: {clip(error.text.strip(), MAX_LINE)}")
    summary = _summary(error)
    lines.append(summary)
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if cause is not None and (earlier := _summary(cause)) != summary:
        lines.append(f"(after {clip(earlier, MAX_LINE)})")
    if sys.version_info >= (3, 11) and isinstance(error, builtins.BaseExceptionGroup):
        lines += [f"  - {clip(_summary(inner), MAX_LINE)}" for inner in error.exceptions[:5]]
    return {
        "summary": summary,
        "line": frames[0][1] if frames else 0,
        "traceback": "\n".join(["Traceback:", *lines]),
        **(_post_mortem(error, *frames[-1]) if frames else {}),
    }


def about_files(task: str, read: bool) -> list[str]:
    opened = map(os.path.realpath, witness.opened_files(or_earlier=True) if read else ())
    return _bounded(evidence.about_files(list(dict.fromkeys([*files.named_in(task), *opened]))))


def _post_mortem(error: BaseException, frame: FrameType, number: int) -> dict[str, Any]:
    source, statement = source_line(frame, number), []
    with _time_limit():
        statement = evidence.failing_statement(frame, number)
        source = "; ".join(map(ast.unparse, statement)) or source
    return {"source": clip(source, MAX_MESSAGE), "findings": _bounded(evidence.findings(error, frame, statement))}


def _bounded(findings: Iterator[str]) -> list[str]:
    kept, size = [], 0
    with _time_limit():
        for finding in findings:
            size += min(len(finding), MAX_FINDING)
            if size > MAX_FINDINGS:
                break
            kept.append(clip(finding, MAX_FINDING))
    return kept


@contextlib.contextmanager
def _time_limit() -> Iterator[None]:
    """Give up on the block after a while, or at any error: the failure itself must get through."""

    def expire(number: int, frame: FrameType | None) -> None:
        raise KeyboardInterrupt

    handler = signal.signal(signal.SIGALRM, expire)
    timer = signal.setitimer(signal.ITIMER_REAL, SECONDS, 0.1)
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


def _place(frame: FrameType, number: int, namespace: dict[str, Any]) -> str:
    code = frame.f_code
    file = "" if frame.f_globals is namespace else f"{os.path.basename(code.co_filename)}, "
    function = "" if code.co_name.startswith("<") else f", in {code.co_name}"
    return clip(f"  {file}line {number}{function}: {source_line(frame, number)}", MAX_LINE)


def _summary(error: BaseException) -> str:
    name = type(error).__name__
    if name == "StdinNotImplementedError":
        return "EOFError: nobody can type input here; put the values in the code"
    message = "(its message could not be read)"
    with _time_limit():
        message = str(error.msg if isinstance(error, SyntaxError) else error)
    return clip(f"{name}: {message}" if message else name, MAX_MESSAGE)
