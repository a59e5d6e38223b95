"""Lays tables out, so that figures line up and a wide one scrolls on a screen and shrinks on paper."""

import itertools
import re
from html import escape
from typing import TYPE_CHECKING

from rich.cells import cell_len

from ....common.optional import RICH_OUTPUT
from ....common.printed_tables import fit_tables

if TYPE_CHECKING:
    import turbohtml

_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?[-−]?\d[\d,. ']*(e[-+]?\d+)?\s?[%kKM€)]?|NaN|nan|<NA>|[-–—]?")  # noqa: RUF001
_COLUMNS = re.compile(r"\S(?: {2,}|\t| ?[|│┆] ?)\S|^[-=+|:─-╿ ]{5,}$")
# A browser takes these from another font, in which they are not two columns wide.
_WIDE_CHARACTERS = re.compile(r"[\u2e80-\ud7a3\uff01-\uff60]{1,20}")
SHORT_CELL = 20
PAGE_CHARACTERS = 104


def holds_table(text: str) -> bool:
    """Whether a line of printed text is set in columns, below another such line or an indented header."""
    pairs = itertools.pairwise(text.split("\n"))
    return any(_COLUMNS.search(row) and (above.startswith("  ") or _COLUMNS.search(above)) for above, row in pairs)


def frames_in(text: str) -> str:
    """Only the data frames: lines of one length. The rows of a displayed HTML table start with a bar."""
    runs = ("\n".join(run) for _, run in itertools.groupby(text.split("\n"), len))
    return "\n\n".join(run for run in runs if holds_table(run) and not run.startswith("|"))


def printed(text: str) -> str:
    text = fit_tables(text, PAGE_CHARACTERS)
    width = max(map(cell_len, text.expandtabs().split("\n")))
    html = _WIDE_CHARACTERS.sub(lambda run: f'<span style="width: {cell_len(run[0])}ch">{run[0]}</span>', escape(text))
    return f'<div class="wide" style="--characters: {width}"><pre>\n{html}</pre></div>'


def with_tables_laid_out(html: str) -> str:
    """`html` is already inert."""
    if "<table" not in html or not RICH_OUTPUT.is_installed():
        return html
    import turbohtml

    fragment = turbohtml.parse_fragment(html)
    for table in fragment.select("table:not(table table)"):
        rows = [row.select("th, td") for row in table.select("tr")]
        # Columns are counted from the right, since an index on the left may span rows.
        columns: dict[int, list[turbohtml.Element]] = {}
        for row in rows:
            for number, cell in enumerate(reversed(row)):
                columns.setdefault(number, []).append(cell)
        width = sum(map(_lay_out_column, columns.values()))
        table.wrap(turbohtml.Element("div", {"class": "wide", "style": f"--characters: {width}"}))
    return fragment.inner_html


def _lay_out_column(cells: "list[turbohtml.Element]") -> int:
    """Return about how many characters wide it has to be."""
    values = [cell.text.strip() for cell in cells if cell.tag == "td"]
    is_numeric = any(values) and all(len(value) < 40 and _NUMBER.fullmatch(value) for value in values)
    widths = [cell_len(cell.text.strip()) for cell in cells]
    for cell, width in zip(cells, widths, strict=True):
        if is_numeric:
            cell.add_class("number")
        if width > SHORT_CELL:
            cell.add_class("long")
    return min(SHORT_CELL, max(widths)) + 2
