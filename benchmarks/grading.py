"""Grading beside a new Python for each program: `python benchmarks/grading.py HumanEval.jsonl`.

Ours runs in Docker, and the new Pythons on the host, with no site packages to slow their start.
"""

import asyncio
import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from timing import median_ms, report

from freeact_reflexion.evaluation.regrading import gradable
from freeact_reflexion.programming import PythonTestingEnv


async def main(path: Path, python: Path) -> None:
    programs = [gradable(json.loads(line), "A row")[2:] for line in path.read_text().splitlines()]

    async def new_pythons() -> None:
        for program, test in programs:
            subprocess.run([python, "-c", f"from typing import *\n{program}{test}"], check=True, capture_output=True)

    async with PythonTestingEnv(sandbox="docker") as env:

        async def ours() -> None:
            for program, test in programs:
                assert (await env.step(program, [test]))[0] == (True,)

        report(f"{len(programs)} programs", await median_ms(ours, 3), "new Pythons", await median_ms(new_pythons, 3))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder)
        asyncio.run(main(Path(sys.argv[1]), Path(folder, "bin", "python")))
