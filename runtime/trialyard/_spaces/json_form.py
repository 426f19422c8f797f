"""The JSON form of messages and values, which is the same wherever trialyard shows them.

Messages use their proto field names, include default values and write integers as numbers. Enums
are names and bytes are base64. JSON has no NaN or infinity, so those are the texts "NaN",
"Infinity" and "-Infinity".
"""

import base64
import math
import struct
from collections.abc import Mapping
from itertools import repeat
from typing import Any

from google.protobuf import json_format, message_factory
from google.protobuf.message import Message

from trialyard._spaces.descriptors import message_model
from trialyard._spaces.model import ValueType
from trialyard._spaces.space import DECODE_ERRORS, VALUE
from trialyard._spaces.values import from_torch

_AS_THEY_ARE = frozenset([int, str, bool])
_WIDER_THAN_PYTHON = {"g": float, "G": complex}  # `tolist` leaves long doubles as they are
_FLOAT32 = struct.Struct("f")


def to_json(value: Any, pool: Any = None) -> Any:
    """The JSON form of a value. `pool` has the types inside an `Any`."""
    if type(value) is dict:
        written = value.copy()
        for key, item in value.items():
            if type(item) not in _AS_THEY_ARE:
                written[key] = to_json(item, pool)
        return written
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else _non_finite(value)
    if isinstance(value, Message):
        descriptor = value.DESCRIPTOR
        return _message(value, message_model(descriptor), pool or descriptor.file.pool)
    if isinstance(value, Mapping):
        return to_json(dict(value), pool)
    if isinstance(value, list | tuple):
        return list(map(to_json, value, repeat(pool)))
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, complex):
        return to_json([value.real, value.imag])
    value = from_torch(value)
    if value.dtype.char in _WIDER_THAN_PYTHON:  # only NumPy is left
        value = value.astype(_WIDER_THAN_PYTHON[value.dtype.char])
    plain = value.tolist()
    return plain if value.dtype.kind in "biu" else to_json(plain)


def held_value(message: Message) -> Any:
    """Decode a `Value` that is a field of a message, which parsing has left unchecked."""
    data = message.SerializeToString()
    try:
        return VALUE.decode(data)
    except DECODE_ERRORS:
        return {"content": data}


def _message(message: Any, model: ValueType, pool: Any) -> Any:
    name = model.name
    if name == VALUE.name:
        return to_json(held_value(message))
    if name.startswith("google.protobuf."):
        if name == "google.protobuf.Any":
            return _any(message, pool)
        if model.is_wrapper:
            return _typed(message.value, model.in_json, pool)
        try:
            return json_format.MessageToDict(message, preserving_proto_field_name=True)
        except (ValueError, OverflowError, json_format.Error):
            pass  # out of its JSON form's range, so shown field by field
    return {
        name: _typed(getattr(message, name), field.type, pool)
        for name, field in model.fields.items()
        if not field.has_presence or message.HasField(name)
    }


def _any(packed: Any, pool: Any) -> dict[str, Any]:
    if not packed.type_url:
        return {}
    name = packed.type_url.rpartition("/")[2]
    try:
        if name == VALUE.name:
            return {"@type": packed.type_url, "value": to_json(VALUE.decode(packed.value))}
        inner_type = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
        inner = to_json(inner_type.FromString(packed.value), pool)
    except (KeyError, RecursionError, *DECODE_ERRORS):
        return {"@type": packed.type_url, "content": to_json(packed.value)}
    return {"@type": packed.type_url, **(inner if isinstance(inner, dict) else {"value": inner})}


def _typed(value: Any, model: ValueType, pool: Any) -> Any:
    kind = model.kind
    if kind == "enum":
        return model.names.get(value, value)
    if type(value) in _AS_THEY_ARE:
        return value
    if kind == "object":
        return _message(value, model, pool)
    if kind == "array":
        element = model.element
        return [_typed(item, element, pool) for item in value]
    if kind == "map":
        return {_key(key): _typed(value[key], model.element, pool) for key in sorted(value)}
    if model.dtype == "float32" and math.isfinite(value):
        return _shortest_float32(value)
    return to_json(value, pool)


def _shortest_float32(value: float) -> float:
    """The shortest number that rounds to this one: 0.1 for the 0.10000000149 of a float field."""
    for digits in range(6, 9):
        short = float(f"{value:.{digits}g}")
        if abs(short) < 3.4e38 and _FLOAT32.unpack(_FLOAT32.pack(short))[0] == value:
            return short
    return float(f"{value:.9g}")


def _key(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


def _non_finite(value: float) -> str:
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
