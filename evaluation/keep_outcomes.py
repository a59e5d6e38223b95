"""Copies a run without the benchmark's text or the answers: `python keep_outcomes.py RUN TARGET`.

`eval report` reads the copy, and the run's command goes on with it, given `--output TARGET`.
"""

import json
import shutil
import sys
from pathlib import Path


def without_text(fields: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if key not in ("answer", "explanation", "trajectory")}


run, target = map(Path, sys.argv[1:])
for settings in (*run.glob("run.json"), *run.glob("*/run.json")):
    folder = target / settings.parent.relative_to(run)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(settings, folder)
    lines = settings.with_name("results.jsonl").read_text("utf-8").splitlines()
    kept = (json.dumps(json.loads(line, object_hook=without_text)) + "\n" for line in lines)
    (folder / "results.jsonl").write_text("".join(kept), "utf-8")
