"""Type notes: a prefix of an encoded value that says which tuples, sets, keys and dtypes it had.

The prefix is field 15 of a `Value`, so every other reader skips it and gets the plain form.
"""

import sys
from typing import Any

from trialyard._base.limits import DEFAULT_LIMITS, Limits
from trialyard._base.secrets.values import MASK
from trialyard._spaces.plain_forms import IMMUTABLE, plain
from trialyard._spaces.values import decode_value, encode_value

_TAG = b"\x7a"
_SIZE_BYTES = 4
"""The length is a varint, padded to this width so that the notes can be found without a parser."""
_HEADER_BYTES = len(_TAG) + _SIZE_BYTES
_DEEPEST = DEFAULT_LIMITS.value_nesting.value // 2 - 2
_COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


def encode_with_notes(value: Any, limits: Limits) -> bytes:
    notes = encode_value(_notes(value, _DEEPEST))
    plain_form = encode_value(plain(value, limits.value_nesting.value), limits)
    return b"".join([_TAG, _padded_varint(len(notes)), notes, plain_form])


def decode_with_notes(data: bytes) -> Any:
    """Undo `encode_with_notes`, or raise `ValueError`."""
    end = _end_of_notes(data)
    try:
        return _restored(decode_value(data[end:]), decode_value(data[_HEADER_BYTES:end]))
    except (TypeError, LookupError, AttributeError, OverflowError):
        raise ValueError("its notes do not fit its value") from None


def has_notes(data: bytes | None) -> bool:
    return data is not None and data[:1] == _TAG


def notes_in(data: bytes | None) -> bytes:
    """The start of a payload that has its notes, which hold keys but never a value."""
    return data[: _end_of_notes(data)] if data and has_notes(data) else b""


def _padded_varint(number: int) -> bytes:
    *first, last = ((number >> 7 * i) & 0x7F for i in range(_SIZE_BYTES))
    return bytes([*(bits | 0x80 for bits in first), last])


def _end_of_notes(data: bytes) -> int:
    varint = data[len(_TAG) : _HEADER_BYTES]
    return _HEADER_BYTES + sum((byte & 0x7F) << 7 * i for i, byte in enumerate(varint))


def _notes(value: Any, levels: int) -> Any:
    """What the plain form loses: None, a NumPy scalar's dtype, or a container's kind and parts."""
    kind = type(value)
    if kind in IMMUTABLE or kind is int or not levels:
        return None
    if isinstance(value, dict):
        items = [_notes(item, levels - 1) for item in value.values()]
        if all(type(key) is str for key in value):
            return ["dict", *items] if any(items) else None
        keys = list(value)
        return ["keyed", plain(keys), _notes(keys, levels - 1), *items]
    if isinstance(value, list | tuple):
        items = [_notes(item, levels - 1) for item in value]
        if isinstance(value, tuple):
            return ["tuple", *(items if any(items) else ())]
        return ["list", *items] if any(items) else None
    if isinstance(value, set | frozenset):
        name = "set" if isinstance(value, set) else "frozenset"
        return [name, *(_notes(item, levels - 1) for item in sorted(value, key=repr))]
    numpy = sys.modules.get("numpy")
    is_scalar = numpy and isinstance(value, numpy.generic) and value.dtype.kind in "biuf"
    return value.dtype.name if is_scalar else None


def _restored(value: Any, notes: Any) -> Any:
    if notes is None or (type(value) is str and value == MASK):  # a secret may have been a number
        return value
    if isinstance(notes, str):
        import numpy

        if (dtype := numpy.dtype(notes)).kind not in "biuf":
            raise TypeError(notes)
        return dtype.type(value)
    kind, *parts = notes
    if kind in _COLLECTIONS:
        pairs = zip(value, parts or [None] * len(value), strict=True)
        return _COLLECTIONS[kind](_restored(*pair) for pair in pairs)
    keys = list(value)
    if kind == "keyed":
        keys, parts = _restored(*parts[:2]), parts[2:]
    entries = zip(keys, value.values(), parts, strict=True)
    return {key: _restored(item, part) for key, item, part in entries}
