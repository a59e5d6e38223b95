"""`skills run` in Docker, drift guard included, beside `python` calling the same function on the same small file."""

import asyncio
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from instant_model import OURS
from timing import now, report

from freeact_reflexion import CodeActAgent, ScriptedModel, execution_environment

ROUNDS = 9
ACTION = """```python
import pandas as pd
orders = pd.read_csv("january.csv")
print(orders[orders.channel != "staff"].amount.sum())
```"""
PLAIN = "import sys; sys.path.append(sys.argv[1]); from revenue import revenue; print(revenue('february.csv'))"


async def save_skill(folder: Path) -> None:
    async with execution_environment(workspace_path=folder / "workspace", workdir=folder / "orders") as env:
        agent = CodeActAgent(ScriptedModel([ACTION, "It is 5210."]), env.executor)
        await agent.run("What is the revenue in january.csv?").response()
        await agent.save_skill("revenue")


def run(command: list[str], folder: Path) -> tuple[float, str]:
    start = now()
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return now() - start, result.stdout + result.stderr


def main(folder: Path) -> None:
    shutil.copytree(Path(__file__).parents[1] / "examples/orders", folder / "orders")
    asyncio.run(save_skill(folder))
    ours = [OURS, "skills", "run", "--workdir", "orders", "--sandbox", "docker", "revenue"]
    plain = [sys.executable, "-c", PLAIN, str(folder / "workspace/skills/revenue/scripts")]
    assert "was stopped" in run([*ours, "march.csv"], folder)[1], "The drift guard is not in force."
    rounds = [(run([*ours, "february.csv"], folder), run(plain, folder / "orders")) for _ in range(ROUNDS)]
    assert {output for pair in rounds for _, output in pair} == {"4130\n"}, rounds[0]
    report("skills run", median(pair[0][0] for pair in rounds), "python", median(pair[1][0] for pair in rounds))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
