"""Shows one action as a tool call: its code, its output as it comes, and then its result and its diffs."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...checkpoints.history import FileHistory
from ...events import ExecutionResult
from . import contents
from .tool_calls import ToolCalls, title_of

# Each update replaces the whole content, so a flood of output is shown by its end, a few times a second.
REFRESH_SECONDS = 0.25
LIVE_CHARACTERS = 8_000
POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Files:
    """A running session's working folder, and what hides the secrets in it."""

    history: FileHistory
    mask: Callable[[str], str]


def fields_for(code: str) -> dict[str, Any]:
    return {"title": title_of(code), "content": [contents.code_block(code)], "raw_input": {"code": code}}


class ActionView:
    """`id` is set if the editor has already seen the call, in a permission request. A replay has no `files`."""

    def __init__(self, calls: ToolCalls, code: str, id: str | None, files: Files | None) -> None:
        if id:
            calls.update(id, status="in_progress")
        self._id = id or calls.start(kind="execute", status="in_progress", **fields_for(code))
        self._calls = calls
        self._code = code
        self._files = files
        self._position = files.history.position if files else 0
        self._printed = ""
        self._timer: asyncio.TimerHandle | None = None
        self._is_closed = False
        self.result: ExecutionResult | None = None

    def add_output(self, text: str) -> None:
        self._printed = (self._printed + text)[-LIVE_CHARACTERS:]
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(REFRESH_SECONDS, self._refresh)

    def finish(self, result: ExecutionResult) -> None:
        """The folder is looked at just after this, and the diffs have to wait for that."""
        self.result = result
        self._close_once_past(self._files.history.position if self._files else 0)

    def close(self) -> None:
        self._stop_timer()
        if self._is_closed or (result := self.result) is None:
            return
        self._is_closed, files = True, self._files
        changes = contents.changes_since(files.history, self._position) if files else {}

        def read() -> dict[str, Any]:
            shown = [contents.code_block(self._code), *contents.result_of(result)]
            if not (files and changes):
                return {"content": shown}
            diffs = contents.diffs_of(files.history, changes, files.mask)
            return {"content": [*shown, *diffs], "locations": contents.locations_of(files.history, changes)}

        self._calls.end(self._id, result.status == "ok", read, raw_output={"output": result.text})

    def _close_once_past(self, position: int) -> None:
        self._stop_timer()
        if self._files and self._files.history.position == position:
            self._timer = asyncio.get_running_loop().call_later(POLL_SECONDS, self._close_once_past, position)
        else:
            self.close()

    def _refresh(self) -> None:
        self._timer = None
        self._calls.update(self._id, content=[contents.code_block(self._code), *contents.output_block(self._printed)])

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
