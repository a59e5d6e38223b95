"""What a large frame in the kernel, and saving it, add to a step: `python benchmarks/steps.py [docker|native]`.

Two sessions take turns with an instant model. One holds a number, and the other a frame of 200 MB too.
"""

import asyncio
import contextlib
import itertools
import os
import sys
import tempfile
from statistics import median
from typing import Any

from timing import now, report

from freeact_reflexion import CodeActAgent, ScriptedModel, execution_environment

ROUNDS = 7
STEPS = 50
SMALL = "import numpy, pandas; number = 1"
LARGE = f"{SMALL}; frame = pandas.DataFrame(numpy.random.rand(2_621_440, 10))"


class Side:
    def __init__(self, executor: Any) -> None:
        self.agent = CodeActAgent(ScriptedModel(self._reply), executor, memory=False, skills=False)
        self._actions: list[str] = []
        self._arrivals: list[float] = []

    def _reply(self, _: object) -> str:
        self._arrivals.append(now())
        return f"```python\n{self._actions.pop(0)}\n```" if self._actions else "Done."

    async def play(self, *actions: str) -> tuple[float, list[float]]:
        """The time of the whole turn, and of each of its steps."""
        self._actions, self._arrivals, start = list(actions), [], now()
        response = await self.agent.run("Go.", max_steps=STEPS).response()
        assert [step.result.status for step in response.steps] == ["ok"] * len(actions)
        return now() - start, [later - earlier for earlier, later in itertools.pairwise(self._arrivals)]

    async def count(self) -> tuple[float, list[float]]:
        return await self.play(*(f"print({number})" for number in range(STEPS)))

    async def until_saved(self) -> float:
        start = now()
        await self.agent.executor.turn_lock.sessions[self.agent.session].finish_saving()
        return now() - start


async def measure(small: Side, large: Side) -> dict[str, float]:
    """The sides alternate, so that other work on the machine slows both."""
    times = {}
    for name, side in (("small", small), ("large", large)):
        times[f"{name} step"] = median((await side.count())[1])
        await side.until_saved()
        times[f"{name} turn"] = (await side.play("number += 1"))[0]
        await side.until_saved()
    await large.play("frame.iloc[0, 0] += 1")
    times["save"] = await large.until_saved()
    await large.play("frame.iloc[0, 0] += 1")
    times["step while saving"] = median((await large.count())[1])
    await large.until_saved()
    return times


async def main(sandbox: Any) -> None:
    async with contextlib.AsyncExitStack() as exits:
        sides = []
        for name, first_action in (("small", SMALL), ("large", LARGE)):
            # The key makes each save search for a secret, as it does with a hosted model.
            starting = execution_environment(sandbox=sandbox, workspace_path=name, env={"KEY": os.urandom(24).hex()})
            sides.append(side := Side((await exits.enter_async_context(starting)).executor))
            await side.play(first_action)
            await side.until_saved()
        rounds = [await measure(*sides) for _ in range(ROUNDS)]
    times = {name: median(times[name] for times in rounds) for name in rounds[0]}
    report("A step with 200 MB", times["large step"], "without", times["small step"])
    report("A step while 200 MB are saved", times["step while saving"], "without", times["small step"])
    report("A turn of one step with 200 MB", times["large turn"], "without", times["small turn"])
    print(f"A changed frame is on disk {times['save'] / 1000:.1f} s after its turn")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        asyncio.run(main(sys.argv[1] if sys.argv[1:] else "docker"))
