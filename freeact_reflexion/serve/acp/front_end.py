"""What the server borrows from the chat, which lies in a layer above it: its commands and its wording."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ...agent import CodeActAgent
from ...run_options import RunOptions
from .view import Describe, View

Question = Callable[[str], Awaitable[bool]]


class Commands(Protocol):
    async def take_turn(self, task: str, images: list[Path]) -> None: ...

    async def carry_out(self, name: str, rest: str) -> None: ...


@dataclass(frozen=True)
class FrontEnd:
    """`help` has each slash command's line, which starts with its argument in brackets if it takes one.

    `words` start another copy of the server.
    """

    help: Mapping[str, str]
    commands: Callable[[CodeActAgent, RunOptions, View, Question], Commands]
    describe: Describe
    describe_error: Callable[[BaseException], str]
    words: list[str]
