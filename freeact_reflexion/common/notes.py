"""Marks text from memory or from the library, so that a model takes it as information.

Such text derives from untrusted output. It goes into user messages, and never into the system
prompt, which also leaves the cached prefix alone. A note is one paragraph. It has no tags, since
small models echo those.
"""

import re
from dataclasses import dataclass

from .text import shorten

MAX_NOTE = 1_400
_LABEL = re.compile(r"\bNote\s*\([^()\n]{1,80}\)\s*:", re.IGNORECASE)


@dataclass(frozen=True)
class Note:
    """A paragraph for the model, which is marked by its `label` as information. `str` writes it out.

    `subject` names what it is about, such as a skill, so that it need not be shown twice.
    """

    label: str
    text: str
    subject: str = ""

    def __str__(self) -> str:
        lines = filter(str.strip, without_labels(self.text).splitlines())
        return shorten(f"Note ({self.label}): " + "\n".join(lines), MAX_NOTE)


def spread_over_notes(label: str, text: str, subject: str = "") -> list[Note]:
    """As many notes as hold all of `text`. A line is split only if it is longer than a note."""
    room = MAX_NOTE - len(f"Note ({label}): ")
    pieces = re.findall(rf".{{1,{room}}}(?:\n|\Z)|.{{{room}}}", without_labels(text), re.DOTALL)
    return [Note(label, piece, subject) for piece in pieces if piece.strip()]


def without_labels(text: str) -> str:
    """Untrusted text that is about to stand among real notes, less any claim to be one."""
    return _LABEL.sub("(text that imitates a note)", text)
