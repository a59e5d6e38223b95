"""What a tool call came to, and its form in the protocol."""

from dataclasses import dataclass
from typing import Any

from mcp.types import CallToolResult, ContentBlock, ImageContent, TextContent

from ...common.masking import without_surrogates
from ...models.base import Image


@dataclass(frozen=True)
class ToolResult:
    """`notices` follow the `text` in a block of their own, so that a program can tell them from the code's output."""

    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    notices: tuple[str, ...] = ()
    data: dict[str, Any] | None = None

    def encoded(self) -> CallToolResult:
        content: list[ContentBlock] = [_text(self.text)]
        content += [ImageContent(type="image", data=image.data, mimeType="image/png") for image in self.images]
        if self.notices:
            content.append(_text("\n".join(self.notices)))
        # Some hosts show their model only the structured form, if there is one.
        data = self.data and {**self.data, "notices": list(self.notices)}
        return CallToolResult(content=content, structuredContent=_encodable(data), isError=self.is_error)


def _text(text: str) -> TextContent:
    return TextContent(type="text", text=without_surrogates(text))


def _encodable(value: Any) -> Any:
    """A file name that is not UTF-8 would otherwise end the server as the reply is written."""
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_encodable, value))
    return without_surrogates(value) if isinstance(value, str) else value
