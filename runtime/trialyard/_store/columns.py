"""The type of a column: what descriptors declare, widened until it fits every value.

A shape is None (nothing but nulls so far), the name of an Arrow scalar, `JSON`, a list of one shape
(for lists) or a dict of shapes (for structs).
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import Message

from trialyard._spaces.json_form import held_value, to_json
from trialyard._spaces.sampling import is_repeated
from trialyard._spaces.space import VALUE
from trialyard._store.decoding import Opaque

Shape = Any
JSON = "json"
"""Values that share no type are kept as JSON text."""

MOST_FIELDS = 1_000
MOST_DEPTH = 20
_DECLARED_DEPTH = 6  # deeper messages get their types from the values that turn up
_PLAIN = {bool: "bool", int: "int64", float: "float64", str: "string", bytes: "binary"}
_NUMBERS = ("bool", "int", "uint", "float")
_SCALARS = {
    Field.CPPTYPE_BOOL: "bool",
    Field.CPPTYPE_INT32: "int32",
    Field.CPPTYPE_INT64: "int64",
    Field.CPPTYPE_UINT32: "uint32",
    Field.CPPTYPE_UINT64: "uint64",
    Field.CPPTYPE_FLOAT: "float32",
    Field.CPPTYPE_DOUBLE: "float64",
    Field.CPPTYPE_ENUM: "string",
    Field.CPPTYPE_STRING: "string",
}


def describe(value: Any, depth: int = 0) -> tuple[Any, Shape]:
    """The value with dicts in place of messages, and its shape."""
    if value is None or type(value) in _PLAIN:
        return value, _PLAIN.get(type(value))
    if isinstance(value, Opaque):
        return {"content": bytes(value)}, {"content": "binary"}
    if depth >= MOST_DEPTH:
        return to_json(value), JSON
    if isinstance(value, Message):
        return _describe_message(value, depth + 1)
    if isinstance(value, dict):
        return _struct({key: describe(item, depth + 1) for key, item in value.items()})
    if isinstance(value, list):
        return _list(describe(item, depth + 1) for item in value)
    return _describe_tensor(value, depth)


def widen(one: Shape, other: Shape) -> Shape:
    if one == other or other is None:
        return one
    if one is None:
        return other
    if type(one) is not type(other):
        return JSON
    if isinstance(one, list):
        return [widen(one[0], other[0])]
    if isinstance(one, dict):
        fields = one | {key: widen(one.get(key), shape) for key, shape in other.items()}
        return fields if len(fields) <= MOST_FIELDS else JSON
    if not (one.startswith(_NUMBERS) and other.startswith(_NUMBERS)):
        return JSON
    if one.startswith("float") or other.startswith("float"):
        return "float64"
    return JSON if "uint64" in (one, other) else "int64"


def _struct(fields: dict[str, tuple[Any, Shape]]) -> tuple[Any, Shape]:
    shape = {key: each[1] for key, each in fields.items()} if len(fields) <= MOST_FIELDS else JSON
    return {key: each[0] for key, each in fields.items()}, shape


def _list(items: Iterable[tuple[Any, Shape]], shape: Shape = None) -> tuple[Any, Shape]:
    values = []
    for value, its_shape in items:
        values.append(value)
        shape = widen(shape, its_shape)
    return values, [shape]


def _describe_tensor(tensor: Any, depth: int) -> tuple[Any, Shape]:
    if tensor.dtype.kind == "c" or depth + tensor.ndim > MOST_DEPTH:
        return describe(to_json(tensor), depth)
    name = tensor.dtype.name
    if tensor.dtype.kind == "f":
        name = "float32" if tensor.dtype.itemsize <= 4 else "float64"
    shape: Shape = name
    for _ in tensor.shape:
        shape = [shape]
    tensor = tensor.astype(name, copy=False)
    return tensor if tensor.ndim else tensor.item(), shape


def _describe_message(message: Any, depth: int) -> tuple[Any, Shape]:
    descriptor = message.DESCRIPTOR
    if descriptor.full_name == VALUE.name:
        return describe(held_value(message), depth)
    if _has_no_fixed_fields(descriptor):
        return describe(to_json(message), depth)
    fields: dict[str, tuple[Any, Shape]] = {}
    for field in descriptor.fields:
        value, declared = getattr(message, field.name), _declared(field)
        if field.has_presence and not message.HasField(field.name):
            fields[field.name] = None, declared
        elif not is_repeated(field):
            fields[field.name] = _describe_single(field, value, declared, depth)
        elif not (field.message_type or field.enum_type):
            fields[field.name] = list(value), declared
        elif field.message_type and field.message_type.GetOptions().map_entry:
            fields[field.name] = _describe_map(field, value, declared[0], depth + 2)
        else:
            items = (_describe_single(field, item, declared[0], depth + 1) for item in value)
            fields[field.name] = _list(items, declared[0])
    return _struct(fields)


def _describe_map(field: Any, items: Any, declared: Shape, depth: int) -> tuple[Any, Shape]:
    """As a list of keys and values, since Hugging Face `datasets` cannot load Arrow's maps."""
    values = field.message_type.fields_by_name["value"]
    entries = (
        {
            "key": (key, declared["key"]),
            "value": _describe_single(values, items[key], declared["value"], depth),
        }
        for key in sorted(items)
    )
    return _list(map(_struct, entries), declared)


def _describe_single(field: Any, value: Any, declared: Shape, depth: int) -> tuple[Any, Shape]:
    if field.message_type:
        return describe(value, depth)
    if field.enum_type:
        known = field.enum_type.values_by_number.get(value)
        value = known.name if known else str(value)
    return value, declared


@lru_cache(maxsize=4096)
def _declared(field: Any, within: tuple[Any, ...] = ()) -> Shape:
    inner = field.message_type
    if inner is None:
        shape: Shape = "binary" if field.type == Field.TYPE_BYTES else _SCALARS[field.cpp_type]
    elif inner in within or len(within) >= _DECLARED_DEPTH or _has_no_fixed_fields(inner):
        shape = None
    else:
        shape = {each.name: _declared(each, (*within, inner)) for each in inner.fields}
    return [shape] if is_repeated(field) else shape


def _has_no_fixed_fields(descriptor: Any) -> bool:
    """Google's own types are written as their JSON form, as everywhere else."""
    name: str = descriptor.full_name
    return name == VALUE.name or name.startswith("google.protobuf.")
