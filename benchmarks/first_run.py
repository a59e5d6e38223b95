"""`make example` on a bare machine, for several commits side by side: `first_run.py RESULTS COMMIT…`.

Each run has a fresh clone, empty caches, no key and no Docker. Its lines are kept in the folder RESULTS with their
times, and a commit that has its file there is not run again.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from freeact_reflexion.storage.settings import MODEL_KEYS

ROOT = Path(__file__).parents[1]
# `run` ends a turn with this line, and then prints the answer.
LAST_LINE = "tokens in"


def bare_machine(folder: Path) -> dict[str, str]:
    """XDG_CACHE_HOME also moves the caches of pip and uv, so they are cold unless UV_CACHE_DIR is set."""
    dropped = {*MODEL_KEYS, "HF_HUB_CACHE", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE", "FREEACT_RECALL_MODEL"}
    homes = {name: str(folder / name) for name in ("HF_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")}
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    return {**kept, **homes, "DOCKER_HOST": f"unix://{folder}/no-docker.sock"}


def timed_lines(commit: str) -> list[tuple[float, str]]:
    """With an empty line for the start, and one for the end."""
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder, "clone")
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, clone], check=True)
        subprocess.run(["git", "-C", clone, "checkout", "--quiet", "--detach", commit], check=True)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        start = time.monotonic()
        with subprocess.Popen(["make", "example"], cwd=clone, env=bare_machine(Path(folder)), **pipes) as make:
            lines = [(time.monotonic() - start, line.decode().rstrip()) for line in make.stdout]
        if make.returncode:
            sys.exit(f"`make example` failed at {commit}:\n" + "\n".join(text for _, text in lines[-10:]))
        return [(0.0, ""), *lines, (time.monotonic() - start, "")]


def main(results: Path, names: list[str]) -> None:
    results.mkdir(parents=True, exist_ok=True)
    first = None
    for name in names:
        commit = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "--short", name], text=True).strip()
        file = results / f"{commit}.json"
        if not file.exists():
            file.write_text(json.dumps(timed_lines(commit), indent=0))
        lines = json.loads(file.read_text())
        answered = max(at for at, text in lines if LAST_LINE in text)
        silence, before = max((later - at, text) for (at, text), (later, _) in pairwise(lines))
        first = first or answered
        print(f"{commit}: the answer after {answered:.0f} s, ratio {answered / first:.2f}; {len(lines) - 2} lines")
        print(f"  The longest silence is {silence:.1f} s, after: {before[:80]}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
