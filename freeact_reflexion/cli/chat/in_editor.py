"""The chat's commands and wording, for an editor in place of a terminal."""

import io
import sys
from pathlib import Path
from typing import NoReturn

from rich.console import Console

from ... import events as e
from ...agent import CodeActAgent
from ...common.text import fenced, shorten, some_of, visible
from ...errors import InputError
from ...run_options import RunOptions
from ...serve.acp.front_end import FrontEnd, Question
from ...serve.acp.outbox import Outbox
from ...serve.acp.view import View
from ..terminal import error_messages
from ..terminal.render import Renderer, describe, outcome, restore_warnings
from ..terminal.rule_lines import kept_line
from ..terminal.screen import Screen
from .loop import COMMANDS
from .slash_commands import Commands

MAX_EVIDENCE = 1_000

# An editor has its own ways to do these, and its settings name the model.
_LEFT_OUT = ("help", "clear", "quit", "model")


def front_end() -> FrontEnd:
    help = {name: line for name, line in COMMANDS.items() if name not in _LEFT_OUT}
    # With -P, no module is taken from the folder that the copy starts in.
    words = [sys.executable, "-P", "-m", "freeact_reflexion.cli", *sys.argv[1:]]
    return FrontEnd(help, _EditorCommands, _sentences, error_messages.describe, words)


class _EditorCommands(Commands):
    def __init__(self, agent: CodeActAgent, options: RunOptions, view: View, ask: Question) -> None:
        super().__init__(agent, options, _EditorRenderer(view), _no_other_model, ask)

    async def take_turn(self, task: str, images: list[Path]) -> None:
        self._images[task] = images  # For /retry.
        await self._take_turn(task, images)

    async def carry_out(self, name: str, rest: str) -> None:
        await getattr(self, name)(rest)


class _EditorRenderer(Renderer):
    def __init__(self, view: View) -> None:
        super().__init__(_EditorScreen(view.outbox))
        self._view = view

    def __call__(self, event: e.Event) -> None:
        self._view(event)


class _EditorScreen(Screen):
    """Commands lay things out as for a terminal, and not as for a pipe, since a person reads them."""

    def __init__(self, outbox: Outbox) -> None:
        super().__init__(Console(file=io.StringIO(), force_terminal=True, force_interactive=False))
        self._outbox = outbox

    def quiet(self, text: str, style: str = "dim") -> None:
        self._outbox.note(text)

    def code(self, code: str, language: str = "python") -> None:
        self._outbox.paragraph(fenced(visible(code), language))


def _no_other_model(name: str) -> NoReturn:
    raise InputError("The model is set by --model-name.")


def _sentences(event: e.Event) -> str | None:
    match event:
        case e.AttemptStarted(number, limit) if number > 1:
            return f"Attempt {number} of {limit}."
        case e.AttemptFinished(number, verdict) if verdict.outcome == "failed":
            return f"Attempt {number} failed. {shorten(verdict.evidence, MAX_EVIDENCE)}"
        case e.RulesShown(ids):
            return f"Following your rule{'s' * (len(ids) > 1)} {some_of(list(map(str, sorted(ids))), 10)}."
        case e.RuleKept():
            return kept_line(event, "/forget")
        case e.Restored():
            return "\n".join(filter(None, [describe(event), *restore_warnings(event)]))
        case e.TurnFinished(response):
            return outcome(response)
    return describe(event)
