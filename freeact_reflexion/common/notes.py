"""Marks text from memory or from the library, so that a model takes it as information.

Such text derives from untrusted output. It goes into user messages, and never into the system
prompt, which also leaves the cached prefix alone. A note is one paragraph. It has no tags, since
small models echo those.
"""

import re

from .text import shorten

MAX_NOTE = 1_400
_NOTE = re.compile(rf"(?:\A|\n\n)(Note \([^()\n]+\): (?:[^\n]|\n(?!\n)){{0,{MAX_NOTE}}})")


def note(label: str, text: str) -> str:
    lines = filter(str.strip, text.splitlines())
    return shorten(f"Note ({label}): " + "\n".join(lines), MAX_NOTE)


def notes_in(text: str) -> tuple[str, list[str]]:
    """Split a message into its other text and its notes, which shrinking has to spare."""
    if "Note (" not in text:
        return text, []
    return _NOTE.sub("", text), _NOTE.findall(text)[-6:]
