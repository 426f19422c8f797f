"""From a message type to its codec."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor

from trialyard._base.errors import UsageError
from trialyard._spaces.sampling import is_repeated
from trialyard._spaces.space import VALUE
from trialyard._wrappers import codecs
from trialyard._wrappers.codecs import Codec

Bounds = Mapping[str, tuple[float, float]]

# A proto gives a number no range, but trainers and masks need one for an action.
_WHOLE_NUMBERS = 0, 255
_FRACTIONS = -1.0, 1.0

_DTYPES: dict[int, Any] = {
    FieldDescriptor.CPPTYPE_INT32: np.int32,
    FieldDescriptor.CPPTYPE_UINT32: np.uint32,
    FieldDescriptor.CPPTYPE_INT64: np.int64,
    FieldDescriptor.CPPTYPE_UINT64: np.uint64,
    FieldDescriptor.CPPTYPE_FLOAT: np.float32,
    FieldDescriptor.CPPTYPE_DOUBLE: np.float64,
}


class Deriver:
    """With `bounds`, even empty ones, it is for an action. `numbers` gathers what they can name."""

    def __init__(self, bounds: Bounds | None = None) -> None:
        self.numbers: list[str] = []
        self._bounds = bounds
        self._within: list[str] = []

    def message(self, descriptor: Any, path: str = "") -> codecs.Fields:
        if descriptor.full_name in self._within:
            raise UsageError(
                f"{self._within[0]} has no Gymnasium space: {descriptor.full_name} contains "
                f'itself, at "{path}". Flatten it, or make that field a {VALUE.name}.'
            )
        prefix = f"{path}." if path else ""
        self._within.append(descriptor.full_name)
        parts = {each.name: self._field(each, prefix + each.name) for each in descriptor.fields}
        self._within.pop()
        unset = [None] if self._bounds is None else []
        oneofs = {}
        for oneof in descriptor.oneofs:
            if len(oneof.fields) > 1:  # an `optional` field is alone in one
                kinds = [*unset, *(each.name for each in oneof.fields)]
                oneofs[oneof.name] = codecs.Members(prefix + oneof.name, kinds, kinds[0])
        return codecs.Fields(path, parts, oneofs)

    def _field(self, field: Any, path: str) -> Codec:
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, value = (field.message_type.fields_by_name[name] for name in ("key", "value"))
            return codecs.Entries(self._single(key, f"{path}.key"), self._single(value, path))
        single = self._single(field, path)
        return codecs.Repeated(single) if is_repeated(field) else single

    def _single(self, field: Any, path: str) -> Codec:
        if field.message_type:
            is_plain = field.message_type.full_name == VALUE.name
            return codecs.Plain(path) if is_plain else self.message(field.message_type, path)
        if field.enum_type:
            names = {member.name: member.number for member in field.enum_type.values}
            return codecs.Members(
                path, sorted({*names.values()}), next(iter(names.values())), names
            )
        if field.cpp_type == FieldDescriptor.CPPTYPE_BOOL:
            return codecs.Members(path, [False, True], False)
        if field.cpp_type == FieldDescriptor.CPPTYPE_STRING:
            is_bytes = field.type == FieldDescriptor.TYPE_BYTES
            return codecs.Bytes(path) if is_bytes else codecs.Text(path)
        dtype = _DTYPES[field.cpp_type]
        is_whole = np.issubdtype(dtype, np.integer)
        if self._bounds is not None:
            return self.bounded(path, is_whole)
        if is_whole:
            limits = np.iinfo(dtype)
            return codecs.Number(path, limits.min, limits.max, dtype)
        return codecs.Number(path, -np.inf, np.inf, dtype)

    def bounded(self, path: str, is_whole: bool) -> Codec:
        self.numbers.append(path)
        given: Any = (self._bounds or {}).get(path, _WHOLE_NUMBERS if is_whole else _FRACTIONS)
        is_pair = isinstance(given, tuple | list) and len(given) == 2
        kind, word = (Integral, "whole numbers") if is_whole else (Real, "numbers")
        if not (is_pair and all(isinstance(each, kind) for each in given) and given[0] <= given[1]):
            raise UsageError(f'The bounds of "{path}" are two {word}, (LOW, HIGH), not {given!r}.')
        low, high = given
        return (
            codecs.Count(path, low, high)
            if is_whole
            else codecs.Number(path, low, high, np.float32)
        )
