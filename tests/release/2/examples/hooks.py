"""Hooks that add a note to every prompt, and veto actions that delete files."""

import asyncio
import re

from freeact_reflexion import CodeActAgent, Decision, Hooks, Prompt, RunContext, execution_environment, load_model


class KeepFiles(Hooks):
    async def before_attempt(self, ctx: RunContext, prompt: Prompt) -> Prompt:
        return prompt.with_note("house rule", "Never delete a file. Move it into archive/ instead.")

    async def before_action(self, ctx: RunContext, code: str) -> Decision | None:
        if re.search(r"\b(remove|unlink|rmtree|rm)\b", code):
            return Decision(run=False, reason="Deleting is not allowed here.")
        return None


async def main() -> None:
    async with execution_environment() as env:
        (env.workdir / "old.log").write_text("...")
        agent = CodeActAgent(load_model(), env.executor, hooks=[KeepFiles()])
        print((await agent.run("Get rid of old.log.").response()).files_changed)


asyncio.run(main())
