"""Collects one action's output: it masks it, passes it on live, and cuts it to what a model is shown."""

import asyncio
import secrets
from collections.abc import Callable
from pathlib import Path

from ..common.masking import Masker
from ..common.text import as_on_screen
from ..events import Remark
from ..storage.workspace import write_whole
from .protocol import OnText
from .transport import Json
from .whole_texts import shorten_around_whole_texts

SHOWN_CHARACTERS = 8_000
LIVE_CHARACTERS = 50_000
KEPT_LOGS = 20


class Capture:
    """The kernel client bounds what is written to it."""

    def __init__(self, mask: Masker, on_output: OnText = None, on_remarks: OnText = None) -> None:
        self._mask = mask
        self._on_output = on_output or (lambda text: None)
        self._on_remarks = on_remarks or self._on_output
        self._parts: list[str] = []
        self._held = ""
        self._size = 0

    def write(self, text: str) -> None:
        text, self._held = self._mask.split(self._held + text)
        self._keep(text)

    async def finish(
        self, reply: Json, remarks: list[Remark], outputs: Path, guest_path: Callable[[Path], str]
    ) -> tuple[str, tuple[Remark, ...], Path | None]:
        """Return the result's text, the remarks at its end, and the log that holds more if the output was cut."""
        dropped = self._take_the_rest(reply)
        is_large = self._size > LIVE_CHARACTERS
        whole = await asyncio.to_thread(self._on_screen) if is_large else self._on_screen()
        printed, log = shorten_around_whole_texts(whole, SHOWN_CHARACTERS, self._mask), None
        if printed != whole:
            try:
                log = await asyncio.to_thread(_write_log, whole, outputs)
                part = f"all but {dropped:,} bytes of it" if dropped else "all of it"
                remarks = [Remark("cut", f"[The output was cut; {part} is in {guest_path(log)}]"), *remarks]
            except OSError as error:
                said = f"[The output was cut, and the rest could not be saved: {error.strerror}]"
                remarks = [Remark("cut", said), *remarks]
        remarks = [Remark(remark.kind, self._mask(as_on_screen(remark.text))) for remark in remarks]
        texts = [remark.text for remark in remarks]
        # The live reader has not seen the end of a large output.
        if unseen := ["[...]", printed[-SHOWN_CHARACTERS // 4 :], *texts] if is_large else texts:
            self._on_remarks("\n" * (self._is_in_line() or is_large) + "\n".join(unseen) + "\n")
        return "\n".join(filter(None, [printed, *texts])), tuple(remarks), log

    def _take_the_rest(self, reply: Json) -> int:
        """Add the output that came with the reply, and return how many bytes the guest dropped before it."""
        if dropped := int(reply.get("dropped", 0)):
            self._held = ""  # Half a secret, perhaps, whose other half was dropped.
            self._keep(f"\n[... {dropped:,} bytes dropped ...]\n")
        self.write(reply.get("tail", ""))
        if background := reply.get("background"):
            self.write("\n" * self._is_in_line() + "[printed by something that an earlier action left running]\n")
            self.write(background)
        self._keep(self._mask(self._held))
        return dropped

    def _on_screen(self) -> str:
        return self._mask(as_on_screen("".join(self._parts))).rstrip("\n")

    def _is_in_line(self) -> bool:
        last = self._held or (self._parts[-1] if self._parts else "\n")
        return not last.endswith("\n")

    def _keep(self, text: str) -> None:
        if not text:
            return
        if self._size < LIVE_CHARACTERS:
            self._on_output(text[: LIVE_CHARACTERS - self._size])
        self._parts.append(text)
        self._size += len(text)


def _write_log(text: str, outputs: Path) -> Path:
    for old in sorted(outputs.glob("*.log"), key=lambda path: path.stat().st_mtime)[: 1 - KEPT_LOGS]:
        old.unlink()
    log = outputs / f"{secrets.token_hex(4)}.log"
    write_whole(log, text + "\n")
    return log
