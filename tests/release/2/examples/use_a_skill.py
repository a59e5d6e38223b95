"""The agent finds and calls a skill that was written by hand: skills/working-days, beside this file."""

import asyncio
from pathlib import Path

from freeact_reflexion import CodeActAgent, execution_environment, load_model


async def main() -> None:
    async with execution_environment(skills_dirs=[Path(__file__).with_name("skills")]) as env:
        turn = CodeActAgent(load_model(), env.executor).run("Count the working days from 2026-03-02 to 2026-03-13.")
        response = await turn.response()
        print(response.skills_used, response.text)


asyncio.run(main())
