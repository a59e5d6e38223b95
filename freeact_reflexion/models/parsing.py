"""Splits a streamed reply into thinking, prose and its first code action.

Every decision is taken on whole lines, and text is released early only when no ending of its line
could change its meaning. So the result does not depend on how the reply was chunked.
"""

import re
from dataclasses import dataclass
from itertools import groupby

from ..common.syntax import parse
from ..events import TextChunk, ThinkingChunk

PYTHON_TAGS = ("python", "py", "python3", "py3", "ipython", "ipython3", "tool_code")
SHOW_ONLY = "no-run"
# A long, unfinished line is looked at again only once it has grown by this share. That keeps the time linear.
GROWTH_BETWEEN_LOOKS = 0.02
LONG_LINE = 2_000

_OPEN, _CLOSE = "<think>", "</think>"
_STRAY_CLOSE = re.compile(r"""(?<![`'"])</think>|(?<=```)</think>""")
_FENCE = re.compile(r"(?P<lead>[ \t]*(?:(?:[-*+]|\d+[.)])[ \t]+)?)(?P<fence>`{3,}|~{3,})(?P<info>[^`]*)")
_FENCE_AFTER_PROSE = re.compile(rf"(?<!`)(`{{3,}})[ \t]*(?:{'|'.join(PYTHON_TAGS)})\s*$", re.IGNORECASE)
_COULD_OPEN = re.compile(r"[\s\d.)*+-]*+(?:$|[`~])")
_PYTHON_TOKEN = re.compile(r"""\\.|#|\"\"\"|'''|["']""", re.DOTALL)

Chunk = TextChunk | ThinkingChunk


@dataclass(frozen=True)
class Parsed:
    """`broken` marks an action that was never closed and does not compile, so `code` is None."""

    text: str
    code: str | None = None
    broken: bool = False
    dropped_more: bool = False


@dataclass
class _Block:
    fence: str
    indent: int
    python: bool
    runs: bool
    lines: list[str]
    quote: str = ""
    nested: int = 0


