"""The shapes of arrays and of mappings of them, however they were given. It needs only NumPy."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trialyard._spaces.json_form import to_json
from trialyard._spaces.shapes import GYM_KEY, Shape


def array_shape(
    kind: str, dtype: Any, size: tuple[int, ...], low: Any, high: Any, **more: Any
) -> Shape:
    """`kind` is the name of the Gymnasium class, and `more` has its further arguments."""
    dtype, low, high = np.dtype(dtype), np.asarray(low), np.asarray(high)
    shape: Shape = {"type": {"f": "number", "b": "boolean"}.get(dtype.kind, "integer")}
    if dtype.kind != "b" and low.size:
        limits = {"minimum": low.min().item(), "maximum": high.max().item()}
        shape |= {keyword: limit for keyword, limit in limits.items() if np.isfinite(limit)}
    for length in reversed(size):
        shape = {"type": "array", "items": shape, "minItems": int(length), "maxItems": int(length)}
    notes = {"kind": kind, "dtype": dtype.name, "shape": to_json(size), **more}
    return {**shape, GYM_KEY: {**notes, "low": _compact(low), "high": _compact(high)}}


def mapping_shape(fields: Mapping[str, Shape], keys: list[Any]) -> Shape:
    """`keys` are those of the `Dict` itself, which need not be text."""
    return {
        "type": "object",
        "properties": dict(fields),
        "required": list(fields),
        "additionalProperties": False,
        GYM_KEY: {"kind": "Dict", "keys": to_json(keys)},
    }


def _compact(bound: Any) -> Any:
    """A bound as one number if all its cells are equal, since an image has a cell per pixel."""
    return to_json(bound.flat[0] if bound.size and (bound == bound.flat[0]).all() else bound)
