"""Renders an answer's Markdown. HTML in it stays text, and no picture is fetched."""

import re
from collections.abc import Callable, Sequence
from html import escape
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """A link that cannot be followed is shown as its text, not as its Markdown."""
        return True


def render_markdown(text: str, picture: Callable[[str, str], str]) -> str:
    """`picture` is given an image's address and description, and returns the HTML to stand for it."""
    parser = _Parser("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])

    def image(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
        token = tokens[index]
        return picture(unquote(str(token.attrGet("src"))), token.content)

    def words(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
        """A table's cell has no other way to break a line."""
        return "<br>".join(map(escape, re.split("<br ?/?>", tokens[index].content)))

    parser.add_render_rule("image", image)
    parser.add_render_rule("text", words)
    blocks = parser.parse(text)
    for block in blocks:
        if block.type in ("heading_open", "heading_close"):  # The page's own headings are h1 and h2.
            block.tag = f"h{min(6, max(3, int(block.tag[1]) + 1))}"
        _unlink(block.children or [])
    return str(parser.renderer.render(blocks, parser.options, {}))


def _unlink(tokens: list[Token]) -> None:
    """Only links to the web and to mail lead anywhere from a colleague's machine."""
    is_dead = False
    for token in tokens:
        if token.type == "link_open":
            is_dead = not _LINK.match(str(token.attrGet("href")))
        if token.type in ("link_open", "link_close") and is_dead:
            token.hidden = True