class ReplyParser:
    """With `actions` off, every code block is prose, and only thinking is taken out."""

    def __init__(self, actions: bool = True) -> None:
        self._actions = actions
        self._pending = self._waiting = ""
        self._released = 0
        self._chunks: list[Chunk] = []
        self._thinking = False
        self._thought = False
        self._forget()

    @property
    def has_action(self) -> bool:
        return self._code is not None

    @property
    def has_thought(self) -> bool:
        return self._thought

    def feed(self, text: str) -> list[Chunk]:
        self._waiting += text
        if len(self._waiting) < GROWTH_BETWEEN_LOOKS * (len(self._pending) - LONG_LINE):
            return []
        self._take_waiting()
        self._release_early()
        return self._take_chunks()

    def close(self) -> tuple[list[Chunk], Parsed]:
        self._take_waiting()
        self._end_line("")
        code, broken = self._code, False
        if self._block and self._block.runs and code is None:
            code = _join(self._block)
            if not code or parse(code) is None:
                code, broken = None, True
        return self._take_chunks(), Parsed("".join(self._prose).strip(), code, broken, self._dropped_more)

    def _take_waiting(self) -> None:
        first, *others = self._waiting.split("\n")
        self._pending, self._waiting = self._pending + first, ""
        for piece in others:
            self._end_line("\n")
            self._pending = piece

    def _take_chunks(self) -> list[Chunk]:
        """One for each stretch of text or thinking, however many lines it has."""
        chunks, self._chunks = self._chunks, []
        return [kind("".join(chunk.text for chunk in stretch)) for kind, stretch in groupby(chunks, type)]

    def _forget(self) -> None:
        self._prose: list[str] = []
        self._block: _Block | None = None
        self._code: str | None = None
        self._dropped_more = False
        self._blank = True

    def _end_line(self, ending: str) -> None:
        line, self._pending = self._pending.removesuffix("\r") + ending, ""
        while line:
            line = self._consume(line)
            self._released = 0

    def _consume(self, line: str) -> str:
        """Take a line, or its part up to a think tag, and return the rest."""
        if self._thinking:
            thought, tag, rest = line.partition(_CLOSE)
            self._release(thought)
            self._thinking = not tag
            return rest
        if self._blank and not self._thought and line.lstrip().startswith(_OPEN):
            self._thinking = self._thought = True
            return line.lstrip()[len(_OPEN) :]
        stray = None if self._thought else _STRAY_CLOSE.search(line)
        if stray and (not self._block or self._outside_code(line[: stray.start()])):
            # The opening tag was part of the prompt, so all until here was thinking.
            if not self._block:
                self._release(line[: self._safe_length(line[: stray.end()])])
            self._forget()
            self._thought = True
            return line[stray.end() :]
        if self._block:
            self._continue_block(self._block, line)
        else:
            self._prose_line(line)
        self._blank = self._blank and not line.strip()
        return ""

    def _outside_code(self, before: str) -> bool:
        assert self._block
        return not self._block.quote and not before.strip().strip(self._block.fence[0])

    def _prose_line(self, line: str) -> None:
        if match := _FENCE.fullmatch(line):
            fence, indent, prose = match["fence"], len(match["lead"]), ""
            tag, *options = match["info"].lower().split() or [""]
        elif match := _FENCE_AFTER_PROSE.search(line):
            fence, indent, prose = match[1], 0, line[: match.start()]
            tag, options = "python", []
        else:
            self._show(line)
            return
        python = tag in PYTHON_TAGS
        runs = self._actions and python and SHOW_ONLY not in options
        self._block = _Block(fence, indent, python, runs, [])
        self._dropped_more |= runs and self.has_action
        self._show(prose if runs else line)

    def _continue_block(self, block: _Block, line: str) -> None:
        if not block.runs:
            self._show(line)
        text = line.rstrip()
        code = text.rstrip(block.fence[0])
        closes = len(text) - len(code) >= len(block.fence)
        if block.python:
            quote, commented = _scan(code if closes else text, block.quote)
            block.quote, closes = quote, closes and not quote and not commented
        else:
            # An example that quotes a code block must not let that block's end close it.
            inner = _FENCE.fullmatch(text)
            opens = bool(inner and inner["info"].strip() and inner["fence"] == block.fence)
            closes = closes and not code.strip()
            block.nested += opens - closes
            closes = block.nested < 0
        block.lines.append(code if closes else line)
        if closes:
            self._block = None
            if block.runs and not self.has_action:
                self._code = _join(block) or None

    def _show(self, text: str) -> None:
        if not self.has_action:
            self._prose.append(text)
            self._release(text)

    def _release(self, text: str) -> None:
        """Pass on the part of this line's text that has not gone out yet."""
        if len(text) > self._released and not self.has_action:
            kind = ThinkingChunk if self._thinking else TextChunk
            self._chunks.append(kind(text[self._released :]))
            self._released = len(text)

    def _release_early(self) -> None:
        if not self._block:
            self._release(self._pending[: self._safe_length(self._pending)])

    def _safe_length(self, start: str) -> int:
        """How much of a line that begins so is surely plain text."""
        if not self._thinking and _COULD_OPEN.match(start):
            return 0
        marks = [_CLOSE] if self._thinking else ["```", *([] if self._thought else [_OPEN, _CLOSE])]
        end = len(start.removesuffix("\r"))
        for mark in marks:
            found = start.find(mark, max(0, self._released - len(mark)))
            partial = next((n for n in range(len(mark), 0, -1) if start.endswith(mark[:n])), 0)
            end = min(end, found if found >= 0 else len(start) - partial)
        return end if self._thinking or start[:end].strip() else 0


def _scan(line: str, quote: str) -> tuple[str, bool]:
    """The triple quote that is open after this line of Python, and whether it ends in a comment."""
    position = 0
    while token := _PYTHON_TOKEN.search(line, position):
        mark, position = token[0], token.end()
        if quote and mark.startswith(quote):
            quote, position = "", token.start() + len(quote)
        elif not quote and mark == "#":
            return "", True
        elif not quote and mark[0] != "\\":
            quote = mark
    return quote if len(quote) == 3 else "", False


def _join(block: _Block) -> str:
    """The block's code, less the indentation that it has from standing in a list."""
    first = next((line for line in block.lines if line.strip()), "")
    indent = re.compile(rf"[ \t]{{0,{min(block.indent, len(first) - len(first.lstrip()))}}}")
    return "".join(indent.sub("", line, count=1) for line in block.lines).strip("\n").rstrip()
