"""A project's AGENTS.md as notes. It is a file, so it has none of the user's authority."""

import hashlib

from ..common.notes import Note, spread_over_notes, without_labels
from ..prompts import prompt
from ..sandbox.description import GUIDANCE_FILE

MAX_GUIDANCE = 12_000


def guidance_notes(text: str, latest: Note | None) -> list[Note]:
    """Nothing if the conversation's `latest` note about the file is from this very text."""
    text = without_labels(text.strip())
    mark = hashlib.sha256(text.encode()).hexdigest()[:12] if text else ""
    if mark == (latest.subject if latest else ""):
        return []
    if not text:
        return [Note(GUIDANCE_FILE, "This file is now gone or empty.")]
    pieces = spread_over_notes(GUIDANCE_FILE, text[:MAX_GUIDANCE], mark)
    notes = [Note(GUIDANCE_FILE, prompt("guidance"), mark), *pieces]
    if len(text) > MAX_GUIDANCE:
        notes.append(Note(GUIDANCE_FILE, "It is cut here. Read the rest from the file.", mark))
    return notes
