"""Turns what an MCP server returns, as JSON, into a value and its attachments."""

import base64
import binascii
from typing import Any

Json = dict[str, Any]


def text_of(content: list[Json]) -> str:
    return "\n".join(part.get("text", f"[{part['type']}]") for part in content)


def packed(content: list[Json], structured: Json | None, reader: str) -> Json:
    """The value is the structured result if there is one, and else the text. `reader` is what reads a link.

    In the text, a resource stands as its own text if it has any, and every other attachment as a label.
    """
    lines: list[str] = []
    attachments: list[Json] = []
    for part in content:
        if part["type"] == "text":
            lines.append(part["text"])
            continue
        body = part.get("resource", part)
        attachments.append(_attachment(body, f".attachments[{len(attachments)}]", reader))
        lines.append(body.get("text", attachments[-1]["label"]))
    text = "\n".join(lines)
    value = text if structured is None else structured["result"] if list(structured) == ["result"] else structured
    if attachments and (value is None or isinstance(value, bool)):  # These cannot have an attribute.
        value = text
    return {"value": value, "attachments": [{**each, "is_in_text": value == text} for each in attachments]}


def _attachment(body: Json, place: str, reader: str) -> Json:
    mime_type, uri = body.get("mimeType", "").partition(";")[0].strip().lower(), body.get("uri", "")
    if body.get("type") == "resource_link":
        about = ", ".join(filter(None, [body.get("name"), body.get("description"), mime_type]))
        label = f"[link to {about}: {f'{reader}({uri!r})' if reader else uri}]"
        return {"mime_type": mime_type, "uri": uri, "data": None, "label": label}
    data = body["text"].encode(errors="replace") if "text" in body else _decoded(body.get("blob", body.get("data")))
    about = ", ".join(filter(None, [uri, mime_type, f"{len(data):,} bytes"]))
    label = f"[{about}: the result's {place}.data]"
    return {"mime_type": mime_type, "uri": uri, "data": base64.b64encode(data).decode(), "label": label}


def _decoded(text: Any) -> bytes:
    """Servers also send a data URL, the alphabet for URLs, or no padding."""
    try:
        return base64.urlsafe_b64decode(f"{str(text).rpartition(',')[2]}==")
    except (binascii.Error, ValueError):
        raise RuntimeError("the server sent an attachment that is not base64") from None
