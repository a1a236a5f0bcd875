"""ImageDecoder beside Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from support.build import codes
from support.tables import call, check, check_refusal, table


def encoded(kind, mode="RGB", size=(23, 17), **options):
    image, file = Image.fromarray(codes(np.uint8, size[1], size[0], 4)).convert(mode), io.BytesIO()
    image.save(file, kind, **options)
    return np.frombuffer(file.getvalue(), np.uint8)


def by_pillow(model, feed):
    (file,), attributes = feed.values(), model.graph.node[0].attribute
    image, order = Image.open(io.BytesIO(file.tobytes())).convert("RGB"), attributes[0].s if attributes else b"RGB"
    return (
        np.array(image.convert("L"))[..., None]
        if order == b"Grayscale"
        else np.array(image)[..., :: -1 if order == b"BGR" else 1]
    )


FILES = [
    *(encoded("PNG", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
    *(encoded("BMP", mode) for mode in ("RGB", "L", "P", "1")),
    *(encoded("PPM", mode) for mode in ("RGB", "L")),
    *(encoded("JPEG", subsampling=factor, progressive=in_steps) for factor in (0, 1, 2) for in_steps in (False, True)),
    encoded("JPEG", "L"),
    encoded("WEBP", lossless=True),
    *(encoded(kind, size=(400, 300), lossless=True) for kind in ("PNG", "JPEG", "BMP", "PPM", "WEBP")),
]


@table(
    "case",
    [
        *(call("ImageDecoder", file) for file in FILES),
        *(call("ImageDecoder", FILES[0], pixel_format=order) for order in ("BGR", "Grayscale")),
    ],
)
def test_it_gives_pillows_pixels(case):
    check(case, by_pillow, 0)


@pytest.mark.parametrize(
    "file", [np.uint8([]), np.uint8([1, 2, 3]), FILES[0][:300], FILES[6][:300], FILES[12][:300]], ids=len
)
def test_a_damaged_file_gives_an_empty_image(file):
    check(call("ImageDecoder", file), np.zeros((0, 0, 3), np.uint8))


def huge_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 60000, 60000, 8, 2, 0, 0, 0)
    return np.frombuffer(
        FILES[0][:12].tobytes() + header + struct.pack(">I", zlib.crc32(header)) + FILES[0][33:].tobytes(), np.uint8
    )


@pytest.mark.parametrize(
    ("file", "phrase"),
    [
        (encoded("TIFF"), "a TIFF"),
        (encoded("WEBP"), "lossy"),
        (encoded("JPEG2000"), "JPEG 2000"),
        (encoded("PPM", "1"), "rare kind"),
        (huge_png(), "more than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_it_cannot_decode_is_named(file, phrase):
    check_refusal(call("ImageDecoder", file), phrase)
