"""Checks and draws values by the part of JSON Schema that pydantic models use."""

import math
import operator
import reprlib
import string
from collections.abc import Mapping
from contextlib import suppress
from random import Random
from typing import Any

from trialyard._base.errors import UsageError, suggest

Shape = dict[str, Any]

_TYPES: dict[str, tuple[Any, str]] = {
    "null": (type(None), "null"),
    "boolean": (bool, "true or false"),
    "integer": (int, "a whole number"),
    "number": (int | float, "a number"),
    "string": (str | bytes, "text"),
    "array": (list | tuple, "a list"),
    "object": (Mapping, "an object"),
}
_LIMITS = {
    "minimum": (operator.ge, "at least"),
    "maximum": (operator.le, "at most"),
    "exclusiveMinimum": (operator.gt, "above"),
    "exclusiveMaximum": (operator.lt, "below"),
}
_MAX_DEPTH = 32
_MAX_SAMPLE_DEPTH = 6


class ShapeError(UsageError):
    """`path` leads to the part at fault, as in `moves.0.x`. It is empty for the whole value."""

    def __init__(self, path: str, message: str) -> None:
        super().__init__(path, message)
        self.path = path
        self.message = message

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


def within(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def expected(path: str, what: str, value: object) -> ShapeError:
    return ShapeError(path, f"expected {what}, but got {reprlib.repr(value)}.")


def conform(root: Shape, value: Any) -> Any:
    """Keywords that are not known here let everything pass."""
    return _conform(root, root, value, "", 0)


def _conform(root: Shape, shape: Any, value: Any, path: str, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise ShapeError(path, f"this is nested past the limit of {_MAX_DEPTH}.")
    if not (shape := _resolved(root, shape)):
        return value
    if options := _options(shape):
        errors = []
        for option in options:
            try:
                return _conform(root, option, value, path, depth + 1)
            except ShapeError as error:
                errors.append(error)
        raise max(errors, key=lambda error: error.path != path)  # the option that got furthest
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(kind := shape.get("type"), str) and kind in _TYPES:
        value = _typed(kind, value, path)
    if (allowed := _allowed(shape)) and value not in allowed:
        raise expected(path, f"one of {', '.join(map(repr, allowed))}", value)
    if kind == "object":
        return _fields(root, shape, value, path, depth + 1)
    if kind == "array":
        _check_length(shape, "Items", value, path)
        return [
            _conform(root, _item(shape, index), item, within(path, index), depth + 1)
            for index, item in enumerate(value)
        ]
    if kind == "string":
        _check_length(shape, "Length", value, path)
    elif kind in ("integer", "number"):
        for keyword, (holds, words) in _LIMITS.items():
            if keyword in shape and not holds(value, shape[keyword]):
                raise expected(path, f"{words} {shape[keyword]}", value)
    return value


def _typed(kind: str, value: Any, path: str) -> Any:
    types, words = _TYPES[kind]
    if kind in ("integer", "number") and isinstance(value, str):  # as pydantic allows
        with suppress(ValueError):
            return int(value) if kind == "integer" else float(value)
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, types) or (isinstance(value, bool) and kind != "boolean"):
        raise expected(path, words, value)
    return value


def _fields(root: Shape, shape: Shape, value: Any, path: str, depth: int) -> dict[str, Any]:
    known, others = shape.get("properties", {}), shape.get("additionalProperties", True)
    fields = {}
    for key, item in value.items():
        if others is False and key not in known:
            raise ShapeError(within(path, key), f"there is no such field. {suggest(key, known)}")
        fields[key] = _conform(root, known.get(key, others), item, within(path, key), depth)
    for key in shape.get("required", ()):
        if key not in fields:
            raise ShapeError(within(path, key), "this field is required.")
    return fields


def _check_length(shape: Shape, suffix: str, value: Any, path: str) -> None:
    if len(value) < shape.get(f"min{suffix}", 0):
        raise expected(path, f"a length of at least {shape[f'min{suffix}']}", value)
    if len(value) > shape.get(f"max{suffix}", math.inf):
        raise expected(path, f"a length of at most {shape[f'max{suffix}']}", value)


def sample(root: Shape, rng: Random) -> Any:
    """Optional fields keep their defaults, unless they choose among named values."""
    return _sample(root, root, rng, 0)


def _sample(root: Shape, shape: Any, rng: Random, depth: int) -> Any:
    shape = _resolved(root, shape)
    if depth > _MAX_SAMPLE_DEPTH:
        return None
    if options := _options(shape):
        return _sample(root, rng.choice(options), rng, depth + 1)
    if allowed := _allowed(shape):
        return rng.choice(allowed)
    match shape.get("type"):
        case "boolean":
            return rng.random() < 0.5
        case "integer":
            low, high = _range(shape, 1, 9)
            return rng.randint(math.ceil(low), math.floor(high))
        case "number":
            return rng.uniform(*_range(shape, 0, 1))
        case "string":
            length = max(shape.get("minLength", 0), min(shape.get("maxLength", 8), 8))
            return "".join(rng.choices(string.ascii_lowercase, k=length))
        case "array":
            count = shape.get("minItems", 0)
            return [_sample(root, _item(shape, index), rng, depth + 1) for index in range(count)]
        case "object":
            return {
                key: _sample(root, field, rng, depth + 1)
                for key, field in shape.get("properties", {}).items()
                if key in shape.get("required", ()) or _allowed(_resolved(root, field))
            }
    return None


def _range(shape: Shape, step: int, width: int) -> tuple[float, float]:
    low = shape.get("minimum", shape.get("exclusiveMinimum", -math.inf) + step)
    high = shape.get("maximum", shape.get("exclusiveMaximum", math.inf) - step)
    if low == -math.inf:
        low = 0 if high > 0 else high - width
    return low, low + width if high == math.inf else high


def _resolved(root: Shape, shape: Any) -> Shape:
    if isinstance(shape, dict) and "$ref" in shape:
        shape = root.get("$defs", {}).get(shape["$ref"].removeprefix("#/$defs/"))
    return shape if isinstance(shape, dict) else {}


def _options(shape: Shape) -> Any:
    return shape.get("anyOf") or shape.get("oneOf")


def _allowed(shape: Shape) -> Any:
    return [shape["const"]] if "const" in shape else shape.get("enum")


def _item(shape: Shape, index: int) -> Any:
    first = shape.get("prefixItems", ())
    return first[index] if index < len(first) else shape.get("items")
