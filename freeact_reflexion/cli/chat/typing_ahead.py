"""Reads the keys that are typed while a turn runs. A line steers that turn, or else waits for the next prompt."""

import contextlib
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from prompt_toolkit.application.current import get_app_session
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType

from ...common.text import visible
from ..terminal.screen import Screen
from ..terminal.status_line import _is_in_foreground

# A command needs the turn to be over. So does a file that is handed over, which a reset would take away again.
_FOR_THE_PROMPT = re.compile(r"/[a-z]+(?:[ \t][^\n]*)?|q|(?s:.*)(?<!\S)@\S(?s:.*)")


class ChatScreen(Screen):
    """While there is a `draft`, the passing line shows that."""

    draft = ""

    def show_draft(self, draft: str, may_start: bool) -> None:
        self.draft = draft
        if draft and may_start:
            self.busy(self._status)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        if not self.draft:
            yield from super().__rich_console__(console, options)
            return
        room = max(1, options.max_width - 4)
        end = visible(self.draft[-room:]).replace("\n", " ").replace("\t", " ")
        while cell_len(end) > room:
            end = end[1:]
        yield self._text(f"> {end}_", no_wrap=True, overflow="crop")


class TypingAhead:
    """`waiting` holds the lines for the next prompts, and `draft` the one that is not finished.

    `keys_read` counts the keys so far. Whoever puts a question sets `is_asking`, so that nothing is drawn over it.
    """

    def __init__(self, screen: ChatScreen) -> None:
        self.waiting: deque[str] = deque()
        self.draft = ""
        self.keys_read = 0
        self.is_asking = False
        self._screen = screen
        self._after_escape = False

    def forget(self) -> None:
        self.waiting.clear()
        self.draft = ""

    @contextlib.contextmanager
    def steering(self, send: Callable[[str], bool]) -> Iterator[None]:
        """Inside this block each line goes to `send`, which says whether the turn has taken it."""
        if sys.platform == "win32" or not _is_in_foreground():
            yield
            return
        source = get_app_session().input

        def read() -> None:
            if _is_in_foreground():
                self._take(source.read_keys(), send)

        # The passing line changes the terminal's modes too, so it has to start after this block and end before it.
        self._screen.pause()
        with _key_by_key(), source.attach(read):
            try:
                self._take(get_typeahead(source), send)
                yield
            finally:
                self._screen.draft = ""
                self._screen.pause()

    def _take(self, presses: Iterable[KeyPress], send: Callable[[str], bool]) -> None:
        for press in presses:
            self.keys_read += 1
            after_escape, self._after_escape = self._after_escape, press.key == Keys.Escape
            match press.key:
                case Keys.ControlM | Keys.ControlJ if after_escape or self.draft.endswith("\\"):
                    self.draft = (self.draft if after_escape else self.draft[:-1]) + "\n"
                case Keys.ControlM | Keys.ControlJ:
                    line, self.draft = self.draft.strip(), ""
                    self._enter(line, send)
                case Keys.BracketedPaste:
                    self.draft += press.data.replace("\r\n", "\n").replace("\r", "\n")
                case Keys.Backspace:
                    self.draft = self.draft[:-1]
                case Keys.ControlU:
                    self.draft = ""
                case Keys.ControlW:
                    self.draft = re.sub(r"\S*\s*\Z", "", self.draft, count=1)
                case Keys.ControlD if not self.draft:
                    self._enter("/quit", send)
                case key if not isinstance(key, Keys):
                    self.draft += press.data
        self._screen.show_draft(self.draft, may_start=not self.is_asking)

    def _enter(self, line: str, send: Callable[[str], bool]) -> None:
        """What follows a line that waits was meant for afterwards too, as a task is after /undo."""
        if line and (self.waiting or _FOR_THE_PROMPT.fullmatch(line) or not send(line)):
            self.waiting.append(line)
            self._screen.quiet(f"After this turn: {line}")


@contextlib.contextmanager
def _key_by_key() -> Iterator[None]:
    """Unlike in raw mode, Ctrl-C and Ctrl-Z stay signals."""
    import termios
    import tty

    modes = termios.tcgetattr(0)
    tty.setcbreak(0, termios.TCSANOW)
    try:
        yield
    finally:
        if _is_in_foreground():
            termios.tcsetattr(0, termios.TCSANOW, modes)
