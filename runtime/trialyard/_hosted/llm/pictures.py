"""What a vision model is shown: the images in an observation, and the seat's picture."""

import base64
import re
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.extras import require
from trialyard._core.ticks import PNG, Picture
from trialyard._sessions import png
from trialyard._spaces.json_form import to_json

SHOWN = "(a picture)"

_SIGNATURES = {"iVBORw0KGgo": PNG, "/9j/": "image/jpeg"}
"""Each image format, by the first characters of any of its files in base64."""
_BASE64 = re.compile(r"[A-Za-z0-9+/]{40,}=*")
_DATA_URL = re.compile(r"data:image/(png|jpeg|webp|gif);base64,")
_CHANNELS = (1, 3, 4)
_MOST_CELLS_OF_A_BOARD = 4_096


def without_images(observation: Any, images: list[str]) -> Any:
    """The observation as JSON, with `SHOWN` for each image. Their URLs are added to `images`."""

    def visit(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: visit(item) for key, item in value.items()}
        if isinstance(value, str) and (url := _file_url(value)):
            images.append(url)
            return SHOWN
        if not isinstance(value, list):
            return value
        if (pixels := _pixels(value)) is None:
            return list(map(visit, value))
        images.append(picture_url(Picture(PNG, png.encode_png(png.pixels_of(pixels)))))
        return SHOWN if pixels.size > _MOST_CELLS_OF_A_BOARD else value  # it may be a board

    return visit(to_json(observation))


def picture_url(picture: Picture) -> str:
    if picture.media_type != PNG:
        raise UsageError(
            "The seat's picture is an SVG, which models' servers do not take. Have the environment "
            'draw PNG bytes or an RGB array, or turn "pictures" off.'
        )
    return f"data:{PNG};base64,{base64.b64encode(picture.data).decode()}"


def _file_url(text: str) -> str | None:
    for start, media_type in _SIGNATURES.items():
        if text.startswith(start) and _BASE64.fullmatch(text):
            return f"data:{media_type};base64,{text}"
    return text if _DATA_URL.match(text) else None


def _pixels(rows: list[Any]) -> Any:
    """The lists as an array of rows, columns and perhaps channels. None if they are no image."""
    sizes, cell = [], rows
    while isinstance(cell, list) and cell:
        sizes.append(len(cell))
        cell = cell[0]
    if len(sizes) not in (2, 3) or not isinstance(cell, int | float):
        return None
    require("gym", "numpy")
    import numpy

    try:
        pixels = numpy.array(rows)
    except ValueError:
        return None
    if pixels.dtype.kind not in "iuf" or not 0 <= pixels.min() <= pixels.max() <= 255:
        return None
    is_large = pixels.size > _MOST_CELLS_OF_A_BOARD
    if pixels.ndim == 2:
        return pixels if is_large else None
    if sizes[2] in _CHANNELS:
        return pixels
    return pixels.transpose(1, 2, 0) if is_large and sizes[0] in _CHANNELS else None
