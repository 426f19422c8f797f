"""Checks and draws the values of shapes that stand for Gymnasium spaces. It needs only NumPy."""

from collections.abc import Mapping
from random import Random
from typing import Any

import numpy as np

from trialyard._spaces import schemas
from trialyard._spaces.schemas import ShapeError, expected, within
from trialyard._spaces.shapes import SPACE, Shape

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_LONGEST_SAMPLE = 4
_FROM_NUMPY = (np.ndarray, np.generic)


def conform(shape: Shape, value: Any, path: str, bounds: bool) -> Any:
    if SPACE not in shape:
        return value
    facts = shape[SPACE]

    def part(inner: Shape, item: Any, key: object) -> Any:
        return conform(inner, item, within(path, key), bounds)

    match facts["kind"]:
        case "Discrete":
            return _discrete(facts, value, path, bounds)
        case "Text":
            return _text(shape, value, path, bounds)
        case "Tuple":
            pairs = zip(shape["prefixItems"], _items(value, path, shape["maxItems"]), strict=True)
            return tuple(part(inner, item, index) for index, (inner, item) in enumerate(pairs))
        case "Dict":
            fields = _fields(shape, value, path)
            return {k: part(shape["properties"][str(k)], fields[str(k)], k) for k in facts["keys"]}
        case "Sequence" if facts["stack"]:
            return _stack(facts["feature"], value, path, bounds)
        case "Sequence":
            return tuple(part(facts["feature"], x, i) for i, x in enumerate(_items(value, path)))
        case "OneOf":
            index, item = _items(value, path, 2)
            which = {"dtype": "int64", "low": 0, "high": len(shape["oneOf"]) - 1}
            index = _discrete(which, index, within(path, 0), True)
            return index, part(shape["oneOf"][index]["prefixItems"][1], item, 1)
        case "Graph":
            return _graph(facts, value, path, bounds)
    return _array(facts, value, path, bounds)


def _discrete(facts: Shape, value: Any, path: str, bounds: bool) -> Any:
    number = value.tolist() if isinstance(value, _FROM_NUMPY) else value
    if type(number) is not int or (bounds and not facts["low"] <= number <= facts["high"]):
        raise expected(path, f"a whole number from {facts['low']} to {facts['high']}", number)
    return np.dtype(facts["dtype"]).type(number)


def _array(facts: Shape, value: Any, path: str, bounds: bool) -> Any:
    dtype, size = np.dtype(facts["dtype"]), tuple(facts["shape"])
    try:
        given = np.asarray(value)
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
        low, high = np.array(facts["low"], dtype), np.array(facts["high"], dtype)
        judged = array if dtype.kind == "f" else given  # a cast may wrap whole numbers around
        inside = (judged >= low) & (judged <= high)
        if not inside.all():
            place = np.unravel_index(np.argmin(inside), size)
            least, most = (np.broadcast_to(bound, size)[place] for bound in (low, high))
            for index in place:
                path = within(path, index)
            raise expected(path, f"a number from {least!s} to {most!s}", given[place].item())
    return array


def _text(shape: Shape, value: Any, path: str, bounds: bool) -> str:
    if not isinstance(value, str):
        raise expected(path, "text", value)
    if bounds and not shape["minLength"] <= len(value) <= shape["maxLength"]:
        raise expected(path, f"{shape['minLength']} to {shape['maxLength']} characters", value)
    if bounds and (foreign := set(value).difference(shape[SPACE]["charset"])):
        raise ShapeError(path, f"the character {min(foreign)!r} is not allowed.")
    return value


def _items(value: Any, path: str, count: int | None = None) -> list[Any]:
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)
    if not is_list or count not in (None, len(value)):
        raise expected(path, "a list" if count is None else f"a list of {count}", value)
    return list(value)


