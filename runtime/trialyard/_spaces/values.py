"""The codec of `trialyard.v1.Value`, for plain Python and NumPy values."""

import math
import struct
import sys
from collections.abc import Container, Mapping
from functools import lru_cache
from itertools import takewhile
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.extras import how_to_add
from trialyard._base.limits import DEFAULT_LIMITS, Limits
from trialyard._wire.value_pb2 import MaskNotes, Tensor, Value

_MOST_EMPTY_ROWS = 10_000  # they take no bytes to send, and a list each to show
_TENSOR_KINDS = "biufc"
_NUMPY_FLOATS = ("torch.float32", "torch.float64", "torch.float16")  # bfloat16 is not among them
_BINARY, _SEQUENCES = (bytes, bytearray, memoryview), (list, tuple)

# Writing the wire form by hand takes about half the time of filling a `Value` field by field.
_NULL, _FALSE, _TRUE = b"\x08\x01", b"\x10\x00", b"\x10\x01"
_INTEGER, _NUMBER, _TEXT, _DATA = b"\x18", b"\x21", b"\x2a", b"\x32"
_TENSOR, _LIST, _MAP = b"\x3a", b"\x42", b"\x4a"
_LIST_ITEM, _MAP_KEY, _MAP_ITEM = b"\x0a", b"\x0a", b"\x12"
_TENSOR_DATA, _MASK_WIDTHS = b"\x1a", b"\x72"
_ONE_BYTE = [bytes([number]) for number in range(128)]
_double = struct.Struct("<d").pack
_SMALL_FORMS = [_INTEGER + _ONE_BYTE[number << 1] for number in range(64)]
_CONSTANTS: dict[bytes, Any] = {_NULL: None, _FALSE: False, _TRUE: True, _TEXT + b"\0": ""}
"""Immutable values by their two-byte wire form. Most discrete actions are among them."""
_CONSTANTS |= {form: number for number, form in enumerate(_SMALL_FORMS)}
_EMPTY_LIST, _EMPTY_MAP = _LIST + b"\0", _MAP + b"\0"
_EMPTY_TYPES = {_EMPTY_LIST: list, _EMPTY_MAP: dict}
_MOST_INTEGER_BYTES = 11
_MOST_LAYOUTS = 256
_layouts: dict[int, tuple[bytes, int, Any, tuple[int, ...], Any]] = {}
"""Recent arrays' header, its size, dtype, shape and class, by the size of their wire form."""
_map_layouts: dict[int, tuple[Any, tuple[bytes, ...], tuple[tuple[str, int], ...]]] = {}
"""Likewise for dicts: an unpacker, the bytes between items, and the place of each key's item."""
_known_keys: dict[tuple[Any, ...], bytes] = {}
"""A cache of the wire form of recent dicts' keys. Info has the same ones on every tick."""
_MOST_KEY_BYTES = 1024
_OF_ANY_SIZE = frozenset([str, bytes, list, dict])
_NUMBER_ITEM = _MAP_ITEM + _ONE_BYTE[9] + _NUMBER
_number_item = struct.Struct("<3sd").pack
_two_bytes = struct.Struct("2B").pack


class Carrier(bytes):
    """A serialized `Value` with an own value attached, which no copy of it has."""

    own: Any

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return bytes, (bytes(memoryview(self)),)


def encode_value(value: Any, limits: Limits = DEFAULT_LIMITS) -> bytes:
    kind = type(value)
    if kind is int and 0 <= value < 64:
        return _SMALL_FORMS[value]  # type: ignore[no-any-return]
    try:
        if kind is dict:
            return _write_map(value, 1, limits)
        if kind.__name__ == "ndarray" and (header := _tensor_header(value.dtype, value.shape)):
            numbers: bytes = value.tobytes()
            return header + numbers
        if kind is Carrier:
            payload: bytes = value
            return payload
        return _write(value, 0, limits)
    except UnicodeEncodeError:
        raise UsageError("A Value's text must be valid Unicode. Send this as bytes.") from None


