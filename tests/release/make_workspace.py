"""Writes the workspace that every later release has to open: `python make_workspace.py workspace-N.tar.gz`.

Run it once for each new format version. A released archive never changes.
"""

import asyncio
import sys
import tarfile
import tempfile
from pathlib import Path

from freeact_reflexion import CodeActAgent, ScriptedModel, execution_environment
from freeact_reflexion.evaluation import Case, Dataset, Problem, Setup, evaluate, load_dataset, scorers, solvers
from freeact_reflexion.evaluation.learning.family import Family, Instance
from freeact_reflexion.evaluation.learning.runner import Material, run

READ = "import pandas as pd\ndf = pd.read_csv('march.csv'{})\nprint(df['amount'].sum())"
EDIT = "months = ['march']\nimport matplotlib.pyplot as plt\nopen('notes.txt', 'w').write('after')\nplt.plot([1, 2])"


def act(code):
    return f"```python\n{code}\n```"


async def fill(workspace):
    async with execution_environment(workspace_path=workspace) as env:
        (env.workdir / "march.csv").write_text("item;amount\ndesk;1\nlamp;2\n")
        (env.workdir / "notes.txt").write_text("before")
        replies = [act(READ.format("")), act(READ.format(", sep=';'")), "It is 3.", act(EDIT), "Done."]
        agent = CodeActAgent(ScriptedModel(replies, others=["Pass sep=';' to read_csv."]), env.executor)
        await agent.run("What is the total of the amount column in march.csv?", check="grep 3").response()
        await agent.run("Replace the notes, and draw a line.").response()
        await agent.correct("Notes are written in Norwegian: blåbær.")
        old = agent.memory.teach("VAT is 19%.", always=True)
        agent.memory.teach("VAT is 21%.", always=True, replaces=old.id)
    run_skill = ["skills", "run", "total_amount_column", "march.csv", "--workspace-path", workspace]
    await (await asyncio.create_subprocess_exec(sys.executable, "-m", "freeact_reflexion.cli", *run_skill)).wait()
    await learning_run(workspace / "evaluations/learning")
    questions = workspace.parent / "sums.csv"
    questions.write_text("question,answer\nWhat is 6 * 7?,42\nWhat is 6 + 7?,13\n")
    setup = Setup(ScriptedModel(lambda request: "FINAL ANSWER: 42"))
    await evaluate(load_dataset(str(questions)), setup, workspace / "evaluations/sums", arms=["single"])


async def learning_run(folder):
    """One question and one family, with a model that is right about the question and the last instance alone."""
    instances = [
        Instance(f"Count month-{n}.csv.", f"month-{n}.csv", b"a\n1\n", 40 + n, 0, "x" * (n == 2)) for n in range(3)
    ]
    family = Family("counts", "", "Always count twice.", list)
    questions = Dataset("sums", [Case(Problem("1", "What is 6 * 7?"), "42")], solvers.with_code, scorers.exact)
    material = Material("tuning", questions, 1, {family: instances})
    await run(material, Setup(ScriptedModel(lambda request: "42", others=lambda request: "No.")), folder, None, 1)


def kept(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return None if entry.name in ("workspace/cache", "workspace/packages") or entry.name.endswith(".lock") else entry


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(fill(Path(folder, "workspace")))
    with tarfile.open(sys.argv[1], "w:gz") as archive:
        archive.add(Path(folder, "workspace"), "workspace", filter=kept)
