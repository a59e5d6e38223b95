"""Run by .ci/package, in an empty folder, with the Python into which the package was installed.

Its argument is the start of the command with which that install would gain an extra.
"""

import asyncio
import json
import subprocess
import sys
from importlib import resources
from pathlib import Path

from freeact_reflexion import CodeActAgent, ScriptedModel, execution_environment
from freeact_reflexion.common.optional import needs_install
from freeact_reflexion.evaluation import Setup, evaluate, load_dataset

LOAD = "```python\nfrom load_table import load_table\nprint(load_table('t.csv')['n'].sum())\n```"


def program(*words):
    return subprocess.check_output([Path(sys.executable).with_name("freeact-reflexion"), *words], text=True)


async def main():
    async with execution_environment() as env:
        (env.workdir / "t.csv").write_text("item;n\na;1\nb;2\n")
        model = ScriptedModel(["```python\n1 / 0\n```", LOAD, "3"], others=["Do not divide by zero."])
        response = await CodeActAgent(model, env.executor).run("Add up n.", check="grep 3").response()
    assert (response.status, response.skills_used) == ("verified", ("load_table",)), response
    assert response.steps[-1].result.text.endswith("3")
    assert len(json.loads(program("lessons", "list", "--json"))) == 1
    Path("q.csv").write_text("question,answer\nWhat is 6 * 7?,42\n")
    await evaluate(load_dataset("q.csv"), Setup(ScriptedModel(["42"])), "run", arms="single")
    assert "1/1" in program("eval", "report", "run")
    package = resources.files("freeact_reflexion")
    assert "site-packages" in str(package)
    assert all((package / name).is_file() for name in ("py.typed", "sandbox/backends/Dockerfile"))
    advice = needs_install("It", "local")
    assert f"`{sys.argv[1]} 'freeact-reflexion[local] @ " in advice, advice
    print(program("--version").strip(), "works on Python", sys.version.split()[0], "in the sandbox", env.sandbox)


asyncio.run(main())
