"""Markdown for a terminal of any width. rich's own tables cut cells short, and so lose digits."""

import itertools
import re
from typing import ClassVar
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Heading, Markdown, MarkdownElement, TableElement
from rich.table import Table
from rich.text import Text

from ...common.printed_tables import GAP, group_columns
from ...common.text import one_line, visible

# A value up to this wide is not wrapped.
SHORT_VALUE = 20
_RULED = box.Box("    \n    \n ── \n    \n    \n    \n    \n    \n")


class _Table(TableElement):
    """One that is too wide is shown in parts, each with the first column."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        assert self.header and self.header.row
        rows = [
            [cell.content for cell in row.cells] for row in (self.header.row, *(self.body.rows if self.body else ()))
        ]
        columns = [list(column) for column in zip(*rows, strict=True)]
        room = options.max_width
        least = [min(_least_width(column), max(2, (room - GAP) // 2)) for column in columns]
        for number, group in enumerate(group_columns(least, room)):
            most = [max(map(_width, columns[index])) for index in group]
            widths = _share([least[index] for index in group], most, room - GAP * (len(group) - 1))
            table = Table(box=_RULED, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False, border_style="dim")
            for index, width in zip(group, widths, strict=True):
                table.add_column(columns[index][0], width=width, overflow="fold")
            for row in rows[1:]:
                table.add_row(*(row[index] for index in group))
            if number:
                yield Text()
            yield table


def _width(cell: Text) -> int:
    return max(map(cell_len, cell.plain.split("\n")))


def _least_width(column: list[Text]) -> int:
    words = (cell_len(word) for cell in column for word in cell.plain.split())
    return max([1, *words, *(min(_width(cell), SHORT_VALUE) for cell in column[1:])])


def _share(least: list[int], most: list[int], room: int) -> list[int]:
    """Give what room is left to the columns, first to those that need little to stop wrapping."""
    widths = list(least)
    wanting = sorted((index for index in range(len(least)) if most[index] > least[index]), key=most.__getitem__)
    for served, index in enumerate(wanting):
        widths[index] = min(most[index], least[index] + max(0, room - sum(widths)) // (len(wanting) - served))
    return widths


class _Heading(Heading):
    """At the left, where it still is after the window has been resized."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class Page(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "table_open": _Table,
        "heading_open": _Heading,
    }

    def __init__(self, text: str, code_theme: str) -> None:
        super().__init__("", code_theme=code_theme, hyperlinks=False)
        # With HTML on, anything in angle brackets would vanish. So would link definitions.
        parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("reference")
        self.parsed = parser.parse(text)
        for before, block in itertools.pairwise(self.parsed):
            for token in block.children or []:
                _adapt(token, is_in_cell=before.type in ("th_open", "td_open"))


def _adapt(token: Token, is_in_cell: bool) -> None:
    if token.type == "softbreak":
        token.type = "hardbreak"
    elif token.type == "image":  # rich would show an emoji, and not where the picture is.
        address = one_line(unquote(str(token.attrGet("src"))), 200)
        token.type, token.children = "text", None
        token.content = visible(f"{token.content} ({address})" if token.content else address)
    elif token.type == "text" and is_in_cell:
        token.content = re.sub("<br ?/?>", "\n", token.content)
