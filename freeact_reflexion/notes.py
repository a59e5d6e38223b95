"""Marks text from memory or from the library, so that a model takes it as information.

Such text derives from untrusted output. It goes into user messages, and never into the system
prompt, which also leaves the cached prefix alone.
"""

import re

from .text import shorten

MAX_NOTE = 1_400

_NOTE = re.compile(rf"\n{{0,2}}(<note>(?:(?!<note>).){{0,{MAX_NOTE}}}?</note>)", re.DOTALL)
_TAG = re.compile(r"<(?=/?note>)", re.IGNORECASE)


def note(label: str, text: str) -> str:
    return f"<note>{shorten(label + ': ' + _TAG.sub('&lt;', text), MAX_NOTE)}</note>"


def notes_in(text: str) -> tuple[str, list[str]]:
    """Split a message into its other text and its notes, which shrinking has to spare."""
    if "<note>" not in text:
        return text, []
    return _NOTE.sub("", text), _NOTE.findall(text)[-6:]
