"""Shows a displayed object: as an image, as a file for the user with its text for the model, or as text."""

from __future__ import annotations

import base64
import json
import re
from typing import Any

from . import host

FILE_KINDS = {"image/svg+xml": ".svg", "text/html": ".html"}

# The first release saved no files and left libraries' settings alone. Its skills' stored cases expect that output.
as_first_release = False

_SAYS_NOTHING = re.compile(r"(<[^\n]*>)?")


def show(data: dict[str, Any]) -> None:
    """`data` holds one object in several forms, by MIME type."""
    for kind in ("image/png", "image/jpeg"):
        if kind in data:
            image = data[kind]
            encoded = base64.b64encode(image).decode() if isinstance(image, bytes) else image
            try:
                host.call("display_data", {"data": {"image/png": encoded}})
            except host.HostError as error:
                print(f"[image not saved: {error}]")
            return
    text = data.get("text/markdown", data.get("text/plain"))
    if not as_first_release and (file_kind := next((kind for kind in FILE_KINDS if data.get(kind)), None)):
        from .markup import text_of

        source = data[file_kind]
        markup = source.decode(errors="replace") if isinstance(source, bytes) else str(source)
        save(FILE_KINDS[file_kind], markup)
        if _SAYS_NOTHING.fullmatch(str(text or "")):
            text = text_of(markup)
    elif not as_first_release and _SAYS_NOTHING.fullmatch(str(text or "")):
        if "application/json" in data:
            text = json.dumps(data["application/json"], ensure_ascii=False, default=str)
        text = data.get("text/latex", text)
    if text is not None:
        print(text)


def save(suffix: str, text: str) -> None:
    """Have the host keep a file in its folder of outputs."""
    try:
        host.call("display_file", {"suffix": suffix, "text": text})
    except host.HostError as error:
        print(f"[file not saved: {error}]")


def is_plain(value: Any) -> bool:
    """Whether this is a table, an array or a scikit-learn model. Their HTML says no more than their text does."""
    return hasattr(type(value), "shape") or hasattr(type(value), "get_params")
