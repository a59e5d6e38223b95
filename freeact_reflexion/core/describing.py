"""Writes steps and findings out for a model to read."""

from collections.abc import Iterable, Sequence

from ..common.notes import Note
from ..common.text import fenced, shorten
from ..events import Step


def describe_step(step: Step, budget: int) -> str:
    """A step's code, output and findings, in about `budget` characters."""
    result = step.result
    parts = (
        fenced(shorten(step.code, budget // 2)),
        f"Output:\n{shorten(result.text or '(none)', budget // 3)}",
        shorten(findings_text(result.failure.findings if result.failure else ()), budget // 2),
    )
    return "\n".join(filter(None, parts))


def findings_text(findings: Iterable[str]) -> str:
    lines = "\n".join(f"- {finding}" for finding in findings)
    return f"Findings:\n{lines}" if lines else ""


def files_note(findings: Sequence[str]) -> str:
    return str(Note("the files", "\n".join(findings))) if findings else ""
