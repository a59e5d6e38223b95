"""The figures of a run. Intervals are 95%: Wilson's for a share, and Agresti and Min's for a paired difference."""

import itertools
import json
from collections import Counter
from pathlib import Path

from ..errors import InputError, refuse_newer
from ..storage.jsonlines import Json
from ..storage.runs import read_results
from ..storage.workspace import StrPath

FORMAT = 1
Z = 1.959964


def read_settings(folder: Path) -> Json:
    try:
        settings: Json = json.loads((folder / "run.json").read_bytes())
        version = int(settings["format"])
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(f"{folder} is not a run's folder: it has no readable run.json.") from None
    refuse_newer(folder, version, FORMAT)
    return settings


def results_of(folder: Path) -> list[Json]:
    path = folder / "results.jsonl"
    return list(read_results(path).values()) if path.exists() else []


def summarise(folder: StrPath) -> Json:
    """Compute the figures of the run in `folder`.

    A task that met a fault counts in no accuracy. Two arms are compared on the tasks that both finished.
    """
    settings, results = read_settings(Path(folder)), results_of(Path(folder))
    by_arm = {arm: [result for result in results if result["arm"] == arm] for arm in settings["arms"]}
    right = {
        arm: {result["id"]: result["status"] == "solved" for result in rows if result["status"] != "error"}
        for arm, rows in by_arm.items()
    }
    return {
        "settings": {**settings, "tasks": len(settings["tasks"])},
        "arms": {
            arm: _figures(rows, 1 if arm == "single" else settings["attempts"], len(settings["tasks"]))
            for arm, rows in by_arm.items()
        },
        "differences": [
            {"arm": later, "against": earlier, **paired(right[later], right[earlier])}
            for earlier, later in itertools.combinations(right, 2)
            if right[later].keys() & right[earlier].keys()
        ],
    }


def interval(hits: int, count: int) -> tuple[float, float]:
    middle = (hits + Z * Z / 2) / (count + Z * Z)
    half = Z * (hits * (count - hits) / count + Z * Z / 4) ** 0.5 / (count + Z * Z) if count else 0.5
    return max(0.0, middle - half), min(1.0, middle + half)


def paired(ours: dict[str, bool], theirs: dict[str, bool]) -> Json:
    pairs = Counter((ours[id], theirs[id]) for id in ours.keys() & theirs.keys())
    won, lost, count = pairs[True, False], pairs[False, True], pairs.total()
    middle = (won - lost) / (count + 2)
    half = Z * (won + lost + 1 - (won - lost) * middle) ** 0.5 / (count + 2)
    bounds = max(-1.0, middle - half), min(1.0, middle + half)
    return {"tasks": count, "won": won, "lost": lost, "difference": (won - lost) / count, "interval": bounds}


def _figures(rows: list[Json], attempts: int, tasks: int) -> Json:
    scored = [row for row in rows if row["status"] != "error"]
    solved, count = sum(row["status"] == "solved" for row in scored), len(scored)
    tokens = sum(row["usage"]["input_tokens"] + row["usage"]["output_tokens"] for row in scored)
    costs = [row["usage"]["cost"] for row in scored]
    self_passed = [row for row in scored if row["self_passed"]]
    return {
        "scored": count,
        "solved": solved,
        "accuracy": solved / count if count else None,
        "interval": interval(solved, count),
        "by_attempt": [
            sum(row["by_attempt"][: number + 1][-1] for row in scored) / count
            for number in range(attempts if count else 0)
        ],
        "tokens": tokens,
        "tokens_per_solved": tokens / solved if solved else None,
        "cost_per_solved": sum(costs) / solved if solved and None not in costs else None,
        "self_passed": len(self_passed),
        "self_passed_but_wrong": sum(row["status"] == "wrong" for row in self_passed),
        "faults": dict(Counter(row["fault"] for row in rows if row["status"] == "error")),
        "not_run": tasks - len(rows),
    }
