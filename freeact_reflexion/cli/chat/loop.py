"""The chat's loop. The prompt does not wait for the agent, and no error ends it."""

import asyncio
import contextlib
import difflib
import re
import signal
import threading
from collections.abc import Awaitable, Iterator
from typing import TYPE_CHECKING, Any

from rich.console import Console

from ...errors import InputError
from ..terminal.error_messages import describe
from ..terminal.render import Renderer, spending
from .keyboard import Interrupted, Keyboard
from .typing_ahead import ChatScreen, TypingAhead

if TYPE_CHECKING:
    from .slash_commands import Commands

COMMANDS = {
    "help": "list the commands",
    "undo": "take back the last turn: files, variables and conversation",
    "redo": "take back an undo",
    "retry": "[hint] undo the last turn and do it again",
    "good": "the last turn was right: confirm its lessons and skill",
    "bad": "[why] it was wrong: take back its credit, reflect, and keep any rule that you state",
    "save": "[name] keep the last turn's work as a skill",
    "skills": "list the skills",
    "lessons": "list the rules and lessons",
    "remember": "[--scope user] [--replaces ID] TEXT keep a rule, which holds in every turn",
    "forget": "[ID] delete a rule or a lesson",
    "vars": "list the variables",
    "diff": "[--all] [file] show what the last turn, or all, did to the files, or write it as a patch",
    "model": "[name] show or change the model",
    "cost": "show the session's tokens and cost",
    "export": "[file] write the session as .ipynb, .py, .md or .html",
    "report": "[file] write the answers, tables and plots as a page for a colleague",
    "clear": "start a new session",
    "quit": "leave, as Ctrl-D does",
}
_STARTING = "starting the sandbox"
_KEYS = (
    "@file hands over a file. Alt-Enter or a closing \\ starts a new line. "
    "A line that you type during a turn steers it, and Ctrl-C stops it."
)


class Chat:
    """Whoever starts the agent sets `ready`. If that fails, the chat ends with its error."""

    def __init__(self, console: Console) -> None:
        self.renderer = Renderer(screen := ChatScreen(console), forget_command="/forget")
        self.keyboard = Keyboard(COMMANDS, self._status, TypingAhead(screen))
        self.ready: asyncio.Future[Commands] = asyncio.get_running_loop().create_future()
        self._screen = self.renderer.screen
        self._model_name = ""
        self._job: asyncio.Future[Any] | None = None

    async def run(self, model_name: str) -> str | None:
        """Return the session's id, if anything was said."""
        self._model_name = model_name
        self._screen.quiet("Say what you want done. /help lists the commands.")
        with self._catching_ctrl_c():
            while (text := await self._next_message()) is not None:
                with self._screen.in_use():
                    if text.strip():
                        await self._carry_out(self._handle(text.strip()))
                if self.ready.done():
                    self.ready.result()
        commands = await self.ready if self.ready.done() else None
        return commands.agent.session if commands and commands.has_session else None

    def interrupt(self) -> None:
        self.keyboard.ahead.forget()  # As a terminal does at Ctrl-C.
        if self._job:
            self._job.cancel()

    async def _next_message(self) -> str | None:
        if self.keyboard.is_terminal:
            self._screen.line("")
        self._job = reading = asyncio.ensure_future(self.keyboard.message())
        try:
            waits: list[asyncio.Future[Any]] = [reading, self.ready]
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            if self.ready.done():
                self.keyboard.folders[:-1] = [self.ready.result().workdir]
                self.keyboard.mask = self.ready.result().agent.executor.mask
            await asyncio.wait([reading])
            text = None if reading.cancelled() else reading.result()
        except Interrupted:
            self._screen.quiet("Ctrl-D or /quit leaves.")
            return ""
        except EOFError:
            return None
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)
        return None if text is None or text.strip() in ("/quit", "/exit", "q") else text  # freeact's chat ends on q.

    async def _carry_out(self, work: Awaitable[None]) -> None:
        self._job = job = asyncio.ensure_future(work)
        try:
            await asyncio.wait([job])
        finally:
            job.cancel()
        self.renderer.flush()
        error = None if job.cancelled() else job.exception()
        if error and not (self.ready.done() and self.ready.exception()):
            self._screen.quiet(describe(error), "red")

    async def _handle(self, text: str) -> None:
        # A text of several lines was pasted or composed, and is never a command. Nor is a path.
        command = re.fullmatch(r"/([a-z]+)(?:[ \t]+([^\n]*))?", text)
        if command and command[1] not in COMMANDS:
            close = difflib.get_close_matches(command[1], COMMANDS, n=1, cutoff=0.7)
            if close or not command[2]:
                hint = f"Did you mean /{close[0]}?" if close else "See /help."
                raise InputError(f"There is no command /{command[1]}. {hint}")
            command = None  # A sentence that starts with a folder.
        if command and command[2] and not COMMANDS[command[1]].startswith("["):
            raise InputError(f"/{command[1]} takes nothing after it.")
        if command and command[1] == "help":
            for name, help in COMMANDS.items():
                self._screen.entry(f"/{name:<9} ", help)
            self._screen.entry("", _KEYS)
            return
        if not self.ready.done():
            self._screen.busy(_STARTING)
        commands = await asyncio.shield(self.ready)
        commands.steering = self.keyboard.steering
        await (getattr(commands, command[1])(command[2] or "") if command else commands.send(text))

    def _status(self) -> str:
        if waits := self.renderer.waits(self._screen.console.width - 1):
            return waits
        if not self.ready.done() or self.ready.exception():
            return f"{self._model_name.rpartition('/')[2]} | {_STARTING}"
        agent = self.ready.result().agent
        return f"{agent.model.info.name.rpartition('/')[2]} | {agent.executor.backend.name} | {spending(agent.usage)}"

    @contextlib.contextmanager
    def _catching_ctrl_c(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        loop = asyncio.get_running_loop()
        previous = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(self.interrupt))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)
