"""Runs smolagents or freeact against the instant model, with no sandbox and no network tools."""

import asyncio
import sys
from pathlib import Path


def smolagents(url: str, task: str) -> None:
    from smolagents import CodeAgent, OpenAIServerModel

    model = OpenAIServerModel("smolagents", api_base=url, api_key="none")
    imports = ["pandas", "pandas.*"] if ".csv" in task else []
    CodeAgent([], model, max_steps=1000, additional_authorized_imports=imports).run(task)


async def freeact(url: str, task: str) -> None:
    from freeact import Agent, ApprovalRequest, config
    from freeact.config.resolve import BASIC_SEARCH_MCP_SERVER_CONFIG, FILESYSTEM_MCP_SERVER_CONFIG
    from freeact.config.schema import AgentSection, FreeactConfig

    for settings in (BASIC_SEARCH_MCP_SERVER_CONFIG, FILESYSTEM_MCP_SERVER_CONFIG):
        settings["timeout"] = 60  # On two cores they take longer than the default to start.

    server = {"base_url": url, "api_key": "none"}
    section = AgentSection(model="openai-chat:freeact", model_settings={}, provider_settings=server)
    config.init(Path.cwd())
    async with Agent(config.resolve(FreeactConfig(agent=section), Path.cwd())) as agent:
        async for event in agent.stream(task):
            if isinstance(event, ApprovalRequest):
                event.approve(True)


if __name__ == "__main__":
    smolagents(*sys.argv[2:]) if sys.argv[1] == "smolagents" else asyncio.run(freeact(*sys.argv[2:]))
