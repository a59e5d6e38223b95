"""Keeps a prompt from being left on the screen twice when its window gets narrower.

Most terminals then wrap the rows that no longer fit. prompt_toolkit does not count those when it erases the prompt.
"""

import os
from typing import Any

from prompt_toolkit import Application
from rich.cells import chop_cells

# A terminal cannot be asked. In one that cuts rows off instead, as xterm does, we would erase output.
_SET_BY_WRAPPING_TERMINALS = (
    *("TMUX", "STY", "TERM_PROGRAM", "VTE_VERSION", "KONSOLE_VERSION"),
    *("WT_SESSION", "KITTY_WINDOW_ID", "ALACRITTY_WINDOW_ID"),
)


def erase_wrapped_rows(app: Application[Any]) -> None:
    erase = app.renderer.erase

    def erase_all(leave_alternate_screen: bool = True) -> None:
        app.output.cursor_up(_added_rows(app))
        erase(leave_alternate_screen)

    if any(map(os.environ.get, _SET_BY_WRAPPING_TERMINALS)):
        app.renderer.erase = erase_all  # type: ignore[method-assign]


def _added_rows(app: Application[Any]) -> int:
    """How many more rows there are above the cursor than when the prompt was drawn."""
    screen = app.renderer.last_rendered_screen
    if screen is None:
        return 0
    cursor, width = screen.get_cursor_position(app.layout.current_window), app.output.get_size().columns
    added = 0
    for y in range(cursor.y + 1):
        cells = sorted(screen.data_buffer[y].items())
        row = "".join(cell.char for x, cell in cells if y < cursor.y or x <= cursor.x).rstrip()
        added += max(1, len(chop_cells(row, width))) - 1
    return added
