"""The tool calls that an editor has been shown, so that each is ended, whatever ends the turn."""

import secrets
from collections.abc import Callable
from typing import Any, Literal

from acp.schema import ToolCallProgress, ToolCallStart

from ...common.text import one_line, visible
from .outbox import Outbox

Kind = Literal["execute", "edit", "think", "other"]


def title_of(code: str) -> str:
    """Its first line that says something, which imports do not."""
    lines = [line.strip() for line in code.splitlines() if line.strip()]
    first = next(
        (line for line in lines if ";" in line or not line.startswith(("import ", "from "))), "".join(lines[:1])
    )
    return one_line(visible(first).lstrip("# "), 80) + " ..." * (len(lines) > 1 and len(first) <= 80) or "Run Python"


class ToolCalls:
    """`fields` are those of the protocol's tool call."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._open: set[str] = set()

    def start(self, title: str, kind: Kind, status: Literal["pending", "in_progress"], **fields: Any) -> str:
        """Return its id, which a session that is loaded later will not use again."""
        id = f"call-{secrets.token_hex(8)}"
        self._open.add(id)
        self._outbox.put(
            ToolCallStart(session_update="tool_call", tool_call_id=id, title=title, kind=kind, status=status, **fields)
        )
        return id

    def update(self, id: str, **fields: Any) -> None:
        self._outbox.put(_update(id, fields))

    def end(self, id: str, has_worked: bool, read: Callable[[], dict[str, Any]] | None = None, **fields: Any) -> None:
        """`read` gives more fields, and may block."""
        self._open.discard(id)
        fields["status"] = "completed" if has_worked else "failed"
        self._outbox.put((lambda: _update(id, fields | read())) if read else _update(id, fields))

    def end_all(self) -> None:
        for id in list(self._open):
            self.end(id, has_worked=False)


def _update(id: str, fields: dict[str, Any]) -> ToolCallProgress:
    return ToolCallProgress(session_update="tool_call_update", tool_call_id=id, **fields)
