"""One task on a real file, with whichever model has a key, or else the embedded one."""

import asyncio
from pathlib import Path

from freeact_reflexion import CodeActAgent, execution_environment, load_model


async def main() -> None:
    async with execution_environment(workdir=Path(__file__).with_name("data")) as env:
        agent = CodeActAgent(load_model(), env.executor)
        response = await agent.run("What is the sum of the revenue column in sales.csv?").response()
        print(response.status, response.text)


asyncio.run(main())
