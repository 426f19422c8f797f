"""Plain Python and NumPy values to and from `trialyard.v1.Value`."""

import math
import sys
from collections.abc import Mapping
from typing import Any

from trialyard._core.errors import UsageError
from trialyard._wire.value_pb2 import Tensor, Value

# Each level takes up to three of the 100 nested messages that protobuf will parse.
MAX_DEPTH = 30
_TENSOR_KINDS = "biufc"


def encode_value(value: object) -> bytes:
    message = Value()
    try:
        _fill(message, value, 0)
    except UnicodeEncodeError:
        raise UsageError("A Value's text must be valid Unicode. Send this as bytes.") from None
    return message.SerializeToString()


def decode_value(data: bytes) -> Any:
    return _read(Value.FromString(data))


def _fill(message: Value, value: object, depth: int) -> None:
    if value is None:
        message.null = True
    elif isinstance(value, bool):
        message.boolean = value
    elif isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise UsageError("A Value holds integers of up to 64 bits. Send larger ones as text.")
        message.integer = value
    elif isinstance(value, float):
        message.number = value
    elif isinstance(value, str):
        message.text = value
    elif isinstance(value, bytes | bytearray | memoryview):
        message.data = bytes(value)
    elif depth >= MAX_DEPTH:
        raise UsageError(f"A Value may be nested {MAX_DEPTH} deep. Does this one contain itself?")
    elif isinstance(value, list | tuple):
        message.list.SetInParent()
        for item in value:
            _fill(message.list.values.add(), item, depth + 1)
    elif isinstance(value, Mapping):
        message.map.SetInParent()
        for key, item in value.items():
            if not isinstance(key, str):
                raise UsageError(f"The keys of a Value must be text, but one is {key!r}.")
            message.map.keys.append(key)
            _fill(message.map.values.add(), item, depth + 1)
    else:
        _fill_from_numpy(message, value, depth)


def _fill_from_numpy(message: Value, value: Any, depth: int) -> None:
    # Whoever holds an array has imported NumPy already; nobody else should pay for it.
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray) and value.dtype.kind in _TENSOR_KINDS:
        message.tensor.dtype = value.dtype.str
        message.tensor.shape.extend(value.shape)
        message.tensor.data = value.tobytes()
    elif numpy and isinstance(value, numpy.ndarray | numpy.generic):
        _fill(message, value.tolist(), depth + 1)
    else:
        raise UsageError(
            f"A Value cannot hold a {type(value).__name__}. Use None, a boolean, a number, text, "
            "bytes, a NumPy array, or lists and dicts of these."
        )


def _read(message: Value) -> Any:
    kind = message.WhichOneof("kind")
    if kind is None or kind == "null":
        return None
    if kind == "list":
        return [_read(item) for item in message.list.values]
    if kind == "map":
        return dict(zip(message.map.keys, map(_read, message.map.values), strict=True))
    if kind == "tensor":
        return _read_tensor(message.tensor)
    return getattr(message, kind)


def _read_tensor(tensor: Tensor) -> Any:
    try:
        import numpy
    except ImportError:
        raise UsageError("Reading a tensor needs NumPy: pip install numpy") from None
    order, kind, size = tensor.dtype[:1], tensor.dtype[1:2], tensor.dtype[2:]
    if not (size.isdigit() and order in "<>|" and kind in _TENSOR_KINDS):
        raise ValueError(f"{tensor.dtype!r} is not a numeric tensor type")
    try:
        dtype = numpy.dtype(tensor.dtype)
    except TypeError as error:
        raise ValueError(str(error)) from None
    data = bytearray(tensor.data)  # so that the array is writable
    if math.prod(tensor.shape) * dtype.itemsize != len(data):
        raise ValueError("a tensor's data does not fit its shape")
    return numpy.frombuffer(data, dtype).reshape(tuple(tensor.shape))
