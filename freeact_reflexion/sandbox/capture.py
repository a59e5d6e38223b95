"""Turns an action's raw output and the supervisor's reply into what the model is shown."""

import secrets
from collections.abc import Callable
from pathlib import Path

from ..common.masking import Masker
from ..common.text import as_on_screen, shorten
from ..storage.workspace import write_whole
from .link import Json

SHOWN_CHARACTERS = 8_000
NEVER_CUT_CHARACTERS = 4_000
SMALL_MODEL_CHARACTERS = 1_500
LIVE_CHARACTERS = 50_000
KEPT_LOGS = 20


def for_small_model(text: str) -> str:
    """On a CPU it takes minutes to read a long output, and has lost the task by the end."""
    return text if len(text) <= NEVER_CUT_CHARACTERS else shorten(text, SMALL_MODEL_CHARACTERS)


class Capture:
    """One action's output. The client bounds what is written to it."""

    def __init__(self, mask: Masker, on_output: Callable[[str], None] | None) -> None:
        self._mask = mask
        self._on_output = on_output or (lambda text: None)
        self._parts: list[str] = []
        self._held = ""
        self._size = 0
        self._dropped = 0
        self._notes: list[str] = []

    def write(self, text: str) -> None:
        text, self._held = self._mask.split(self._held + text)
        self._keep(text)

    def note(self, text: str) -> None:
        """Add a line that follows the output, and is never cut with it."""
        self._notes.append(self._mask(as_on_screen(text)))

    def finish(self, reply: Json) -> None:
        self._dropped = int(reply.get("dropped", 0))
        if self._dropped:
            self._held = ""  # Half a secret, perhaps, whose other half was dropped.
            self._keep(f"\n[... {self._dropped:,} bytes dropped ...]\n")
        self.write(reply.get("tail", ""))
        if background := reply.get("background"):
            self.write("\n" * self._in_line() + "[printed by something that an earlier action left running]\n")
            self.write(background)
        self._keep(self._mask(self._held))

    def render(self, outputs: Path, guest_path: Callable[[Path], str]) -> tuple[str, Path | None]:
        """The printed text, cut if it is long, and then the log that holds more of it."""
        whole = self._mask(as_on_screen("".join(self._parts))).rstrip("\n")
        if len(whole) <= SHOWN_CHARACTERS:
            return whole, None
        log = outputs / f"{secrets.token_hex(4)}.log"
        try:
            for old in sorted(outputs.glob("*.log"), key=lambda p: p.stat().st_mtime)[: 1 - KEPT_LOGS]:
                old.unlink()
            write_whole(log, whole + "\n")
        except OSError as error:
            self._notes.insert(0, f"[The output was cut, and the rest could not be saved: {error.strerror}]")
            return shorten(whole, SHOWN_CHARACTERS), None
        part = f"all but {self._dropped:,} bytes of it" if self._dropped else "all of it"
        self._notes.insert(0, f"[The output was cut; {part} is in {guest_path(log)}]")
        return shorten(whole, SHOWN_CHARACTERS), log

    def close(self, printed: str) -> str:
        """Send the live reader what it has not seen, and return the whole text."""
        unseen = list(self._notes)
        if self.is_large:
            unseen[:0] = ["[...]", printed[-SHOWN_CHARACTERS // 4 :]]
        if unseen:
            in_line = self._in_line() or self.is_large
            self._on_output("\n" * in_line + "\n".join(unseen) + "\n")
        return "\n".join(filter(None, [printed, *self._notes]))

    @property
    def is_large(self) -> bool:
        return self._size > LIVE_CHARACTERS

    def _in_line(self) -> bool:
        last = self._held or (self._parts[-1] if self._parts else "\n")
        return not last.endswith("\n")

    def _keep(self, text: str) -> None:
        if not text:
            return
        if self._size < LIVE_CHARACTERS:
            self._on_output(text[: LIVE_CHARACTERS - self._size])
        self._parts.append(text)
        self._size += len(text)
