"""The figures of both parts, from a run's folder."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from ...storage.jsonlines import Json
from ..summary import interval, read_settings, results_of
from .grading import Outcome
from .runner import JOBS_FOLDER, QUESTIONS_FOLDER


def holds_a_run(folder: Path) -> bool:
    return any((folder / part / "run.json").exists() for part in (QUESTIONS_FOLDER, JOBS_FOLDER))


def summarise_learning(folder: Path) -> Json:
    """A part that was not run is None."""
    parts = {QUESTIONS_FOLDER: _questions, JOBS_FOLDER: _jobs}
    return {
        name: read(folder / name) if (folder / name / "run.json").exists() else None for name, read in parts.items()
    }


def _questions(folder: Path) -> Json:
    heading, results = _read(folder)
    return {**heading, **_figures(results, sum(result["status"] == "solved" for result in results))}


def _jobs(folder: Path) -> Json:
    heading, results = _read(folder)
    later = {
        arm: [instance for result in results if result["arm"] == arm for instance in result["later"]]
        for arm in heading["settings"]["arms"]
    }
    corrected = [result for result in results if result["arm"] == "corrected"]
    first = [result["first"] for result in corrected]
    return {
        **heading,
        "teaching": {
            **_figures(first, sum(each["right"] for each in first)),
            "rules_kept": sum(each["rule_kept"] for each in first),
            "skills_saved": sum(each["skill"] is not None for each in first),
        },
        "arms": {arm: _arm(instances) for arm, instances in later.items()},
        "skills_run": _arm([call for result in corrected for call in result["skills_run"]]),
    }


def _read(folder: Path) -> tuple[Json, list[Json]]:
    """A task that met a fault counts in no figure."""
    settings, results = read_settings(folder), results_of(folder)
    done = [result for result in results if result["status"] != "error"]
    heading = {
        "settings": {**settings, "tasks": len(settings["tasks"])},
        "faults": dict(Counter(result["fault"] for result in results if result["status"] == "error")),
        "not_run": len(settings["tasks"]) * len(settings["arms"]) - len(results),
    }
    return heading, done


def _arm(instances: Sequence[Json]) -> Json:
    usual, drifted = ([each for each in instances if each["drift"] == drift] for drift in (False, True))
    silent = [each for each in instances if each["outcome"] == "silent"]
    return {
        **_figures(usual, _outcomes(usual)["right"]),
        "without_drift": _outcomes(usual),
        "with_drift": _outcomes(drifted),
        "silent_from_verified_skill": sum(each["verified_skill"] for each in silent),
    }


def _outcomes(instances: Sequence[Json]) -> dict[str, int]:
    counts = Counter(each["outcome"] for each in instances)
    return {outcome.replace(" ", "_"): counts[outcome] for outcome in get_args(Outcome)}


def _figures(tasks: Sequence[Json], solved: int) -> Json:
    """The tokens, cost and time of the tasks that were not solved count too."""
    usages = [task["usage"] for task in tasks if "usage" in task]
    costs = [usage["cost"] for usage in usages]
    return {
        "scored": len(tasks),
        "solved": solved,
        "interval": interval(solved, len(tasks)),
        "tokens": sum(usage["input_tokens"] + usage["output_tokens"] for usage in usages),
        "cost": None if None in costs else sum(costs),
        "seconds": sum(task.get("seconds", 0) for task in tasks),
    }
