"""Breaks our own messages into lines."""

import re

from rich.cells import cell_len

# A word with the spaces before it. Chinese and Japanese have no spaces, and may be broken after any character.
_PIECE = re.compile(r" *(?:/\S*|[^ \u3000-\u9fff]+|.)")


def wrapped(text: str, width: int) -> list[str]:
    """A word that is too long, such as a path, is left for the terminal to wrap, so that it can still be copied."""
    lines = []
    for paragraph in text.expandtabs().split("\n"):
        lines.append("")
        for piece in _PIECE.findall(paragraph.rstrip()):
            if lines[-1] and cell_len(lines[-1] + piece) > width:
                lines.append(piece.lstrip())
            else:
                lines[-1] += piece
    return lines
