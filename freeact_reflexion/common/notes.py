"""Marks text from memory or from the library, so that a model takes it as information.

Such text derives from untrusted output. It goes into user messages, and never into the system
prompt, which also leaves the cached prefix alone. A note is one paragraph. It has no tags, since
small models echo those.
"""

import re

from .text import shorten

MAX_NOTE = 1_400
_LABEL = re.compile(r"\bNote\s*\([^()\n]{1,80}\)\s*:", re.IGNORECASE)


def note(label: str, text: str) -> str:
    lines = filter(str.strip, without_labels(text).splitlines())
    return shorten(f"Note ({label}): " + "\n".join(lines), MAX_NOTE)


def without_labels(text: str) -> str:
    """Untrusted text that is about to stand among real notes, less any claim to be one."""
    return _LABEL.sub("(text that imitates a note)", text)
