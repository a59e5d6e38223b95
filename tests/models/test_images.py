import base64
import io
import random

import pytest
from PIL import Image, ImageOps

from freeact_reflexion.models.images import load_images


def sent(path):
    return base64.b64decode(load_images([path])[0].data)


def test_a_photo_is_sent_upright_and_without_its_metadata(here):
    photo, exif = Image.new("RGB", (40, 20), "blue"), Image.Exif()
    photo.paste("red", (0, 0, 20, 20))
    exif[0x0112], exif[0x010F] = 6, "A camera"  # To be turned clockwise.
    photo.save(here / "photo.jpg", exif=exif)
    picture = Image.open(io.BytesIO(sent(here / "photo.jpg")))
    assert picture.size == (20, 40)
    assert picture.getpixel((10, 5))[0] > 200
    assert not picture.getexif()


def test_a_photo_that_compresses_badly_stays_under_the_services_limits(here):
    Image.frombytes("RGB", (1280, 1280), random.Random(0).randbytes(3 * 1280**2)).save(here / "noise.png")
    assert 10**6 < len(sent(here / "noise.png")) <= 2_500_000


@pytest.mark.parametrize("orientation", range(9))
def test_every_orientation_is_undone_even_beside_a_mistyped_tag(here, orientation):
    exif = Image.Exif()
    exif[0x0112], exif[0x0128] = orientation, 2
    Image.frombytes("RGB", (3, 2), bytes(range(0, 180, 10))).save(here / "photo.jpg", exif=exif)
    upright = ImageOps.exif_transpose(Image.open(here / "photo.jpg")).tobytes()
    as_number, as_text = b"\x01\x28\x00\x03", b"\x01\x28\x00\x02"
    data = (here / "photo.jpg").read_bytes()
    assert as_number in data
    (here / "photo.jpg").write_bytes(data.replace(as_number, as_text))
    assert Image.open(io.BytesIO(sent(here / "photo.jpg"))).tobytes() == upright
