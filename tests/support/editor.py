"""An editor, made of the ACP library's client, that starts `serve acp` and keeps all that it is sent."""

import asyncio
import contextlib
import os

import acp
from acp.schema import RequestPermissionResponse, TextContentBlock

from .launching import PROGRAM
from .provider import KEY


class Editor:
    """`answers` are given to permission requests in turn: an option's kind, "cancelled", or None for no answer."""

    def __init__(self):
        self.updates, self.questions, self.answers = [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append(tool_call)
        answer = self.answers.pop(0)
        if answer is None:
            await asyncio.Event().wait()
        chosen = [{"outcome": "selected", "optionId": option.option_id} for option in options if option.kind == answer]
        return RequestPermissionResponse(outcome={"outcome": "cancelled"} if answer == "cancelled" else chosen[0])

    async def open(self, folder, mcp_servers=()):
        folder.mkdir(exist_ok=True)
        return (await self.agent.new_session(cwd=str(folder), mcp_servers=list(mcp_servers))).session_id

    async def ask(self, session, *blocks, answers=()):
        """Afterwards `updates` and `questions` are this prompt's."""
        self.updates, self.questions, self.answers = [], [], list(answers)
        prompt = [TextContentBlock(type="text", text=block) if isinstance(block, str) else block for block in blocks]
        response = await self.agent.prompt(session_id=session, prompt=prompt)
        assert not self.answers
        assert all(call["status"] in ("completed", "failed") for call in self.calls)
        return response

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.02)

    def of_kind(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text_of(self, kind):
        return "".join(update.content.text for update in self.of_kind(kind))

    @property
    def said(self):
        return self.text_of("agent_message_chunk")

    @property
    def calls(self):
        """Each tool call as its updates have left it."""
        calls = {}
        for update in self.updates:
            if update.session_update == "tool_call":
                assert update.tool_call_id not in calls
                calls[update.tool_call_id] = {}
            if update.session_update.startswith("tool_call"):
                calls[update.tool_call_id] |= update.model_dump(exclude_none=True)
        return list(calls.values())


def shown(call):
    return "\n".join(part["content"].get("text", "") for part in call.get("content", ()) if "content" in part)


def diffs(call):
    return {
        part["path"]: (part.get("old_text"), part["new_text"]) for part in call["content"] if part["type"] == "diff"
    }


@contextlib.asynccontextmanager
async def editor(*flags, key=KEY, cwd=None):
    client, env = Editor(), os.environ | ({"OPENAI_API_KEY": key} if key else {})
    words = [*PROGRAM, "serve", "acp", *map(str, flags)]
    async with acp.spawn_agent_process(client, *words, env=env, cwd=cwd, transport_kwargs={"shutdown_timeout": 60}) as (
        client.agent,
        client.process,
    ):
        client.introduction = await client.agent.initialize(acp.PROTOCOL_VERSION)
        yield client
    assert client.process.returncode == 0
