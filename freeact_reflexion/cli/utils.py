"""The chat, for programs that build their own agent."""

from typing import Unpack

from rich.console import Console

from ..agent import CodeActAgent
from ..models.catalog import load_model
from ..run_options import Options, RunOptions
from .chat.loop import Chat
from .chat.questions import Asker
from .chat.slash_commands import Commands

__all__ = ["stream_conversation"]


async def stream_conversation(
    agent: CodeActAgent, console: Console | None = None, **options: Unpack[RunOptions]
) -> None:
    """Chat with `agent` until the user leaves. `options` are those of `agent.run`, for every turn."""
    Options.of(options)
    chat = Chat(console or Console())
    ask = Asker(chat.keyboard, chat.renderer, chat.interrupt).agrees if chat.keyboard.is_terminal else None
    chat.ready.set_result(Commands(agent, options, chat.renderer, load_model, ask))
    await chat.run(agent.model.info.name)
