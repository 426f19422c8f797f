"""Arrays on the wire: raw bytes with a dtype and a shape. A malformed one raises `ValueError`."""

import sys
from typing import Any

import numpy as np

from trialyard._spaces.own_values import Own, as_given, decode_own
from trialyard._spaces.rows.arrays import NUMERIC, Array, Arrays, objects
from trialyard._spaces.values import read_tensor
from trialyard._wire.link_pb2 import VectorArrays
from trialyard._wire.value_pb2 import Tensor

_SURROGATES = 0xD800 >> 11


def write_array(tensor: Tensor, array: Array) -> None:
    tensor.dtype = array.dtype.str
    tensor.shape.extend(array.shape)
    tensor.data = array.tobytes()


def read_array(tensor: Tensor, dtype: Any, *shape: int) -> Array:
    """Read an array that must have this dtype and shape. A last length of -1 allows any."""
    array = _numbers(tensor)
    wanted = shape[:-1] + array.shape[-1:] if shape[-1] < 0 else shape
    if array.shape != wanted or array.ndim != len(shape) or array.dtype != dtype:
        given = f"{array.dtype} of the shape {list(array.shape)}"
        raise ValueError(f"{given} came in place of {np.dtype(dtype)} of the shape {list(shape)}")
    return array


def write_arrays(message: VectorArrays, tree: Arrays) -> None:
    if type(tree) is dict or type(tree) is tuple:
        parts = message.dict if type(tree) is dict else message.tuple
        parts.keys.extend(tree if type(tree) is dict else ())
        parts.SetInParent()
        for part in tree.values() if type(tree) is dict else tree:
            write_arrays(parts.parts.add(), part)
    elif tree is None:
        return
    elif tree.dtype.kind == "U":
        write_array(message.text, np.ascontiguousarray(tree)[..., None].view(np.uint32))
    elif tree.dtype.kind == "O":
        for cell in tree:
            message.objects.is_own.append(is_own := isinstance(cell, Own))
            message.objects.payloads.append(bytes(as_given(cell.value if is_own else cell)))
    else:
        write_array(message.numbers, tree)


def read_arrays(message: VectorArrays, count: int) -> Arrays:
    """Read arrays that must have so many rows. Give None if none were written."""
    kind = message.WhichOneof("kind")
    if kind is None:
        return None
    if kind in ("dict", "tuple"):
        parts = [read_arrays(part, count) for part in getattr(message, kind).parts]
        if any(part is None for part in parts):
            raise ValueError("a part has no array")
        return tuple(parts) if kind == "tuple" else dict(zip(message.dict.keys, parts, strict=True))
    if kind == "objects":
        cells = zip(message.objects.payloads, message.objects.is_own, strict=True)
        array = objects([_object(payload, is_own) for payload, is_own in cells])
    else:
        array = _numbers(message.numbers) if kind == "numbers" else _text(message.text)
    if array.shape[:1] != (count,):
        raise ValueError(f"an array of the shape {list(array.shape)} has not {count} rows")
    return array


def _numbers(tensor: Tensor) -> Array:
    array: Array = read_tensor(tensor)
    if array.dtype.kind not in NUMERIC:
        raise ValueError(f"an array has the dtype {array.dtype}")
    # NumPy takes a boolean to be 0 or 1, and some arithmetic goes wrong with any other byte.
    return np.asarray(array.view(np.uint8) != 0) if array.dtype.kind == "b" else array


def _text(tensor: Tensor) -> Array:
    points = _numbers(tensor)
    if points.dtype != np.uint32 or points.ndim < 2 or not points.shape[-1]:
        raise ValueError("a text is not made of code points")
    if ((points > sys.maxunicode) | (points >> 11 == _SURROGATES)).any():
        raise ValueError("a text is not valid Unicode")
    return points.view(f"U{points.shape[-1]}")[..., 0]


def _object(payload: bytes, is_own: bool) -> Any:
    if not isinstance(own := decode_own(payload), Own):
        raise ValueError("an object has no notes")
    return own if is_own else own.value
