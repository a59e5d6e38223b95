"""The passing line below the output, which leaves nothing behind when the window is resized or keys are typed."""

import contextlib
import os
import sys
from collections.abc import Iterator

from rich.console import Console, ConsoleRenderable, RenderableType
from rich.live import Live
from rich.segment import ControlType, Segment, Segments

_ERASE_BELOW = "\x1b[J"
_WRAP_OFF, _WRAP_ON = "\x1b[?7l", "\x1b[?7h"
_MARK_PASTES, _PLAIN_PASTES = "\x1b[?2004h", "\x1b[?2004l"


class _StatusLine(Live):
    """A window that gets narrower wraps the line. So the cursor waits at its start, and all below it is erased."""

    def process_renderables(self, renderables: list[ConsoleRenderable]) -> list[ConsoleRenderable]:
        erase_line, *output, line = super().process_renderables(renderables)
        # Terminals disagree on the width of some emoji, so the line is also kept from wrapping.
        return [erase_line, _codes(_ERASE_BELOW), *output, _codes(_WRAP_OFF), line, _codes(f"{_WRAP_ON}\r")]


@contextlib.contextmanager
def status_line(console: Console, content: RenderableType) -> Iterator[None]:
    kind = Live if console.legacy_windows else _StatusLine
    with _keys_held_back(console), kind(content, console=console, transient=True, refresh_per_second=8):
        yield


@contextlib.contextmanager
def _keys_held_back(console: Console) -> Iterator[None]:
    """What is typed meanwhile is not echoed into the output. It appears at the next prompt, a paste as one piece.

    Commands that draw on standard error may share the terminal with a pager, and leave it alone.
    """
    if sys.platform == "win32" or console.stderr or not _is_in_foreground():
        yield
        return
    import termios

    modes = termios.tcgetattr(0)
    termios.tcsetattr(0, termios.TCSANOW, [*modes[:3], modes[3] & ~termios.ECHO, *modes[4:]])
    console.print(_codes(_MARK_PASTES), end="")
    try:
        yield
    finally:
        if _is_in_foreground():
            termios.tcsetattr(0, termios.TCSANOW, modes)
            console.print(_codes(_PLAIN_PASTES), end="")


def _is_in_foreground() -> bool:
    """A job in the background would be stopped for changing the terminal's modes."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _codes(text: str) -> Segments:
    """As a control segment, which has no width."""
    return Segments([Segment(text, control=[(ControlType.CARRIAGE_RETURN,)])])