def decode_value(data: bytes, is_item: bool = False) -> Any:
    size = len(data)
    if size == 2:
        if data in _CONSTANTS:
            return _CONSTANTS[data]
        if data in _EMPTY_TYPES:
            return _EMPTY_TYPES[data]()
    elif size <= _MOST_INTEGER_BYTES and data[:1] == _INTEGER:
        message = Value.FromString(data)
        return message.integer or _read(message)  # 0 may stand for a value of another kind
    if layout := _layouts.get(size):
        header, start, dtype, shape, array_type = layout
        if data[:start] == header:  # a view saves a copy, and costs more than a small one
            numbers = data[start:] if size < 4096 else memoryview(data)[start:]
            return array_type(shape, dtype, bytearray(numbers))
    if not is_item and (entries := _read_known_map(data)):
        return entries
    value = _read(Value.FromString(data))
    if data[:1] == _TENSOR and hasattr(value, "dtype"):
        _cache_layout(value)
    elif type(value) is dict and size not in _map_layouts:
        _cache_map_layout(value)
    return value


def _read_known_map(data: bytes) -> dict[str, Any] | None:
    if (layout := _map_layouts.get(len(data))) is None:
        return None
    unpack, frame, places = layout
    parts = unpack(data)
    if parts[::2] != frame:
        return None
    entries = {}
    for key, place in places:
        item = parts[place]
        entries[key] = item if type(item) is float else decode_value(item, True)
    return entries


def from_torch(value: Any) -> Any:
    """A PyTorch tensor as a NumPy array, which may share its memory. All else is left as it is."""
    torch = sys.modules.get("torch")  # whoever holds a tensor has imported it
    if not isinstance(value, getattr(torch, "Tensor", ())):
        return value
    tensor: Any = value
    try:
        if tensor.is_floating_point() and str(tensor.dtype) not in _NUMPY_FLOATS:
            tensor = tensor.float()
        return tensor.numpy(force=True)  # detached, and on the CPU
    except (TypeError, RuntimeError) as error:
        raise UsageError(f"This PyTorch tensor cannot become a NumPy array: {error}") from None


def with_arrays(value: Any, limits: Limits, depth: int = 0) -> Any:
    """The value with arrays for PyTorch's tensors, also those that would encode as numbers."""
    if not isinstance(value, Mapping | list | tuple):
        return from_torch(value)
    if depth >= limits.value_nesting.value:
        raise _too_deep(limits)
    if isinstance(value, Mapping):
        return {key: with_arrays(item, limits, depth + 1) for key, item in value.items()}
    return [with_arrays(item, limits, depth + 1) for item in value]


def _too_deep(limits: Limits) -> UsageError:
    return UsageError(f"A Value may be nested {limits.value_nesting} deep. Does it contain itself?")


def _cache_layout(array: Any) -> None:
    header = _tensor_header(array.dtype, array.shape)
    layout = header, len(header), array.dtype, array.shape, type(array)
    _remember(_layouts, len(header) + array.nbytes, layout)


def _cache_map_layout(entries: dict[str, Any]) -> None:
    """Note how `struct` unpacks a dict of numbers, arrays and empty items: frame, item, frame..."""
    if not entries or any(type(item) in _OF_ANY_SIZE and item for item in entries.values()):
        return
    keys = b"".join([_sized(_MAP_KEY, key.encode()) for key in entries])
    if len(keys) > _MOST_KEY_BYTES:
        return
    frame, codes = [], []
    for item in entries.values():
        size = len(encode_value(item))
        frame.append(_NUMBER_ITEM if type(item) is float else _MAP_ITEM + varint(size))
        codes.append("d" if type(item) is float else f"{size}s")
    size = len(keys) + sum(map(len, frame)) + struct.calcsize(f"<{''.join(codes)}")
    frame[0] = _MAP + varint(size) + keys + frame[0]
    form = struct.Struct("<" + "".join(map("{}s{}".format, map(len, frame), codes)))
    places = tuple((key, 2 * index + 1) for index, key in enumerate(entries))
    _remember(_map_layouts, form.size, (form.unpack, tuple(frame), places))


