"""The terminal. Whatever a model, code or a file wrote stays text, and output is only ever appended."""

import base64
import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from ...common.printed_tables import fit_tables
from ...common.text import CURSOR_UP, as_on_screen, one_line, visible
from .status_line import status_line
from .wrapping import wrapped

THEME = "ansi_dark"
MAX_HIGHLIGHTED = 50_000
_KITTY_PIECE = 4096


class Screen:
    def __init__(self, console: Console) -> None:
        self.console = console
        self.is_in_use = False
        self._plain = not console.encoding.startswith("utf")
        self._live: contextlib.ExitStack | None = None
        self._status = ""
        self._since = 0.0

    def line(self, text: str, style: str = "") -> None:
        self.console.print(self._text(visible(text), style), soft_wrap=True)

    def plain(self, text: str) -> None:
        """For text so long that laying it out would take minutes."""
        self.pause()
        self.console.file.write(self._text(visible(text)).plain)

    def quiet(self, text: str, style: str = "dim") -> None:
        self._indented(self._text(visible(text), style), Text("- " if self._plain else "· ", style))

    def entry(self, name: str, text: str) -> None:
        """A line of a list, whose text wraps under itself."""
        self._indented(self._text(visible(text)), Text(name))

    def output(self, text: str, style: str = "") -> None:
        """Lines that code printed, each behind a bar. The terminal wraps a long one, but we split a wide table."""
        was_redrawn = CURSOR_UP.search(text)
        text, shown = visible(as_on_screen(text)), Text()
        text = text.rstrip() if was_redrawn else text  # An inner progress bar leaves its row blank.
        if self.console.is_terminal:
            text = fit_tables(text, self.console.width - 2)
        for line in text.split("\n"):
            shown.append("| " if self._plain else "│ ", style or "dim").append(self._text(f"{line}\n", style))
        self.console.print(shown, end="", soft_wrap=True)

    def code(self, code: str, language: str = "python") -> None:
        text = self._text(visible(code))
        if self.console.is_terminal and len(code) < MAX_HIGHLIGHTED:
            from rich.syntax import Syntax

            text = Syntax("", language, theme=THEME).highlight(text.plain)
            text.rstrip()
        self.console.print(
            Text("\n").join(Text("  ") + line for line in text.split("\n", allow_blank=True)), soft_wrap=True
        )

    def markdown(self, text: str) -> None:
        if not self.console.is_terminal:
            self.line(text.strip("\n"))
            return
        from .markdown import Page

        page = Page(self._text(visible(text)).plain, THEME)
        lines = self.console.render_lines(page, pad=False)
        rows = [Text.assemble(*((segment.text, segment.style or "") for segment in line)) for line in lines]
        # rich sets some blocks off with blank lines, and streamed blocks have one between them already.
        filled = [number for number, row in enumerate(rows) if row.plain.strip()]
        for row in rows[filled[0] : filled[-1] + 1] if filled else ():
            row.rstrip()
            self.console.print(row, soft_wrap=True)

    def image(self, path: Path) -> None:
        """Inline, in terminals that have a protocol for it."""
        program, term = os.environ.get("TERM_PROGRAM", ""), os.environ.get("TERM", "")
        kitty = "kitty" in term or "ghostty" in term
        if not (self.console.is_terminal and path.is_file() and (kitty or program in ("iTerm.app", "WezTerm"))):
            return
        data = base64.b64encode(path.read_bytes()).decode()
        self.pause()
        if kitty:
            for start in range(0, len(data), _KITTY_PIECE):
                head, more = "f=100,a=T,q=2," * (not start), int(start + _KITTY_PIECE < len(data))
                self.console.file.write(f"\x1b_G{head}m={more};{data[start : start + _KITTY_PIECE]}\x1b\\")
        else:
            self.console.file.write(f"\x1b]1337;File=inline=1:{data}\x07")
        self.console.print()

    def busy(self, status: str) -> None:
        """Show one passing line below the output."""
        self._status = status
        if self._live is None and self.console.is_interactive:
            self._since = time.monotonic()
            self._live = contextlib.ExitStack()
            self._live.enter_context(status_line(self.console, self))

    def pause(self) -> None:
        if self._live:
            self._live.close()
            self._live = None

    @contextlib.contextmanager
    def in_use(self) -> Iterator["Screen"]:
        self.is_in_use = True
        try:
            yield self
        finally:
            self.is_in_use = False
            self.pause()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        seconds, frames = time.monotonic() - self._since, "|/-\\" if self._plain else "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
        head = f"{frames[int(seconds * 8) % len(frames)]} {seconds:.0f}s "
        status = one_line(visible(as_on_screen(self._status[-1000:])), 1000)
        room = max(1, options.max_width - len(head) - 1)
        status = status[-room:]
        while cell_len(status) > room:
            status = status[1:]
        yield self._text(head + status, "dim", no_wrap=True, overflow="crop")

    def _indented(self, text: Text, mark: Text) -> None:
        if not self.console.is_terminal:
            self.console.print(mark + text, soft_wrap=True)
            return
        lines = wrapped(text.plain, max(10, self.console.width - len(mark)))
        self.console.print(mark + Text(f"\n{' ' * len(mark)}".join(lines), text.style), soft_wrap=True)

    def _text(self, text: str, style: str = "", **layout: Any) -> Text:
        encoding = self.console.encoding
        return Text(text.encode(encoding, "replace").decode(encoding) if self._plain else text, style, **layout)
