"""Validation of the elements of a Gymnasium space, from its model. It needs only NumPy."""

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from trialyard._spaces.model import CUSTOM, ArraySpec, GymSpec, ValueType
from trialyard._spaces.plain_forms import key_texts
from trialyard._spaces.shape_errors import (
    ShapeError,
    expected,
    missing_field,
    unknown_field,
    within,
)
from trialyard._spaces.values import from_torch

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def conform(model: ValueType, value: Any, path: str, bounds: bool) -> Any:
    """Turn JSON or a plain value into an element of the space, with its dtypes and tuples."""
    if model.gym is None:
        return value
    kind, parts, arguments = model.gym
    if model.array:
        return (_discrete if kind == "Discrete" else _array)(model.array, value, path, bounds)

    def part(key: Any, item: Any, label: object) -> Any:
        return conform(parts[key], item, within(path, label), bounds)

    match kind:
        case "Text":
            return _text(model, arguments["charset"], value, path, bounds)
        case "Tuple":
            return tuple(part(i, x, i) for i, x in enumerate(_items(value, path, len(parts))))
        case "Dict":
            fields, names = _fields(model, value, path), zip(parts, model.fields, strict=True)
            return {key: part(key, fields[name], name) for key, name in names}
        case "Sequence" if arguments["stack"]:
            return _stack(parts["feature"], value, path, bounds)
        case "Sequence":
            return tuple(part("feature", x, i) for i, x in enumerate(_items(value, path)))
        case "OneOf":
            index, item = _items(value, path, 2)
            indices = ArraySpec("int64", (), 0, len(parts) - 1)
            index = _discrete(indices, index, within(path, 0), True)
            return index, part(index, item, 1)
        case "Graph":
            return _graph(parts, value, path, bounds)
    if kind == CUSTOM and value is None and bounds and None not in arguments["space"]:
        raise expected(path, f"an element of {type(arguments['space']).__name__}", value)
    return value


def unconverted(element: Any, given: Any) -> Any:
    """The result of `conform`, with each number, array and tuple put back as it was given.

    What stays converted is only what is not of its space's kind, such as a list for an array.
    """
    if element is given:
        return given
    if isinstance(element, np.ndarray):
        return given if isinstance(given, np.ndarray | np.generic | tuple) else element
    if isinstance(element, np.generic):
        return given if isinstance(given, int | np.generic) else element
    if isinstance(element, tuple):
        build = getattr(element, "_make", None) or getattr(given, "_make", tuple)
        return build(map(unconverted, element, given))
    if isinstance(element, dict) and element.keys() == given.keys():
        items = {key: unconverted(element[key], item) for key, item in given.items()}
        return OrderedDict(items) if type(given) is OrderedDict else items
    return element


def _discrete(spec: ArraySpec, value: Any, path: str, bounds: bool) -> Any:
    number = value.tolist() if hasattr(value, "tolist") else value  # NumPy's, or a tensor
    is_whole = isinstance(number, int) and not isinstance(number, bool)  # an IntEnum is one
    if not is_whole or (bounds and not spec.low <= number <= spec.high):
        raise expected(path, f"a whole number from {spec.low} to {spec.high}", number)
    return np.dtype(spec.dtype).type(number)


def _array(spec: ArraySpec, value: Any, path: str, bounds: bool) -> Any:
    dtype, size = np.dtype(spec.dtype), spec.shape
    try:
        given = np.asarray(from_torch(value))
        if given.dtype.kind == "U":
            cells = np.asarray(value, object).flat
            if all(cell in _NOT_FINITE for cell in cells if isinstance(cell, str)):
                given = given.astype(float)
    except ValueError:  # its rows differ in length
        given = np.asarray(None)
    if given.size == 0 and 0 in size:
        return np.empty(size, dtype)
    if given.shape != size or given.dtype.kind not in ("biuf" if dtype.kind == "f" else "biu"):
        numbers = "numbers" if dtype.kind == "f" else "whole numbers"
        raise expected(path, f"an array of {numbers} with the shape {list(size)}", value)
    with np.errstate(over="ignore"):
        array = given.astype(dtype)
    if bounds:
        low, high = np.array(spec.low, dtype), np.array(spec.high, dtype)
        judged = array if dtype.kind == "f" else given  # a cast may wrap whole numbers around
        inside = (judged >= low) & (judged <= high)
        if not inside.all():
            place = np.unravel_index(np.argmin(inside), size)
            least, most = (np.broadcast_to(bound, size)[place] for bound in (low, high))
            for index in place:
                path = within(path, index)
            raise expected(path, f"a number from {least!s} to {most!s}", given[place].item())
    return array


def _text(model: ValueType, charset: str, value: Any, path: str, bounds: bool) -> str:
    if not isinstance(value, str):
        raise expected(path, "text", value)
    if bounds and not (model.min_length or 0) <= len(value) <= (model.max_length or 0):
        raise expected(path, f"{model.min_length} to {model.max_length} characters", value)
    if bounds and (foreign := set(value).difference(charset)):
        raise ShapeError(path, f"the character {min(foreign)!r} is not allowed.")
    return value


def _items(value: Any, path: str, count: int | None = None) -> list[Any]:
    value = from_torch(value)
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)
    if not is_list or count not in (None, len(value)):
        raise expected(path, "a list" if count is None else f"a list of {count}", value)
    return list(value)


def _fields(model: ValueType, value: Any, path: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise expected(path, f"an object with {', '.join(model.fields)}", value)
    if value.keys() == model.fields.keys():
        return value
    fields = dict(zip(key_texts(value), value.values(), strict=True))
    if fields.keys() != model.fields.keys():
        if unknown := [key for key in fields if key not in model.fields]:
            raise unknown_field(path, unknown[0], model.fields)
        raise missing_field(path, next(key for key in model.fields if key not in fields))
    return fields


def _stack(feature: ValueType, value: Any, path: str, bounds: bool) -> Any:
    """Stacking turns a list of dicts or tuples into one dict or tuple of arrays."""
    if spec := feature.array:
        rows = len(_items(value, path))
        return _array(spec._replace(shape=(rows, *spec.shape)), value, path, bounds)
    if feature.gym is None or feature.gym.kind not in ("Dict", "Tuple"):
        return conform(_sequence(feature, stack=False), value, path, bounds)
    columns = {key: _sequence(each, stack=True) for key, each in feature.gym.parts.items()}
    return conform(replace(feature, gym=feature.gym._replace(parts=columns)), value, path, bounds)


def _sequence(feature: ValueType, *, stack: bool) -> ValueType:
    return ValueType("any", gym=GymSpec("Sequence", {"feature": feature}, {"stack": stack}))


def _graph(parts: Mapping[str, ValueType], value: Any, path: str, bounds: bool) -> Any:
    from gymnasium.spaces import GraphInstance

    nodes, edges, links = _items(value, path, 3)
    nodes = _stack(parts["node"], nodes, within(path, 0), bounds)
    if edges is None and links is None:
        return GraphInstance(nodes, None, None)
    if "edge" not in parts:
        raise ShapeError(within(path, 1), "this graph has no edges.")
    edges = _stack(parts["edge"], edges, within(path, 1), bounds)
    ends = ArraySpec("int32", (len(edges), 2), 0, len(nodes) - 1)
    return GraphInstance(nodes, edges, _array(ends, links, within(path, 2), True))
