"""A chat with Claude, which is shown one module's source. It needs ANTHROPIC_API_KEY."""

import asyncio

from rich.console import Console

from freeact_reflexion import Claude, CodeActAgent, execution_environment
from freeact_reflexion.cli.utils import stream_conversation


async def main() -> None:
    async with execution_environment() as env:
        sources = await env.executor.get_module_sources(module_names=["colorsys"])
        agent = CodeActAgent(model=Claude(model_name="anthropic/claude-sonnet-5-6"), executor=env.executor)
        await stream_conversation(agent, console=Console(), skill_sources=sources)


asyncio.run(main())
