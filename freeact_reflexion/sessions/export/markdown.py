"""Keeps text that a model, a file or a check wrote from becoming live markup in an export."""

import re
from typing import Any

from markdown_it import MarkdownIt

from ...common.text import fenced

_END = "end of the text"
_HARMLESS_LINK = re.compile(r"https?://|mailto:|#|[^:]*$", re.IGNORECASE)
_CODE_SPAN = re.compile(r"`[^`\n|]*`")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Take every link for one, as some viewers do."""
        return True


def inert(text: str) -> str:
    """The text as it is, or in a code block if it holds HTML, an image or a script link, or leaves a block open."""
    references: dict[str, Any] = {}
    blocks = _Parser("commonmark").parse(f"{text}\n\n{_END}", references)
    tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
    links = (str(token.attrGet("href")) for token in tokens if token.type == "link_open")
    # Viewers differ in what they take for a tag, and in whether a table's bar ends a code span.
    prose = (_CODE_SPAN.sub("", block.content) for block in blocks if block.type == "inline")
    is_harmless = (
        not references.get("references")
        and not any(token.type in ("html_block", "html_inline", "image") for token in tokens)
        and not any(re.search(r"<(?!https?://)[A-Za-z/!?]", part) for part in prose)
        and all(map(_HARMLESS_LINK.match, links))
        and [block.content for block in blocks[-2:-1]] == [_END]
    )
    return text if is_harmless else fenced(text, "text")
