"""The guest's jobs for the drift guard. Each calls the function of its name in `guest/services/drift_checks.py`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..common.masking import Masker
from ..common.text import one_line
from .jobs import job_value
from .protocol import Sandbox

MAX_SENTENCES = 12
MAX_SENTENCE = 400

# The profiles of what one call of a skill took in. The host stores them, and only the guest looks inside.
Inputs = list[dict[str, Any]]


@dataclass(frozen=True)
class DriftReport:
    """Sentences on what has changed in a skill's inputs, and on what could not be checked.

    If anything has changed, `inputs` is what its profile would need in order to take this call as usual.
    """

    skill: str
    drift: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    inputs: Inputs = field(default_factory=list)


async def watch(sandbox: Sandbox, skills: Collection[str]) -> None:
    """From now on, profile what these skills take in."""
    await job_value(sandbox, "drift_checks.watch", skills=sorted(skills))


async def stop_watching(sandbox: Sandbox) -> list[str]:
    """Return the watched skills that were called."""
    return list(map(str, await job_value(sandbox, "drift_checks.stop_watching")))


async def check_watched(sandbox: Sandbox, skill: str, cases: Sequence[Inputs], has_failed: bool) -> DriftReport:
    """If the action `has_failed`, it is no news that the skill has read nothing."""
    found = await job_value(sandbox, "drift_checks.check_watched", skill=skill, cases=cases, has_failed=has_failed)
    return _report(found, sandbox.mask)


async def check_file(
    sandbox: Sandbox, skill: str, cases: Sequence[Inputs], function: str, parameter: str, path: str
) -> DriftReport:
    """Compare a file as if the skill's function had been given it."""
    place = {"function": function, "parameter": parameter, "path": path}
    return _report(await job_value(sandbox, "drift_checks.check_file", skill=skill, cases=cases, **place), sandbox.mask)


async def watched_inputs(sandbox: Sandbox, skill: str, files: Collection[str]) -> Inputs:
    return list(
        _masked(await job_value(sandbox, "drift_checks.watched_inputs", skill=skill, files=list(files)), sandbox.mask)
    )


async def guard(sandbox: Sandbox, cases: Mapping[str, Sequence[Inputs]], stops: bool) -> None:
    """From now on, check what these skills take in before they read it. If it `stops`, drift ends the call."""
    await job_value(sandbox, "drift_checks.guard", cases=cases, stops=stops)


async def finish_guard(sandbox: Sandbox, has_failed: bool) -> tuple[list[DriftReport], list[str]]:
    """Take back what a stopped call did to files. Return the reports, and what could not be taken back."""
    found = await job_value(sandbox, "drift_checks.finish_guard", has_failed=has_failed) or {"reports": [], "lost": []}
    return [_report(row, sandbox.mask) for row in found["reports"]], list(_sentences(found["lost"], sandbox.mask))


def _report(row: dict[str, Any], mask: Masker) -> DriftReport:
    drift, unchecked = _sentences(row["drift"], mask), _sentences(row["unchecked"], mask)
    return DriftReport(str(row["skill"]), drift, unchecked, list(_masked(row["inputs"], mask)))


def _sentences(texts: list[Any], mask: Masker) -> tuple[str, ...]:
    sentences = list(dict.fromkeys(one_line(mask(str(text)), MAX_SENTENCE) for text in texts))
    more = len(sentences) - MAX_SENTENCES
    return (*sentences[:MAX_SENTENCES], *([f"There are {more:,} more like these."] if more > 0 else []))


def _masked(value: Any, mask: Masker) -> Any:
    """Labels with a secret among them are left out, since masked they would never match again."""
    if isinstance(value, dict):
        labels = value.get("labels")
        hidden = "labels" if isinstance(labels, dict) and any(mask(label) != label for label in labels) else None
        return {mask(key): _masked(item, mask) for key, item in value.items() if key != hidden}
    if isinstance(value, list):
        return [_masked(item, mask) for item in value]
    return mask(value) if isinstance(value, str) else value
