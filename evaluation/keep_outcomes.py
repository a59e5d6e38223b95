"""Copies a run of `eval run` without the benchmark's text or the answers: `python keep_outcomes.py RUN TARGET`.

`eval report` reads the copy, and `eval run --output` goes on with it.
"""

import json
import shutil
import sys
from pathlib import Path

run, target = map(Path, sys.argv[1:])
target.mkdir(parents=True, exist_ok=True)
shutil.copy(run / "run.json", target)
rows = map(json.loads, (run / "results.jsonl").read_text("utf-8").splitlines())
kept = (
    {key: value for key, value in row.items() if key not in ("answer", "explanation", "trajectory")} for row in rows
)
(target / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in kept), "utf-8")
