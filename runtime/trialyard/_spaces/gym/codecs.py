"""Codecs, each of which converts one kind of protobuf value to and from a Gymnasium space."""

import logging
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from trialyard._base.errors import suggest
from trialyard._spaces.gym.open_spaces import AnyText, AnyValue, Row
from trialyard._spaces.model import ANY, Choices
from trialyard._spaces.space import VALUE
from trialyard._wire.value_pb2 import Value

log = logging.getLogger("trialyard")


class ElementError(ValueError):
    """An element that does not have the form of its space."""


class Codec:
    """A Gymnasium space, and the conversions between its elements and a seat's values.

    `read` makes an element of the space. `write` makes what a message's constructor takes.
    """

    space: spaces.Space[Any]

    def __init__(self, path: str) -> None:
        self.path = path

    def read(self, value: Any) -> Any:
        return value

    def write(self, element: Any) -> Any:
        return element

    def mask(self, choices: Choices) -> Any:
        """The choices as a mask for the space's `sample`. None if nothing is ruled out."""
        return None

    def error(self, wanted: str, element: Any) -> ElementError:
        label = f'"{self.path}"' if self.path else "it"
        return ElementError(f"{label} must be {wanted}, not {element!r:.80}.")

    def whole_number(self, element: Any) -> int:
        try:
            return operator.index(np.asarray(element).item())
        except (TypeError, ValueError):
            raise self.error("a whole number", element) from None


