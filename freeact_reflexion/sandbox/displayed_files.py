"""Saves the HTML and SVG that an action displays. The host only stores them, and never renders them."""

import asyncio
import re
import secrets
from pathlib import Path

from ..common.masking import Masker
from ..storage.workspace import write_whole
from .transport import Json

SUFFIXES = (".html", ".svg")
MAX_FILES = 200
MAX_CHARACTERS = 100 * 2**20

_DOCTYPE = re.compile(r"\s*<!doctype[^>]*>", re.IGNORECASE)


class DisplayedFiles:
    """Collects them until the action has ended."""

    def __init__(self, outputs: Path, mask: Masker) -> None:
        self._outputs = outputs
        self._mask = mask
        self._waiting: list[tuple[str, str]] = []
        self._characters = self._dropped = 0

    def add(self, content: Json) -> None:
        suffix, text = content["suffix"], content["text"]
        if suffix not in SUFFIXES or not isinstance(text, str):
            raise TypeError("This is no HTML or SVG.")
        if len(self._waiting) < MAX_FILES and self._characters + len(text) <= MAX_CHARACTERS:
            self._characters += len(text)
            self._waiting.append((suffix, text))
        else:
            self._dropped += 1

    async def save(self) -> Json:
        """Write those that have come since the last call. Return the `files`, how many were dropped, and why."""
        waiting, dropped = self._waiting, self._dropped
        self._waiting, self._characters, self._dropped = [], 0, 0
        files, reason = [], "they are over the limit"
        for suffix, text in waiting:
            path = self._outputs / f"{secrets.token_hex(4)}{suffix}"
            try:
                await asyncio.to_thread(self._write, path, text)
                files.append(path)
            except OSError as error:
                dropped, reason = dropped + 1, str(error.strerror)
        return {"files": files, "files_dropped": dropped, "why_files_dropped": reason}

    def _write(self, path: Path, text: str) -> None:
        write_whole(path, self._mask(_as_page(text) if path.suffix == ".html" else text))


def _as_page(html: str) -> str:
    """Without these two tags, a browser would guess the encoding."""
    doctype = _DOCTYPE.match(html)
    return f'<!doctype html>\n<meta charset="utf-8">\n{html[doctype.end() if doctype else 0 :]}'