def _remember(cache: dict[Any, Any], key: Any, entry: Any) -> None:
    if len(cache) >= _MOST_LAYOUTS:
        cache.clear()
    cache[key] = entry


def decode_info(data: bytes) -> dict[str, Any]:
    if entries := _read_known_map(data):
        return entries
    if not isinstance(info := decode_value(data), dict):
        raise ValueError("its info is not a mapping")
    return info


def decode_part(data: bytes, key: str, wanted: Container[str]) -> dict[str, Any] | None:
    """Decode only the wanted entries of the dict under a dict's key. None if there is none."""
    part = _unread_entries(Value.FromString(data)).get(key)
    if part is None or not part.HasField("map"):
        return None
    return {name: _read(item) for name, item in _unread_entries(part).items() if name in wanted}


def _unread_entries(message: Value) -> dict[str, Value]:
    entries = message.map
    return dict(zip(entries.keys[:], entries.values[:], strict=True))


class MaskedChoices(dict[str, list[Any]]):
    """Choices that were made from masks, and can become those again."""

    widths: dict[str, int]


def encode_choices(choices: Mapping[str, Any], limits: Limits = DEFAULT_LIMITS) -> bytes:
    widths = choices.widths if isinstance(choices, MaskedChoices) else None
    notes = _sized(_MASK_WIDTHS, encode_value(widths)) if widths else b""
    return notes + encode_value(choices, limits)


def decode_choices(data: bytes) -> dict[str, list[Any]]:
    choices = decode_value(data)
    if not (isinstance(choices, dict) and all(type(each) is list for each in choices.values())):
        raise ValueError("its choices are not lists, keyed by field")
    if data[:1] == _MASK_WIDTHS:
        masked = MaskedChoices(choices)
        masked.widths = dict(_read(MaskNotes.FromString(data).widths))
        return masked
    return choices


def _write(value: object, depth: int, limits: Limits) -> bytes:
    if isinstance(value, int):
        if type(value) is bool:
            return _TRUE if value else _FALSE
        if 0 <= value < 64:
            return _SMALL_FORMS[value]
        if not -(2**63) <= value < 2**63:
            raise UsageError("A Value holds integers of up to 64 bits. Send larger ones as text.")
        return _INTEGER + varint((value << 1) ^ (value >> 63))
    if type(value) is dict and depth < limits.value_nesting.value:
        return _write_map(value, depth + 1, limits)
    if isinstance(value, float):
        return _NUMBER + _double(value)
    if isinstance(value, str):
        return _sized(_TEXT, value.encode())
    if value is None:
        return _NULL
    if isinstance(value, _BINARY):
        return _sized(_DATA, bytes(value))
    if depth >= limits.value_nesting.value:
        raise _too_deep(limits)
    depth += 1
    if type(value).__name__ == "ndarray":
        return _write_numpy(value, depth, limits)
    if isinstance(value, _SEQUENCES):
        parts = []
        for item in value:  # a comprehension would slow every call of this function
            parts.append(_sized(_LIST_ITEM, _write(item, depth, limits)))
        return _sized(_LIST, b"".join(parts))
    if isinstance(value, Mapping):
        return _write_map(value, depth, limits)
    return _write_numpy(value, depth, limits)


def _write_map(entries: Mapping[Any, Any], depth: int, limits: Limits) -> bytes:
    if not entries:
        return _EMPTY_MAP
    parts = [_known_keys.get(tuple(entries)) or _write_keys(tuple(entries))]
    for item in entries.values():
        if type(item) is float:
            parts.append(_number_item(_NUMBER_ITEM, item))
        else:
            parts.append(_sized(_MAP_ITEM, _write(item, depth, limits)))
    return _sized(_MAP, b"".join(parts))


