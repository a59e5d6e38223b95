"""Prepares plots for models that can see."""

import base64
import contextlib
import io
from collections.abc import Sequence
from pathlib import Path

from .base import Image

MAX_PER_ACTION = 4
MAX_SIDE = 1280
MAX_PIXELS = 50_000_000


def load_images(paths: Sequence[Path]) -> tuple[Image, ...]:
    """Scale the first few. They come from the sandbox, so they are drawn anew, not passed on."""
    from PIL import Image as Pillow

    images = []
    for path in paths[:MAX_PER_ACTION]:
        unreadable = (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError)
        with contextlib.suppress(*unreadable), Pillow.open(path, formats=["PNG", "JPEG"]) as picture:
            if picture.width * picture.height <= MAX_PIXELS:
                picture.thumbnail((MAX_SIDE, MAX_SIDE))
                buffer = io.BytesIO()
                picture.convert("RGBA").save(buffer, "PNG")
                images.append(Image(base64.b64encode(buffer.getvalue()).decode()))
    return tuple(images)
