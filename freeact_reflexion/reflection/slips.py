"""Failures that teach nothing, such as a syntax error or an unknown name that the next action fixes."""

from ..common.signatures import kind, signature
from ..common.syntax import parse
from ..events import Step

_SYNTAX = ("SyntaxError", "IndentationError", "TabError")
_NAMES = ("NameError", "UnboundLocalError")


def is_first_slip(step: Step, previous: Step | None) -> bool:
    """Whether `step` failed by a slip, other than one that the action before it made and it did not fix."""
    return bool(_slip(step)) and not (previous and previous.attempt == step.attempt and _slip(previous) == _slip(step))


def is_refused_rule(step: Step) -> bool:
    """The error says what to do, and a critique would store the very text that was refused."""
    failure = step.result.failure
    return bool(failure and kind(failure.summary).endswith("HostError") and "remember(" in failure.source)


def is_failed_model_call(step: Step) -> bool:
    """A provider's fault or the user's no is not the model's mistake."""
    return bool(step.result.failure and kind(step.result.failure.summary).endswith("ModelCallError"))


def _slip(step: Step) -> str:
    failure = step.result.failure
    if failure is None:
        return ""
    # Data that is evaluated, or a file that is imported, can raise these too. A misplaced `return` has no frames.
    if kind(failure.summary) in _SYNTAX and (parse(step.code) is None or not failure.frames):
        return "syntax"
    is_own = not any(frame.file for frame in failure.frames)
    return signature(failure) if kind(failure.summary) in _NAMES and is_own else ""