class EnumCodec(Codec):
    """An enum, a boolean or a oneof's case, by its index. An unknown value reads as `default`."""

    def __init__(
        self, path: str, values: Sequence[Any], default: Any, names: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(path)
        self.space = spaces.Discrete(len(values))
        self.values = values
        self._indices = {value: index for index, value in enumerate(values)}
        self._indices |= {name: self._indices[value] for name, value in (names or {}).items()}
        self._default = self._indices[default]

    def read(self, value: Any) -> Any:
        return np.int64(self._indices.get(value, self._default))

    def write(self, element: Any) -> Any:
        index = self.whole_number(element)
        if not 0 <= index < len(self.values):
            raise self.error(f"from 0 to {len(self.values) - 1}", index)
        return self.values[index]

    def mask(self, choices: Choices) -> Any:
        return self.mask_of(choices[self.path]) if self.path in choices else None

    def mask_of(self, allowed: Sequence[Any]) -> Any:
        mask = np.zeros(len(self.values), np.int8)
        mask[[self._indices[each] for each in allowed if each in self._indices]] = 1
        return mask


class IntegerCodec(Codec):
    """An action's whole number. The range guides trainers; a number outside it is still sent."""

    def __init__(self, path: str, low: int, high: int) -> None:
        super().__init__(path)
        self.space = spaces.Discrete(high - low + 1, start=low)
        self._low, self._high = low, high
        self._has_warned = False

    def write(self, element: Any) -> Any:
        return self.whole_number(element)

    def mask(self, choices: Choices) -> Any:
        if self.path not in choices:
            return None
        allowed = choices[self.path]
        inside = [int(each) - self._low for each in allowed if self._low <= each <= self._high]
        if len(inside) < len(allowed) and not self._has_warned:
            self._has_warned = True
            log.warning(
                'The choices for "%s" go from %s to %s, but its space and mask only from %s to %s. '
                "Give its range in action_bounds.",
                *(self.path, min(allowed), max(allowed), self._low, self._high),
            )
        mask = np.zeros(self._high - self._low + 1, np.int8)
        mask[inside] = 1
        return mask


class NumberCodec(Codec):
    """A number, as a `Box` with one cell."""

    def __init__(self, path: str, low: Any, high: Any, dtype: Any) -> None:
        super().__init__(path)
        self.space = spaces.Box(low, high, (1,), dtype)

    def read(self, value: Any) -> Any:
        return np.array([value], self.space.dtype)

    def write(self, element: Any) -> Any:
        try:
            number = np.asarray(element).item()
            if not math.isnan(number):
                return number
        except (TypeError, ValueError):
            pass
        raise self.error("one number", element)


class TextCodec(Codec):
    """A string of any length."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.space = AnyText()

    def write(self, element: Any) -> Any:
        if not isinstance(element, str):
            raise self.error("text", element)
        return str(element)


class BytesCodec(Codec):
    """Bytes, as a flat array."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.space = Row(0, 255, np.uint8)

    def read(self, value: Any) -> Any:
        return np.frombuffer(bytearray(value), np.uint8)

    def write(self, element: Any) -> Any:
        return element if isinstance(element, bytes) else bytes(map(self.whole_number, element))


class ValueCodec(Codec):
    """A field of the type `trialyard.v1.Value`."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.space = AnyValue(ANY)

    def read(self, value: Any) -> Any:
        return VALUE.decode(value.SerializeToString())

    def write(self, element: Any) -> Any:
        return Value.FromString(VALUE.encode(element))


class ListCodec(Codec):
    """A repeated field: a flat array of numbers, booleans or enums, or a tuple of others."""

    def __init__(self, item: Codec) -> None:
        super().__init__(item.path)
        self._item, inner = item, item.space
        self._dtype: Any = None
        if isinstance(inner, spaces.Box):
            self._dtype = inner.dtype
            self.space = Row(inner.low[0], inner.high[0], self._dtype)
        elif isinstance(item, EnumCodec | IntegerCodec) and isinstance(inner, spaces.Discrete):
            self._dtype = np.int8 if (inner.start, inner.n) == (0, 2) else np.int64
            self.space = Row(int(inner.start), int(inner.start + inner.n - 1), self._dtype)
        else:
            self.space = spaces.Sequence(inner)

    def read(self, value: Any) -> Any:
        if isinstance(self._item, NumberCodec):
            return np.fromiter(value, self._dtype, len(value))
        items = tuple(map(self._item.read, value))
        return items if self._dtype is None else np.array(items, self._dtype)

    def write(self, element: Any) -> Any:
        if not isinstance(element, list | tuple | np.ndarray):
            raise self.error("a list or an array", element)
        return list(map(self._item.write, element))


class MapCodec(Codec):
    """A map, as pairs in the order of their keys."""

    def __init__(self, key: Codec, value: Codec) -> None:
        super().__init__(value.path)
        self._key, self._value = key, value
        self.space = spaces.Sequence(spaces.Tuple([key.space, value.space]))

    def read(self, value: Any) -> Any:
        return tuple((self._key.read(key), self._value.read(value[key])) for key in sorted(value))

    def write(self, element: Any) -> Any:
        pairs = element.items() if isinstance(element, Mapping) else element
        return {self._key.write(key): self._value.write(item) for key, item in pairs}


class MessageCodec(Codec):
    """A message. Each oneof adds a part under its own name, which says which field is set."""

    def __init__(self, path: str, parts: dict[str, Codec], oneofs: dict[str, EnumCodec]) -> None:
        super().__init__(path)
        self._oneofs = oneofs
        self.parts = {**oneofs, **parts}
        pairs = [(name, part.space) for name, part in self.parts.items()]
        self.space = spaces.Dict(pairs) if pairs else spaces.Discrete(1)  # no Dict may be empty

    def read(self, value: Any) -> Any:
        return {
            name: part.read(
                value.WhichOneof(name) if name in self._oneofs else getattr(value, name)
            )
            for name, part in self.parts.items()
        } or np.int64(0)

    def write(self, element: Any) -> Any:
        if not self.parts:
            return {}
        if not isinstance(element, Mapping):
            raise self.error(f"a dict with {', '.join(self.parts)}", element)
        for name in element.keys() - self.parts.keys():
            raise ElementError(f'there is no field "{name}". {suggest(name, self.parts)}')
        unused = set(self._oneofs)
        for name, oneof in self._oneofs.items():
            if name in element:
                unused |= set(oneof.values) - {oneof.write(element[name])}
        return {
            name: self.parts[name].write(item)
            for name, item in element.items()
            if name not in unused
        }

    def mask(self, choices: Choices) -> Any:
        masks = {
            name: self._oneof_mask(self._oneofs[name], choices)
            if name in self._oneofs
            else part.mask(choices)
            for name, part in self.parts.items()
        }
        return masks if any(each is not None for each in masks.values()) else None

    def _oneof_mask(self, oneof: EnumCodec, choices: Choices) -> Any:
        """The mask of a oneof. A field is ruled out if it, or one within it, has no legal value."""
        barred = [f"{path}." for path, allowed in choices.items() if not allowed]
        legal = [
            name
            for name in oneof.values
            if not any(path.startswith(f"{self.parts[name].path}.") for path in barred)
        ]
        return oneof.mask_of(legal) if len(legal) < len(oneof.values) else None


class FlatActionCodec(Codec):
    """An action in a form that trainers take: its only field, a `MultiDiscrete` or one `Box`.

    A message that mixes kinds of field stays a `Dict`. A dict of fields is always accepted.
    """

    def __init__(self, fields: MessageCodec) -> None:
        super().__init__("")
        self._fields = fields
        inner: list[Any] = [part.space for part in fields.parts.values()]
        self.space = fields.space
        if len(inner) == 1 and not isinstance(inner[0], spaces.Dict):
            self.space = inner[0]
        elif inner and all(isinstance(each, spaces.Discrete) for each in inner):
            sizes, starts = [each.n for each in inner], [each.start for each in inner]
            self.space = spaces.MultiDiscrete(np.array(sizes), start=np.array(starts))
        elif inner and all(isinstance(each, spaces.Box) for each in inner):
            low, high = np.hstack([e.low for e in inner]), np.hstack([e.high for e in inner])
            self.space = spaces.Box(low, high, dtype=np.float32)

    def read(self, value: Any) -> Any:
        fields = self._fields.read(value)
        if self.space is self._fields.space:
            return fields
        if len(fields) == 1:
            return next(iter(fields.values()))
        return np.hstack(list(fields.values())).astype(self.space.dtype)

    def write(self, element: Any) -> Any:
        names = list(self._fields.parts)
        as_given = isinstance(element, Mapping) and (names[1:] or list(element) == names)
        if as_given or self.space is self._fields.space:
            return self._fields.write(element)
        if len(names) == 1:
            return self._fields.write({names[0]: element})
        if np.shape(element) != (len(names),):
            raise self.error(f"{len(names)} numbers, for {', '.join(names)}", element)
        return self._fields.write(dict(zip(names, element, strict=True)))

    def mask(self, choices: Choices) -> Any:
        masks = self._fields.mask(choices)
        if masks is None or self.space is self._fields.space:
            return masks
        if not isinstance(self.space, spaces.MultiDiscrete):
            return next(iter(masks.values()))
        pairs = zip(masks.values(), self.space.nvec, strict=True)
        return tuple(np.ones(size, np.int8) if mask is None else mask for mask, size in pairs)
