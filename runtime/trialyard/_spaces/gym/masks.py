"""Action masks, in the forms that Gymnasium's `sample` takes, or their plain forms.

Each `kept_*` function takes a draw that ignored the mask, and draws again only what breaks it.
"""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from trialyard._spaces.model import ArraySpec, ValueType

MASK_KEY = "action_mask"

_FREE = 2  # in the mask of a `MultiBinary`, where 0 and 1 fix a cell


class MaskError(ValueError):
    """A mask that does not have the form that its space takes."""


def mask_in(observation: Any, info: Mapping[Any, Any] | None) -> Any:
    """The mask of a turn, or None."""
    mask = observation.get(MASK_KEY) if isinstance(observation, dict) else None
    return info.get(MASK_KEY) if mask is None and info else mask


def mask_parts(mask: Any, count: int) -> Sequence[Any]:
    """The masks of the parts of a space. None leaves a part free."""
    if mask is None:
        return [None] * count
    if not _is_list(mask) or len(mask) != count:
        raise MaskError(f"expected a tuple of {count}")
    return list(mask)


def mask_fields(mask: Any, names: Sequence[str]) -> Sequence[Any]:
    """The masks of the entries of a `Dict`."""
    if mask is None:
        return [None] * len(names)
    if not isinstance(mask, Mapping) or mask.keys() - names:
        raise MaskError(f"expected a dict with {', '.join(names)}")
    return [mask.get(name) for name in names]


def node_masks(node: ValueType, mask: Any) -> list[Any] | None:
    """The mask of each node of a `Graph`, if this has one for each rather than one for all."""
    is_discrete = node.gym and node.gym.kind == "Discrete"
    return list(mask) if is_discrete and _is_list(mask) and any(map(_is_list, mask)) else None


def allowed_numbers(starts: Sequence[int], sizes: Sequence[int], mask: Any) -> list[list[int]]:
    """What each cell of a `MultiDiscrete` may be. Its mask may be nested, or one flat array."""
    flags = iter(_flags(mask, sum(sizes)))
    return [
        [number for number in range(start, start + size) if next(flags)]
        for start, size in zip(starts, sizes, strict=True)
    ]


def kept_numbers(spec: ArraySpec, drawn: Any, mask: Any, rng: Random) -> Any:
    """For `Discrete` and `MultiDiscrete`. If nothing is allowed, Gymnasium gives the lowest."""
    import numpy as np

    lows, highs = (np.broadcast_to(b, spec.shape).ravel().tolist() for b in (spec.low, spec.high))
    sizes = [high - low + 1 for low, high in zip(lows, highs, strict=True)]
    cells = zip(np.ravel(drawn).tolist(), allowed_numbers(lows, sizes, mask), lows, strict=True)
    kept = [
        cell if cell in allowed else rng.choice(allowed or [low]) for cell, allowed, low in cells
    ]
    return np.array(kept, spec.dtype).reshape(spec.shape) if spec.shape else kept[0]


def kept_bits(drawn: Any, mask: Any) -> Any:
    for place, flag in enumerate(_flags(mask, drawn.size)):
        if flag != _FREE:
            drawn.flat[place] = bool(flag)
    return drawn


def kept_length(drawn: int, mask: Any, rng: Random) -> int:
    """For `Text` and `Sequence`, whose masks give one length, or an array of them."""
    lengths = [] if mask is None else _numbers(mask)
    return drawn if drawn in lengths or not lengths else int(rng.choice(lengths))


def kept_text(drawn: list[str], charset: str, mask: Any, rng: Random) -> list[str]:
    if mask is None:
        return drawn
    flags = _flags(mask, len(charset))
    allowed = [letter for letter, flag in zip(charset, flags, strict=True) if flag]
    return [each if each in allowed else rng.choice(allowed) for each in drawn] if allowed else []


def restored_mask(model: ValueType, mask: Any) -> Any:
    """A mask's plain form, with the tuples and the keys that its space takes."""
    if model.gym is None or model.gym.kind in ("Discrete", "MultiBinary"):
        return mask
    kind, parts, _ = model.gym
    if kind == "Dict" and isinstance(mask, dict) and mask.keys() == model.fields.keys():
        named = zip(parts.items(), model.fields, strict=True)
        return {key: restored_mask(part, mask[name]) for (key, part), name in named}
    if not isinstance(mask, list):
        return mask
    inner = [model, parts["feature"]] if kind == "Sequence" else list(parts.values())
    if kind == "Graph" or len(inner) != len(mask):
        return _tuples(mask)
    return tuple(map(restored_mask, inner, mask))


def _tuples(mask: Any) -> Any:
    return tuple(map(_tuples, mask)) if isinstance(mask, list) else mask


def _is_list(mask: Any) -> bool:
    return isinstance(mask, list | tuple) or getattr(mask, "ndim", 0) > 0


def _flags(mask: Any, count: int) -> list[Any]:
    if len(flags := _numbers(mask)) != count:
        raise MaskError(f"expected {count} numbers, but got {len(flags)}")
    return flags


def _numbers(mask: Any) -> list[Any]:
    if isinstance(mask, list | tuple):
        return [number for part in mask for number in _numbers(part)]
    if isinstance(mask, int | float):
        return [mask]
    if not hasattr(mask, "ravel"):
        raise MaskError(f"expected numbers, but got a {type(mask).__name__}")
    return list(mask.ravel().tolist())
