"""The arrays in an observation that are images, as a page is sent them."""

import base64
from collections.abc import Callable
from typing import Any

from trialyard._core.ticks import PNG
from trialyard._sessions import png
from trialyard._spaces.json_form import to_json

_LEAST_SIDE = 32
"""A smaller array is more likely a board, whose numbers say more than its colours."""


def image_json(pixels: Any) -> dict[str, str]:
    data = base64.b64encode(png.encode_png(png.pixels_of(pixels))).decode()
    return {"$image": f"data:{PNG};base64,{data}"}


def with_images(value: Any, show: Callable[[Any], Any] = image_json) -> Any:
    """Return the JSON form of a value, with `{"$image": URL}` for each array that is an image."""
    if isinstance(value, dict):
        return {key: with_images(item, show) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_images(item, show) for item in value]
    return to_json(value) if (pixels := _image(value)) is None else show(pixels)


def image_bytes(value: Any) -> int:
    """Return the size of all the images in a value, as arrays."""
    if isinstance(value, dict | list | tuple):
        return sum(map(image_bytes, value.values() if isinstance(value, dict) else value))
    return 0 if _image(value) is None else int(value.nbytes)


def _image(value: Any) -> Any:
    """Return an array of bytes by row, column and perhaps channel, or None if it is no image."""
    if getattr(value, "dtype", None) != "uint8" or value.ndim not in (2, 3):
        return None
    if value.ndim == 3 and value.shape[2] not in (1, 3, 4):
        if value.shape[0] in (1, 3):
            value = value.transpose(1, 2, 0)
        else:  # a stack of grey frames, which are shown side by side
            is_stack = value.shape[0] <= 8 and min(value.shape[1:]) >= _LEAST_SIDE
            value = value.transpose(1, 0, 2).reshape(value.shape[1], -1) if is_stack else None
    if value is None or min(value.shape[:2]) < _LEAST_SIDE:
        return None
    return value if value.shape[0] * value.shape[1] <= png.MOST_PIXELS else None