def _fields(shape: Shape, value: Any, path: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise expected(path, f"an object with {', '.join(shape['required'])}", value)
    fields = {str(key): item for key, item in value.items()}
    try:
        schemas.conform({**shape, "properties": dict.fromkeys(shape["required"])}, fields)
    except ShapeError as error:
        raise ShapeError(within(path, error.path), error.message) from None
    return fields


def _stack(feature: Shape, value: Any, path: str, bounds: bool) -> Any:
    facts = feature.get(SPACE, {})
    if "dtype" in facts:
        rows = len(_items(value, path))
        return _array({**facts, "shape": [rows, *facts["shape"]]}, value, path, bounds)

    def column(inner: Shape, stack: bool = True) -> Shape:
        return {SPACE: {"kind": "Sequence", "stack": stack, "feature": inner}}

    if facts.get("kind") not in ("Dict", "Tuple"):
        return conform(column(feature, stack=False), value, path, bounds)
    columns = {
        **feature,
        "properties": {key: column(each) for key, each in feature.get("properties", {}).items()},
        "prefixItems": [column(each) for each in feature.get("prefixItems", ())],
    }
    return conform(columns, value, path, bounds)


def _graph(facts: Shape, value: Any, path: str, bounds: bool) -> Any:
    from gymnasium.spaces import GraphInstance

    nodes, edges, links = _items(value, path, 3)
    nodes = _stack(facts["node"], nodes, within(path, 0), bounds)
    if edges is None and links is None:
        return GraphInstance(nodes, None, None)
    if facts["edge"] is None:
        raise ShapeError(within(path, 1), "this graph has no edges.")
    edges = _stack(facts["edge"], edges, within(path, 1), bounds)
    ends = {"dtype": "int32", "shape": [len(edges), 2], "low": 0, "high": len(nodes) - 1}
    return GraphInstance(nodes, edges, _array(ends, links, within(path, 2), True))


def sample(shape: Shape, rng: Random) -> Any:
    facts = shape.get(SPACE)
    if facts is None:
        return None
    match facts["kind"]:
        case "Discrete":
            return rng.randint(facts["low"], facts["high"])
        case "Text":
            length = rng.randint(shape["minLength"], shape["maxLength"])
            return "".join(rng.choices(facts["charset"], k=length))
        case "Tuple":
            return tuple(sample(each, rng) for each in shape["prefixItems"])
        case "Dict":
            return {key: sample(each, rng) for key, each in shape["properties"].items()}
        case "Sequence":
            items = _several(facts["feature"], rng)
            return _stacked(items) if facts["stack"] else tuple(items)
        case "OneOf":
            index = rng.randrange(len(shape["oneOf"]))
            return index, sample(shape["oneOf"][index]["prefixItems"][1], rng)
        case "Graph":
            return _stacked(_several(facts["node"], rng)), None, None
    return _sample_array(facts, np.random.default_rng(rng.getrandbits(64)))


def _several(shape: Shape, rng: Random) -> list[Any]:
    return [sample(shape, rng) for _ in range(rng.randint(1, _LONGEST_SAMPLE))]


def _stacked(items: list[Any]) -> Any:
    if isinstance(items[0], dict):
        return {key: _stacked([item[key] for item in items]) for key in items[0]}
    if isinstance(items[0], tuple):
        return tuple(_stacked(list(column)) for column in zip(*items, strict=True))
    return np.stack(items) if isinstance(items[0], int | np.ndarray) else tuple(items)


def _sample_array(facts: Shape, generator: np.random.Generator) -> Any:
    dtype: Any = np.dtype(facts["dtype"])
    size = facts["shape"]
    if dtype.kind != "f":
        low, high = np.array(facts["low"], dtype), np.array(facts["high"], dtype)
        return generator.integers(low, high, size, dtype, endpoint=True)
    low, high = np.array(facts["low"], float), np.array(facts["high"], float)
    share, spread = generator.random(size), generator.normal(size=size)
    with np.errstate(invalid="ignore"):
        drawn = np.select(
            [np.isfinite(low) & np.isfinite(high), np.isfinite(low), np.isfinite(high)],
            [low * (1 - share) + high * share, low + abs(spread), high - abs(spread)],
            spread,
        )
    return np.asarray(drawn.clip(low, high), dtype)
