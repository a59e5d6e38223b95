"""A model of your own needs `info` and `stream`. This one hands its task to Python, and repeats the output."""

import asyncio
from collections.abc import AsyncIterator

from freeact_reflexion import CodeActAgent, Completion, ModelInfo, Request, execution_environment
from freeact_reflexion.events import TextChunk


class Calculator:
    info = ModelInfo("calculator")

    async def stream(self, request: Request) -> AsyncIterator[TextChunk | Completion]:
        said = request.messages[-1].text
        yield TextChunk(said.removeprefix("Output:\n") if said.startswith("Output:") else f"```python\n{said}\n```")
        yield Completion()


async def main() -> None:
    async with execution_environment() as env:
        print((await CodeActAgent(Calculator(), env.executor).run("6 * 7").response()).text)


asyncio.run(main())
