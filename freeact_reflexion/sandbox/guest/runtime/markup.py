"""The text that a reader would see in HTML or SVG. It needs no package, since any image may be in use."""

from __future__ import annotations

import re
from html.parser import HTMLParser

MAX_SOURCE = 400

_HIDDEN = {"script", "style", "metadata", "template"}
_CELLS = {"td", "th"}
_LINES = {
    *("address", "article", "blockquote", "br", "caption", "dd", "desc", "div", "dt", "figcaption", "footer", "h1"),
    *("h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "p", "pre", "section", "table", "text", "title", "tr"),
}


def text_of(markup: str) -> str:
    """A table has a line for each row. Markup without any text is given by the start of its source."""
    reader = _Reader()
    reader.feed(markup)
    reader.close()
    lines = (re.sub(" +", " ", line).strip() for line in "".join(reader.parts).splitlines())
    source = " ".join(markup[: 4 * MAX_SOURCE].split())
    return "\n".join(filter(None, lines)) or source[:MAX_SOURCE] + " ..." * (len(source) > MAX_SOURCE)


def _span(attrs: list[tuple[str, str | None]], name: str) -> int:
    value = dict(attrs).get(name) or ""
    return int(value) if re.fullmatch("[1-9][0-9]{0,2}", value) else 1


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden_by = ""
        self._is_preformatted = False
        self._is_in_cell = False
        self._row = self._column = 0
        self._covered_until: dict[int, int] = {}  # By column, the first row below a cell that spans several.

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _HIDDEN:
            self._hidden_by = self._hidden_by or tag
        elif tag in _CELLS:
            self._start_cell(_span(attrs, "colspan"), _span(attrs, "rowspan"))
        elif tag == "tr":
            self._row, self._column = self._row + 1, 0
        elif tag == "table":
            self._covered_until.clear()
        elif tag == "img" and (description := dict(attrs).get("alt")):
            self.parts.append(f" {description} ")
        self._at_edge(tag, opens=True)

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_by:
            self._hidden_by = ""
        self._at_edge(tag, opens=False)

    def handle_data(self, data: str) -> None:
        if not self._hidden_by:
            self.parts.append(data if self._is_preformatted else re.sub(r"\s+", " ", data))

    def _start_cell(self, columns: int, rows: int) -> None:
        """Places that a wider or taller cell covers stay empty, so that each value is under its heading."""
        while self._covered_until.get(self._column, 0) > self._row:
            self._column += 1
            self.parts.append(" | ")
        self.parts.append(" | ")
        self._covered_until.update(dict.fromkeys(range(self._column, self._column + columns), self._row + rows))
        self._column += 1

    def _at_edge(self, tag: str, opens: bool) -> None:
        if tag in (*_CELLS, "tr", "table"):
            self._is_in_cell = opens and tag in _CELLS
        if tag == "pre":
            self._is_preformatted = opens
        if tag in _LINES:
            self.parts.append(" " if self._is_in_cell else "\n")
