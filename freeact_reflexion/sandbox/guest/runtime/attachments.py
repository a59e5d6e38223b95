"""Results of MCP tools that hold more than text: images, audio, files, and links to resources."""

from __future__ import annotations

import base64
import io
import zlib
from dataclasses import dataclass, field
from typing import Any

from .display import show

_PNG = b"\x89PNG\r\n\x1a\n"
_JPEG = b"\xff\xd8"


@dataclass(frozen=True)
class Attachment:
    """`data` is None for a link, which has to be read from its server."""

    mime_type: str
    uri: str
    data: bytes | None = field(repr=False)

    @property
    def text(self) -> str | None:
        return None if self.data is None else self.data.decode(errors="replace")


# A result is the value that it would be without attachments, and has them as an attribute.
class Text(str):
    pass


class Object(dict):  # type: ignore[type-arg]
    pass


class Array(list):  # type: ignore[type-arg]
    pass


class Integer(int):
    pass


class Number(float):
    pass


_CARRIERS: dict[type, Any] = {str: Text, dict: Object, list: Array, int: Integer, float: Number}


def unpack(value: Any, parts: list[dict[str, Any]]) -> Any:
    """Attach the parts to the value, and show those that are images. Each part has a `label` that describes it."""
    if not parts:
        return value
    attachments = [
        Attachment(part["mime_type"], part["uri"], None if part["data"] is None else base64.b64decode(part["data"]))
        for part in parts
    ]
    for part, attachment in zip(parts, attachments, strict=True):
        if not part["is_in_text"]:
            print(part["label"])
        if attachment.data and attachment.mime_type.startswith("image/"):
            _show_image(attachment.mime_type, attachment.data)
    result = _CARRIERS[type(value)](value)
    result.attachments = attachments
    return result


def _show_image(mime_type: str, data: bytes) -> None:
    """The host reads PNG and JPEG, so other formats are converted. Servers mislabel them, hence the bytes."""
    if data.startswith(_PNG):
        show({"image/png": _without_damaged_metadata(data)})
    elif data.startswith(_JPEG):
        show({"image/jpeg": data})
    elif mime_type == "image/svg+xml":
        show({mime_type: data})
    else:
        try:
            from PIL import Image

            Image.open(io.BytesIO(data)).convert("RGBA").save(png := io.BytesIO(), "PNG")
        except Exception as error:  # The code still gets its result.
            print(f"[{mime_type} not shown: {error}]")
        else:
            show({"image/png": png.getvalue()})


def _without_damaged_metadata(png: bytes) -> bytes:
    """Browsers skip an optional chunk whose checksum is wrong, so servers send such images. Pillow refuses them."""
    kept, start = [_PNG], len(_PNG)
    while start < len(png):
        end = start + 12 + int.from_bytes(png[start : start + 4], "big")
        chunk, start = png[start:end], end
        is_optional = chunk[4:5].islower()
        if not is_optional or zlib.crc32(chunk[4:-4]).to_bytes(4, "big") == chunk[-4:]:
            kept.append(chunk)
    return b"".join(kept)
