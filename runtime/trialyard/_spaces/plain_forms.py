"""The plain form of any Python value: what actors, JSON, links and records have of it."""

import dataclasses
import enum
import sys
from collections.abc import Iterable, Mapping, Set
from itertools import repeat
from typing import Any

from trialyard._base.limits import DEFAULT_LIMITS

IMMUTABLE = frozenset([str, float, bool, bytes, type(None)])


def plain(value: Any, levels: int = DEFAULT_LIMITS.value_nesting.value) -> Any:
    """Return a copy that a Value can hold. Nothing is refused: libraries put anything in info."""
    kind = type(value)
    if kind in IMMUTABLE:
        return value
    if kind is int:
        return value if -(2**63) <= value < 2**63 else str(value)
    if levels <= 2:
        return "..."
    if kind is not dict:
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(value, numpy.ndarray) and value.dtype.kind in "biufc":
            return numpy.array(value)
        if isinstance(value, list | tuple):
            return list(map(plain, value, repeat(levels - 1)))
        if not isinstance(value, Mapping):
            return plain(_simpler(value), levels - 1)
    entries = {}
    for key, item in value.items():
        text = key if type(key) is str else _key_text(key)
        entries[text] = item if type(item) in IMMUTABLE else plain(item, levels - 1)
    return entries if len(entries) == len(value) else _with_every_key(value, levels)


def _key_text(key: Any) -> str:
    return str(plain(key))


def key_texts(keys: Iterable[Any]) -> list[str]:
    """A distinct text for each key. Of `"1"` and `1`, the second becomes `"1'"`."""
    keys = list(keys)
    taken, texts = {key for key in keys if type(key) is str}, []
    for key in keys:
        text = _key_text(key)
        while type(key) is not str and text in taken:
            text += "'"
        taken.add(text)
        texts.append(text)
    return texts


def _with_every_key(value: Mapping[Any, Any], levels: int) -> dict[str, Any]:
    items = (plain(item, levels - 1) for item in value.values())
    return dict(zip(key_texts(value), items, strict=True))


def _simpler(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Set):
        return sorted(value, key=repr)
    if isinstance(value, type):
        return value.__name__
    if dataclasses.is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.longdouble):
        return float(value)  # its `tolist` gives another of its kind
    for method in ("model_dump", "tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    text = str(value)
    return f"<{type(value).__name__}>" if " at 0x" in text else text  # an address never repeats
