"""Encodes arrays of pixels as PNG files."""

import struct
import zlib
from typing import Any

from trialyard._base.errors import UsageError

SIGNATURE = b"\x89PNG\r\n\x1a\n"
MOST_PIXELS = 4096 * 4096
_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # by the number of channels


def pixels_of(array: Any) -> Any:
    """Copy an image as bytes by row, column and channel. Floats run from 0 to 1, or to 255."""
    import numpy

    pixels = numpy.asarray(array)
    if pixels.ndim == 2:
        pixels = pixels[:, :, None]
    is_image = pixels.ndim == 3 and pixels.shape[2] in _COLOUR_TYPES and pixels.size
    if not is_image or pixels.dtype.kind not in "biuf":
        raise UsageError(
            "A picture's array holds numbers in the shape (height, width, 3), "
            f"not {pixels.dtype} in the shape {numpy.shape(array)}."
        )
    if pixels.shape[0] * pixels.shape[1] > MOST_PIXELS:
        raise UsageError(f"A picture may have {MOST_PIXELS:,} pixels. Draw it smaller.")
    if pixels.dtype.kind in "bf":
        pixels = numpy.nan_to_num(pixels.astype("float32"))
        pixels = numpy.rint(pixels * 255 if pixels.max() <= 1 else pixels)
    if pixels.dtype != "uint8":
        pixels = pixels.clip(0, 255)
    return pixels.astype("uint8", order="C")


def encode_png(pixels: Any) -> bytes:
    """Encode the result of `pixels_of`."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8, _COLOUR_TYPES[channels], 0, 0, 0)
    unfiltered = b"".join(b"\0" + row.tobytes() for row in pixels)
    chunks = ((b"IHDR", header), (b"IDAT", zlib.compress(unfiltered, 3)), (b"IEND", b""))
    return SIGNATURE + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in chunks
    )
