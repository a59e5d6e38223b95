"""Writes steps and findings out for a model to read."""

from collections.abc import Iterable, Sequence

from ..common.notes import spread_over_notes
from ..common.text import counted, fenced, paragraphs, shorten
from ..events import Step

LEAST_FOR_A_STEP = 250


def describe_step(step: Step, budget: int) -> str:
    """A step's code, output and findings, in about `budget` characters."""
    result = step.result
    parts = (
        fenced(shorten(step.code, budget // 2)),
        f"Output:\n{shorten(result.text or '(none)', budget // 3)}",
        shorten(findings_text(result.failure.findings if result.failure else ()), budget // 2),
    )
    return "\n".join(filter(None, parts))


def describe_steps(steps: Sequence[Step], budget: int) -> str:
    """All steps in about `budget` characters. Short ones stay whole, and long ones share what is left."""
    most = max(2, budget // LEAST_FOR_A_STEP)
    left_out = max(0, len(steps) - most)
    kept = [*steps[: most // 2], *steps[most // 2 + left_out :]]
    texts = [describe_step(step, 3 * budget) for step in kept]
    room = budget
    for done, number in enumerate(sorted(range(len(kept)), key=lambda number: len(texts[number]))):
        if len(texts[number]) > (share := room // (len(kept) - done)):
            texts[number] = describe_step(kept[number], share * 3 // 4 if kept[number].result.failure else share)
        room -= len(texts[number])
    if left_out:
        texts.insert(most // 2, f"[... {counted(left_out, 'action')} left out ...]")
    return paragraphs(*texts)


def findings_text(findings: Iterable[str]) -> str:
    lines = "\n".join(f"- {finding}" for finding in findings)
    return f"Findings:\n{lines}" if lines else ""


def files_note(findings: Sequence[str]) -> str:
    return paragraphs(*map(str, spread_over_notes("the files", "\n".join(findings))))
