"""The leaves of a value: the arrays, numbers and texts inside it, each with its path."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import Message

from trialyard._spaces.descriptors import message_model
from trialyard._spaces.json_form import held_value
from trialyard._spaces.model import ANY, ArraySpec, ValueType
from trialyard._spaces.space import VALUE, Opaque

LeafPath = tuple[str | int, ...]
"""The keys and field names that lead to a leaf, and the indices of tuples."""

PRESENT = ".present"
"""After a name: whether that part is there. Where it is not, its arrays hold filler."""


class Leaf(NamedTuple):
    """One part of a value."""

    value: Any
    """An array, which may have no axes, or text, or `Opaque`."""
    model: ValueType = ANY
    """The declared type, if it fits that."""
    is_optional: bool = False
    """Whether it lies in a message that another value may leave unset."""


Leaves = dict[LeafPath, Leaf]


def add_leaves(
    leaves: Leaves, path: LeafPath, value: Any, model: ValueType = ANY, is_optional: bool = False
) -> None:
    """Add the leaves of a decoded value. None has no leaves, and bytes are an array."""
    if value is None:
        return
    if model.array and (array := _as_declared(value, model.array)) is not None:
        leaves[path] = Leaf(array, model, is_optional)
    elif isinstance(value, dict):
        for key in {**model.fields, **value}:  # in the declared order
            add_leaves(leaves, (*path, key), value.get(key), model.type_of(key), is_optional)
    elif isinstance(value, Message):
        _add_message(leaves, path, value, is_optional)
    elif isinstance(value, str | Opaque):
        leaves[path] = Leaf(value, model if model.kind == "string" else ANY, is_optional)
    elif isinstance(value, bytes):
        leaves[path] = Leaf(np.frombuffer(value, np.uint8), ANY, is_optional)
    elif not isinstance(value, list):
        leaves[path] = Leaf(np.asarray(value), ANY, is_optional)
    elif not model.first_items and (array := _numbers(value)) is not None:
        leaves[path] = Leaf(array, ANY, is_optional)
    else:
        for index, item in enumerate(value):
            add_leaves(leaves, (*path, index), item, model.item_at(index), is_optional)


def _numbers(value: Any) -> Any:
    """The value as one array of numbers, or None."""
    with suppress(ValueError):  # its rows differ in length
        if (array := np.asarray(value)).dtype.kind in "biufc":
            return array
    return None


def _as_declared(value: Any, spec: ArraySpec) -> Any:
    """The value with its space's shape and dtype, or None if that would do more than round it."""
    array = None if isinstance(value, dict | Message) else _numbers(value)
    if array is None or array.dtype.kind == "c":
        return None
    if array.shape != spec.shape:
        if not array.size == math.prod(spec.shape) == 1:
            return None
        array = array.reshape(spec.shape)
    if array.dtype == spec.dtype:
        return array
    with np.errstate(all="ignore"):
        cast = array.astype(spec.dtype)
    fits = np.isinf(cast) == np.isinf(array) if cast.dtype.kind == "f" else cast == array
    return cast if fits.all() else None


def _add_message(leaves: Leaves, path: LeafPath, message: Any, is_optional: bool) -> None:
    model = message_model(message.DESCRIPTOR)
    if model.name == VALUE.name:
        add_leaves(leaves, path, held_value(message), ANY, is_optional)
        return
    for name, field in model.fields.items():
        value, element = getattr(message, name), field.type.element
        is_set = not field.has_presence or message.HasField(name)
        if field.has_presence:
            leaves[*path, name + PRESENT] = Leaf(np.asarray(is_set), ANY, is_optional)
        if field.type.kind == "map":
            for key in sorted(value):
                _add_field(leaves, (*path, name, str(key)), value[key], element, is_optional)
        elif field.type.kind == "array" and not _dtype(element):
            for index, item in enumerate(value):
                _add_field(leaves, (*path, name, index), item, element, is_optional)
        elif field.type.kind == "array":
            leaves[*path, name] = Leaf(np.array(value[:], _dtype(element)), ANY, is_optional)
        elif is_set or _dtype(element):
            may_be_unset = field.has_presence and not _dtype(element)
            _add_field(leaves, (*path, name), value, element, is_optional or may_be_unset)


def _add_field(
    leaves: Leaves, path: LeafPath, value: Any, model: ValueType, is_optional: bool
) -> None:
    if dtype := _dtype(model):
        leaves[path] = Leaf(np.array(value, dtype), model, is_optional)
    else:
        add_leaves(leaves, path, value, ANY, is_optional)


def _dtype(model: ValueType) -> str:
    """That of a protobuf number, enum or flag. Empty for other fields."""
    return model.dtype or {"enum": "int32", "boolean": "bool"}.get(model.kind, "")
