"""Arrow column types: what a model declares, widened until it fits every value.

A column type is None (nothing but nulls so far), the name of an Arrow scalar, `JSON`, a list of one
type (for lists) or a dict of types (for structs). None of this needs pyarrow.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from google.protobuf.message import Message

from trialyard._spaces.descriptors import message_model
from trialyard._spaces.json_form import held_value, to_json
from trialyard._spaces.model import ValueType
from trialyard._spaces.space import VALUE, Opaque

ColumnType = Any
JSON = "json"
"""Values that share no type are kept as JSON text."""

MOST_FIELDS = 1_000
MOST_DEPTH = 20
_DECLARED_DEPTH = 6  # deeper messages get their types from the values that turn up
_PLAIN = {bool: "bool", int: "int64", float: "float64", str: "string", bytes: "binary"}
_NUMBERS = ("bool", "int", "uint", "float")
_SCALARS = {"boolean": "bool", "enum": "string", "string": "string", "bytes": "binary"}


def describe(value: Any, depth: int = 0) -> tuple[Any, ColumnType]:
    """The value with dicts in place of messages, and its column type."""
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


def widen(one: ColumnType, other: ColumnType) -> ColumnType:
    """The narrowest type that holds the values of both."""
    if one == other or other is None:
        return one
    if one is None:
        return other
    if type(one) is not type(other):
        return JSON
    if isinstance(one, list):
        return [widen(one[0], other[0])]
    if isinstance(one, dict):
        fields = one | {key: widen(one.get(key), column_type) for key, column_type in other.items()}
        return fields if len(fields) <= MOST_FIELDS else JSON
    if not (one.startswith(_NUMBERS) and other.startswith(_NUMBERS)):
        return JSON
    if {one, other} == {"float16", "float32"}:
        return "float32"
    if one.startswith("float") or other.startswith("float"):
        return "float64"
    return JSON if "uint64" in (one, other) else "int64"


def _struct(fields: dict[str, tuple[Any, ColumnType]]) -> tuple[Any, ColumnType]:
    column_type = (
        {key: each[1] for key, each in fields.items()} if len(fields) <= MOST_FIELDS else JSON
    )
    return {key: each[0] for key, each in fields.items()}, column_type


def _list(
    items: Iterable[tuple[Any, ColumnType]], column_type: ColumnType = None
) -> tuple[Any, ColumnType]:
    values = []
    for value, item_type in items:
        values.append(value)
        column_type = widen(column_type, item_type)
    return values, [column_type]


def _describe_tensor(tensor: Any, depth: int) -> tuple[Any, ColumnType]:
    if tensor.dtype.kind == "c" or depth + tensor.ndim > MOST_DEPTH:
        return describe(to_json(tensor), depth)
    name = tensor.dtype.name
    if tensor.dtype.kind == "f" and tensor.dtype.itemsize > 8:
        name = "float64"
    column_type: ColumnType = name
    for _ in tensor.shape:
        column_type = [column_type]
    tensor = tensor.astype(name, copy=False)
    return tensor if tensor.ndim else tensor.item(), column_type


def _describe_message(message: Any, depth: int) -> tuple[Any, ColumnType]:
    model = message_model(message.DESCRIPTOR)
    if model.name == VALUE.name:
        return describe(held_value(message), depth)
    if _has_no_fixed_fields(model):
        return describe(to_json(message), depth)
    fields: dict[str, tuple[Any, ColumnType]] = {}
    for name, field in model.fields.items():
        value, declared, element = getattr(message, name), _declared(field.type), field.type.element
        if field.has_presence and not message.HasField(name):
            fields[name] = None, declared
        elif field.type.kind == "map":
            fields[name] = _describe_map(element, value, declared[0], depth + 2)
        elif field.type.kind != "array":
            fields[name] = _describe_element(element, value, declared, depth)
        elif element.kind in ("object", "enum"):
            items = (_describe_element(element, item, declared[0], depth + 1) for item in value)
            fields[name] = _list(items, declared[0])
        else:
            fields[name] = list(value), declared
    return _struct(fields)


def _describe_map(
    element: ValueType, items: Any, declared: ColumnType, depth: int
) -> tuple[Any, ColumnType]:
    """A map becomes a list of keys and values, since Hugging Face cannot load Arrow's maps."""
    entries = (
        {
            "key": (key, declared["key"]),
            "value": _describe_element(element, items[key], declared["value"], depth),
        }
        for key in sorted(items)
    )
    return _list(map(_struct, entries), declared)


def _describe_element(
    model: ValueType, value: Any, declared: ColumnType, depth: int
) -> tuple[Any, ColumnType]:
    if model.kind == "object":
        return describe(value, depth)
    if model.kind == "enum":
        value = model.names.get(value) or str(value)
    return value, declared


@lru_cache(maxsize=4096)
def _declared(model: ValueType, within: tuple[str, ...] = ()) -> ColumnType:
    """The column type of a field, as far as it is known before any value has been seen."""
    if model.kind == "array":
        return [_declared(model.element, within)]
    if model.kind not in ("object", "map"):
        return model.dtype or _SCALARS[model.kind]
    if model.name in within or len(within) >= _DECLARED_DEPTH or _has_no_fixed_fields(model):
        return [None] if model.key else None
    within = (*within, model.name)
    if model.key:
        return [{"key": _declared(model.key), "value": _declared(model.element, within)}]
    return {name: _declared(field.type, within) for name, field in model.fields.items()}


def _has_no_fixed_fields(model: ValueType) -> bool:
    """Whether it is a `Value`, or one of protobuf's own types, which keep their JSON form."""
    return model.name == VALUE.name or model.name.startswith("google.protobuf.")
