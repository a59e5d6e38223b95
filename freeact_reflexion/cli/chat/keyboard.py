"""Reads what the user types, without holding up the event loop."""

import asyncio
import contextlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, InMemoryHistory
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.patch_stdout import patch_stdout
from prompt_toolkit.styles import Style

from ...common.text import decoded
from .resizing import erase_wrapped_rows
from .typing_ahead import TypingAhead

# Keys that arrive this soon after a question were typed before it could be read.
SETTLE_SECONDS = 0.15


class Interrupted(Exception):
    """Ctrl-C at a prompt. A KeyboardInterrupt would tear through the event loop."""


class Keyboard:
    """`folders` are where `@file` is looked for, and `mask` keeps secrets out of the history."""

    def __init__(self, commands: dict[str, str], status: Callable[[], str], ahead: TypingAhead) -> None:
        self.ahead = ahead
        self.is_terminal = sys.stdin.isatty() and sys.stdout.isatty()
        self.folders = [Path.cwd()]
        self.mask: Callable[[str], str] = str
        self._completer = _Completer(commands, self)
        self._status = status
        self._session: PromptSession[str] | None = None
        self._history: Path | None = None

    def keep_history_in(self, path: Path) -> None:
        self._history = path

    async def message(self) -> str:
        """Raises EOFError at Ctrl-D."""
        if not self.is_terminal:
            return await _read_line()
        self._session = self._session or _new_session(
            multiline=True,
            key_bindings=_enter_sends(),
            prompt_continuation="  ",
            history=_MaskedHistory(self._history, self) if self._history else InMemoryHistory(),
            completer=self._completer,
            reserve_space_for_menu=4,
            bottom_toolbar=self._status,
            refresh_interval=0.5,
            style=Style.from_dict({"bottom-toolbar": "noreverse fg:ansibrightblack", "prompt": "bold"}),
        )
        if is_whole := bool(self.ahead.waiting):
            typed = self.ahead.waiting.popleft()
        else:
            typed, self.ahead.draft = self.ahead.draft, ""
        with patch_stdout(raw=True):
            return await self._session.prompt_async(
                "> ", default=typed, accept_default=is_whole, handle_sigint=False, set_exception_handler=False
            )

    async def answer(self, question: str) -> str:
        """A line that was typed after the question appeared. Pasted text is ignored."""
        keys = KeyBindings()
        keys.add(Keys.BracketedPaste)(lambda event: None)
        session = _new_session(key_bindings=keys)
        source = session.input
        with self._asking(), source.raw_mode():  # A half-typed line is only handed over in raw mode.
            while True:
                keys_read = self.ahead.keys_read
                await asyncio.sleep(SETTLE_SECONDS)
                if not (source.read_keys() or source.flush_keys() or self.ahead.keys_read > keys_read):
                    break
            clear_typeahead(source)
            return (await session.prompt_async(question, handle_sigint=False, set_exception_handler=False)).strip()

    async def edit(self, text: str) -> str:
        session = _new_session(
            multiline=True,
            key_bindings=_enter_sends(),
            prompt_continuation="  ",
            bottom_toolbar="Enter runs it. Alt-Enter starts a new line.",
        )
        with self._asking():
            return await session.prompt_async("  ", default=text, handle_sigint=False, set_exception_handler=False)

    def steering(self, send: Callable[[str], bool]) -> contextlib.AbstractContextManager[None]:
        """Piped lines are tasks, so they are left for `message`."""
        return self.ahead.steering(send) if self.is_terminal else contextlib.nullcontext()

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        self.ahead.is_asking = True
        try:
            yield
        finally:
            self.ahead.is_asking = False


def _new_session(**options: Any) -> PromptSession[str]:
    session: PromptSession[str] = PromptSession(interrupt_exception=Interrupted, **options)
    erase_wrapped_rows(session.app)
    return session


def _enter_sends() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter")
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()

    keys.add("escape", "enter")(lambda event: event.current_buffer.newline())
    return keys


class _MaskedHistory(FileHistory):
    def __init__(self, path: Path, keyboard: Keyboard) -> None:
        super().__init__(path)
        self._keyboard = keyboard

    def store_string(self, string: str) -> None:
        with contextlib.suppress(OSError):
            Path(os.fsdecode(self.filename)).parent.mkdir(parents=True, exist_ok=True)
            super().store_string(self._keyboard.mask(string))


class _Completer(Completer):
    def __init__(self, commands: dict[str, str], keyboard: Keyboard) -> None:
        self._commands = commands
        self._paths = PathCompleter(get_paths=lambda: list(map(str, keyboard.folders)), expanduser=True)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        if re.fullmatch(r"/\w*", typed):
            for name, help in self._commands.items():
                if f"/{name}".startswith(typed):
                    yield Completion(f"/{name}", -len(typed), display_meta=help)
        elif match := re.search(r"(?<!\S)@((?:\\ |\S)*)$", typed):
            yield from _escaped(self._paths.get_completions(Document(match[1].replace("\\ ", " ")), complete_event))


def _escaped(completions: Iterable[Completion]) -> Iterator[Completion]:
    for found in {completion.text: completion for completion in completions}.values():
        yield Completion(found.text.replace(" ", "\\ "), display=found.display)


async def _read_line() -> str:
    """In a daemon thread, and unbuffered, so that a read that never returns cannot hold up the exit."""
    loop = asyncio.get_running_loop()
    result: asyncio.Future[Any] = loop.create_future()

    def read() -> None:
        try:
            with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as raw:
                line = decoded(raw.readline())
        except (OSError, ValueError):  # Standard input was replaced by an object in memory.
            line = sys.stdin.readline()
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(lambda: None if result.done() else result.set_result(line))

    threading.Thread(target=read, daemon=True).start()
    if not (line := await result):
        raise EOFError
    return str(line)
