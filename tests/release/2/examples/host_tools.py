"""The agent calls a function of this program, though its sandbox has no network and no secret."""

import asyncio

from freeact_reflexion import CodeActAgent, execution_environment, load_model


async def stock_level(item: str) -> int:
    """How many of an item are in the warehouse."""
    return {"desk": 12, "chair": 30}[item]


async def main() -> None:
    async with execution_environment(tools=[stock_level], network=False) as env:
        turn = CodeActAgent(load_model(), env.executor).run("How many desks and chairs have we in all?")
        print((await turn.response()).text)


asyncio.run(main())
