"""The Gymnasium view of a message's model: a tree of codecs."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from trialyard._base.errors import UsageError
from trialyard._spaces.gym import codecs
from trialyard._spaces.gym.codecs import Codec
from trialyard._spaces.model import ValueType
from trialyard._spaces.space import VALUE

Bounds = Mapping[str, tuple[float, float]]

# A proto gives a number no range, but trainers and masks need one for an action.
_WHOLE_NUMBERS = 0, 255
_FRACTIONS = -1.0, 1.0


class CodecBuilder:
    """Builds the codec of an observation or, when it is given `bounds`, of an action."""

    def __init__(self, bounds: Bounds | None = None) -> None:
        self.numbers: list[str] = []
        """The paths of the numbers that it has met, which `bounds` may name."""
        self._bounds = bounds
        self._within: list[str] = []

    def message(self, model: ValueType, path: str = "") -> codecs.MessageCodec:
        if model.name in self._within:
            raise UsageError(
                f"{self._within[0]} has no Gymnasium space: {model.name} contains "
                f'itself, at "{path}". Flatten it, or make that field a {VALUE.name}.'
            )
        prefix = f"{path}." if path else ""
        self._within.append(model.name)
        parts = {name: self._codec(each.type, prefix + name) for name, each in model.fields.items()}
        self._within.pop()
        unset = [None] if self._bounds is None else []
        oneofs = {}
        for oneof in model.oneofs:
            if len(oneof.fields) > 1:  # an `optional` field is alone in one
                cases = [*unset, *oneof.fields]
                oneofs[oneof.name] = codecs.EnumCodec(prefix + oneof.name, cases, cases[0])
        return codecs.MessageCodec(path, parts, oneofs)

    def bounded(self, path: str, is_whole: bool) -> Codec:
        """The codec of a number in an action."""
        self.numbers.append(path)
        given: Any = (self._bounds or {}).get(path, _WHOLE_NUMBERS if is_whole else _FRACTIONS)
        is_pair = isinstance(given, tuple | list) and len(given) == 2
        kind, word = (Integral, "whole numbers") if is_whole else (Real, "numbers")
        if not (is_pair and all(isinstance(each, kind) for each in given) and given[0] <= given[1]):
            raise UsageError(f'The bounds of "{path}" are two {word}, (LOW, HIGH), not {given!r}.')
        low, high = given
        if is_whole:
            return codecs.IntegerCodec(path, low, high)
        return codecs.NumberCodec(path, low, high, np.float32)

    def _codec(self, model: ValueType, path: str) -> Codec:
        match model.kind:
            case "map" if model.key:
                key = self._codec(model.key, f"{path}.key")
                return codecs.MapCodec(key, self._codec(model.element, path))
            case "array":
                return codecs.ListCodec(self._codec(model.element, path))
            case "object" if model.name == VALUE.name:
                return codecs.ValueCodec(path)
            case "object":
                return self.message(model, path)
            case "enum":
                numbers = {each.value: each.number for each in model.values}
                return codecs.EnumCodec(path, sorted(model.names), model.values[0].number, numbers)
            case "boolean":
                return codecs.EnumCodec(path, [False, True], False)
            case "string":
                return codecs.TextCodec(path)
            case "bytes":
                return codecs.BytesCodec(path)
        if self._bounds is not None:
            return self.bounded(path, is_whole=model.kind == "integer")
        dtype = np.dtype(model.dtype).type
        if model.kind == "integer":
            return codecs.NumberCodec(path, model.minimum, model.maximum, dtype)
        return codecs.NumberCodec(path, -np.inf, np.inf, dtype)
