"""A library's own values, and how they pass through a trial beside their plain forms.

A payload is always the plain form. Within one process it may be a `Carrier`, which has the own
value attached. Links and records keep only the bytes, so what a replay must give an environment
again, its actions and reset options, also has notes in those bytes (`type_notes`).
"""

import copy
import dataclasses
import pickle
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from trialyard._base.limits import DEFAULT_LIMITS, Limits
from trialyard._base.pickling import installed_cloudpickle
from trialyard._spaces.plain_forms import IMMUTABLE, plain
from trialyard._spaces.space import VALUE
from trialyard._spaces.type_notes import decode_with_notes, encode_with_notes, has_notes
from trialyard._spaces.values import Carrier, decode_value, encode_value

_DEEPEST = DEFAULT_LIMITS.value_nesting.value


class Own:
    """A box for an own value. Between processes it is pickled, and loaded only if it is read.

    Pickles pass only between a process and the child in which it isolates an instance.
    """

    __slots__ = ("_pickled", "_value")

    def __init__(self, value: Any, data: bytes = b"") -> None:
        self._value, self._pickled = value, data

    @property
    def value(self) -> Any:
        if self._pickled:
            self._value, self._pickled = pickle.loads(self._pickled), b""
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return Own, (None, self._pickled or _pickled(self._value))
        except Exception:  # whatever an object's own methods raise
            return Own, (None, _pickled(own_copy(self._value, _picklable)))


class OwnTurn(NamedTuple):
    """What an environment itself showed one seat."""

    observation: Any
    info: dict[Any, Any]
    state: Own | None
    """The world's state, if this may be the seat's last turn."""
    common: dict[Any, Any] | None
    """The entries of PettingZoo's parallel infos that belong to no agent."""


def _pickled(value: Any) -> bytes:
    data: bytes = _pickler().dumps(value)
    return data


@cache
def _pickler() -> Any:
    return installed_cloudpickle() or pickle  # spaces often have lambdas


def _picklable(value: Any) -> Any:
    try:
        _pickled(value)
    except Exception:
        return plain(value)
    return value


def own_copy(value: Any, other: Callable[[Any], Any] | None = None, levels: int = _DEEPEST) -> Any:
    """Copy arrays and containers, which a later step may change. Other objects go to `other`."""
    kind = type(value)
    if kind in IMMUTABLE or kind is int:
        return value
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray) and not value.dtype.hasobject:
        return value.copy("K")
    if levels:
        if isinstance(value, dict):
            items = {key: own_copy(item, other, levels - 1) for key, item in value.items()}
            if kind is dict:
                return items
            return _refilled(value, items, other)
        if kind is list or kind is tuple or (isinstance(value, tuple) and hasattr(kind, "_make")):
            build = getattr(kind, "_make", kind)
            return build([own_copy(item, other, levels - 1) for item in value])
        if dataclasses.is_dataclass(kind) and not other:
            twin = copy.copy(value)
            for name in (each.name for each in dataclasses.fields(kind)):
                object.__setattr__(twin, name, own_copy(getattr(value, name), None, levels - 1))
            return twin
    if other:
        return other(value)
    return copy.copy(value) if isinstance(value, set | deque | bytearray) else value


def _refilled(original: Any, items: dict[Any, Any], other: Callable[[Any], Any] | None) -> Any:
    try:
        twin = copy.copy(original)
        twin.update(items)
    except Exception:  # such as a frozen dict
        twin = original
    return other(twin) if other else twin


def carried(plain_form: Any, own: Own, limits: Limits) -> Carrier:
    """The payload of an observation, with the `OwnTurn` for a reader in this process."""
    payload = Carrier(encode_value(plain_form, limits))
    payload.own = own
    return payload


def as_given(value: Any, limits: Limits = DEFAULT_LIMITS) -> Carrier:
    """The payload of an action or a config that is to reach its environment unchanged."""
    payload = Carrier(encode_with_notes(value, limits))
    payload.own = Own(value)
    return payload


def with_own_types(config: bytes | None, recorded: bytes | None) -> bytes | None:
    """A fork's config, in which all that it has not changed has its recorded types."""
    if not (config and recorded and has_notes(recorded)):
        return config
    own = decode_own(recorded).value
    return as_given(_retyped(decode_value(config), decode_value(recorded), own))


def _retyped(now: Any, then: Any, own: Any) -> Any:
    """`now` with the types of `own`, whose plain form is `then`, as far as the two agree."""
    if type(now) is type(then) is dict and type(own) is dict:
        kept = {
            key: _retyped(now[name], then[name], item)
            for name, (key, item) in zip(then, own.items(), strict=True)
            if name in now
        }
        return kept | {name: item for name, item in now.items() if name not in then}
    if type(now) is list and type(own) in (list, tuple) and len(now) == len(own):
        return type(own)(map(_retyped, now, then, own))
    return own if encode_value(now) == encode_value(then) else now


def decode_own(data: bytes) -> Any:
    """An `Own` if the payload has one, or notes from which to make it. Else the plain form."""
    if type(data) is Carrier:
        return data.own
    return Own(decode_with_notes(data)) if has_notes(data) else decode_value(data)


OWN_VALUE = replace(VALUE, decode=decode_own)
