"""Prepares plots for models that can see."""

import base64
import contextlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .base import Image

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_PER_ACTION = 4
MAX_SIDE = 1280
MAX_PIXELS = 50_000_000
# Anthropic refuses an image of over 5 MB in base64, which a photo can reach as a PNG.
MAX_BYTES = 2_500_000

_ORIENTATION = 0x0112
_TO_UPRIGHT = {
    2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_270", 7: "TRANSVERSE",
    8: "ROTATE_90",
}  # fmt: skip


def load_images(paths: Sequence[Path]) -> tuple[Image, ...]:
    """Scale the first few. They come from the sandbox, so they are drawn anew, not passed on."""
    from PIL import Image as Pillow

    images = []
    for path in paths[:MAX_PER_ACTION]:
        unreadable = (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError)
        with contextlib.suppress(*unreadable), Pillow.open(path, formats=["PNG", "JPEG"]) as picture:
            if picture.width * picture.height <= MAX_PIXELS:
                picture.thumbnail((MAX_SIDE, MAX_SIDE))
                # `ImageOps.exif_transpose` also writes the metadata anew, and fails on that of some cameras.
                turn = _TO_UPRIGHT.get(picture.getexif().get(_ORIENTATION, 1))
                upright = picture.transpose(Pillow.Transpose[turn]) if turn else picture
                images.append(_encoded(upright.convert("RGBA" if upright.has_transparency_data else "RGB")))
    return tuple(images)


def _encoded(picture: "Picture") -> Image:
    picture.info.clear()  # A photo's metadata says where it was taken.
    while True:
        buffer = io.BytesIO()
        picture.save(buffer, "PNG")
        if buffer.tell() <= MAX_BYTES:
            return Image(base64.b64encode(buffer.getvalue()).decode())
        picture.thumbnail((picture.width * 0.8, picture.height * 0.8))