def _write_keys(names: tuple[Any, ...]) -> bytes:
    for name in names:
        if not isinstance(name, str):
            raise UsageError(f"The keys of a Value must be text, but one is {name!r}.")
    keys = b"".join([_sized(_MAP_KEY, name.encode()) for name in names])
    if len(keys) <= _MOST_KEY_BYTES:
        _remember(_known_keys, names, keys)
    return keys


def _write_numpy(value: Any, depth: int, limits: Limits) -> bytes:
    # Whoever holds an array has imported NumPy already; nobody else should pay for it.
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray) and value.dtype.kind in _TENSOR_KINDS:
        return _write_tensor(value)
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        return _write(value.tolist(), depth, limits)
    if (array := from_torch(value)) is not value:
        return _write(array if array.ndim else array.item(), depth - 1, limits)
    raise UsageError(
        f"A Value cannot hold a {type(value).__name__}. Use None, a boolean, a number, text, "
        "bytes, a NumPy array, a PyTorch tensor, or lists and dicts of these."
    )


def _write_tensor(array: Any) -> bytes:
    numbers: bytes = array.tobytes()
    return _tensor_header(array.dtype, array.shape) + numbers


@lru_cache(256)
def _tensor_header(dtype: Any, shape: tuple[int, ...]) -> bytes:
    """The bytes of a tensor's wire form that come before its numbers. Empty if it is none."""
    if dtype.kind not in _TENSOR_KINDS:
        return b""
    fields = Tensor(dtype=dtype.str, shape=shape).SerializeToString()
    if size := math.prod(shape) * dtype.itemsize:
        fields += _TENSOR_DATA + varint(size)
    return _TENSOR + varint(len(fields) + size) + fields


def _sized(tag: bytes, content: bytes) -> bytes:
    size = len(content)
    return tag + (_ONE_BYTE[size] if size < 128 else varint(size)) + content


def varint(number: int) -> bytes:
    if number < 128:
        return _ONE_BYTE[number]
    if number < 128 * 128:
        return _two_bytes(number & 127 | 128, number >> 7)
    digits = bytearray()
    while number >= 128:
        digits.append(number & 127 | 128)
        number >>= 7
    digits.append(number)
    return bytes(digits)


def _read(message: Value) -> Any:
    kind = message.WhichOneof("kind")
    if kind is None or kind == "null":
        return None
    if kind == "list":
        return list(map(_read, message.list.values[:]))
    if kind == "map":
        entries = message.map  # a slice is made in one call; iterating would end in an IndexError
        return dict(zip(entries.keys[:], map(_read, entries.values[:]), strict=True))
    if kind == "tensor":
        return read_tensor(message.tensor)
    return getattr(message, kind)


def read_tensor(tensor: Tensor) -> Any:
    from_buffer, dtype = _tensor_type(tensor.dtype)
    shape, data = tensor.shape[:], bytearray(tensor.data)  # so that the array is writable
    if math.prod(shape) * dtype.itemsize != len(data):
        raise ValueError("a tensor's data does not fit its shape")
    if not data and math.prod(takewhile(bool, shape)) > _MOST_EMPTY_ROWS:
        raise ValueError(f"an empty tensor has more than {_MOST_EMPTY_ROWS:,} rows")
    array = from_buffer(data, dtype)
    return array if len(shape) == 1 else array.reshape(shape)


@lru_cache(64)
def _tensor_type(name: str) -> tuple[Any, Any]:
    try:
        import numpy
    except ImportError:
        raise UsageError(f"Reading a tensor needs NumPy. {how_to_add('gym')}") from None
    order, kind, size = name[:1], name[1:2], name[2:]
    if not (size.isdigit() and order in "<>|" and kind in _TENSOR_KINDS):
        raise ValueError(f"{name!r} is not a numeric tensor type")
    try:
        return numpy.frombuffer, numpy.dtype(name)
    except TypeError as error:
        raise ValueError(str(error)) from None
