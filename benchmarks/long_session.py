"""The host's CPU time for turn 200 of a session, against turn 10: `python benchmarks/long_session.py [docker|native]`.

Each turn sets a variable, writes a file and answers, with memory and skills on. The model is an instant one behind the
real adapter, in another process. Two sessions take turns, one near each length, so that other work slows both.
"""

import asyncio
import contextlib
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from instant_model import InstantModel
from timing import report

from freeact_reflexion import CodeActAgent, OpenAI, execution_environment

AROUND = 5
ACTION = "total = {turn}\nopen('total.txt', 'w').write(str(total))\nprint(total)"


class Session:
    def __init__(self, executor: Any) -> None:
        server = InstantModel([reply for turn in range(1, 300) for reply in (ACTION.format(turn=turn), "")])
        multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
        self._agent = CodeActAgent(OpenAI("ours", base_url=server.url), executor, user_rules=True)
        self._turns = 0

    async def turn_ms(self) -> float:
        """With the saving of its variables, which goes on after its answer."""
        self._turns, start = self._turns + 1, time.process_time()
        response = await self._agent.run(f"Add order {self._turns} to the total.").response()
        assert response.steps[0].result.text == str(self._turns)
        await self._agent.executor.turn_lock.sessions[self._agent.session].finish_saving()
        return 1000 * (time.process_time() - start)


async def main(folder: Path, sandbox: Any) -> None:
    async with contextlib.AsyncExitStack() as exits:
        sessions = []
        for turn in (200, 10):
            environment = execution_environment(workspace_path=folder / str(turn), sandbox=sandbox)
            sessions.append(session := Session((await exits.enter_async_context(environment)).executor))
            for _ in range(turn - AROUND - 1):
                await session.turn_ms()
        rounds = [[await session.turn_ms() for session in sessions] for _ in range(2 * AROUND + 1)]
    late, early = map(median, zip(*rounds, strict=True))
    report("Host CPU for turn 200", late, "turn 10", early)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch), [*sys.argv, "docker"][1]))
