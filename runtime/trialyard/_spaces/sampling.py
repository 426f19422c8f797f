"""Random actions of any space, within the environment's choices.

What is drawn for a seed is promised, so the order and the number of draws must not change.
"""

import math
import string
from collections.abc import Iterable, Mapping
from random import Random
from typing import Any

from trialyard._base.errors import UsageError, suggest
from trialyard._spaces.gym import masks
from trialyard._spaces.model import (
    CUSTOM,
    WHOLE_ACTION,
    ArraySpec,
    Choices,
    ValueType,
    is_placeholder,
)
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.space import Space

_MAX_MESSAGE_DEPTH = 4  # a type may contain itself
_MAX_SCHEMA_DEPTH = 6
_TEXT_LENGTH = 8
_LONGEST_SEQUENCE = 4


def random_action(space: Space, choices: Choices, rng: Random) -> Any:
    """An action in which each field of `choices` has one of its values.

    A message's other fields get any enum value or boolean, or a number from 0 to 1, the range most
    often legal. Text and repeated fields stay empty. A plain action is drawn from its shape, if it
    has one. Otherwise it is a dict of the chosen fields, or None if there are none.
    """
    if space.shape and not choices.get(WHOLE_ACTION):
        drawn = sample(space.model, rng)
        return plain(drawn) if space.model.gym else drawn
    picked = pick(choices, rng)
    if space.message_type is None:
        return picked.get(WHOLE_ACTION, picked or None)
    try:
        return space.message_type(**_message(space.model, {*choices}, picked, rng, ""))
    except (TypeError, ValueError) as error:
        raise UsageError(f"The choice {picked} does not fit a {space.name}: {error}") from None


def pick(choices: Choices, rng: Random) -> dict[str, Any]:
    """One value for each path that has any."""
    return {path: rng.choice(allowed) for path, allowed in choices.items() if allowed}


def sample(model: ValueType, rng: Random, mask: Any = None) -> Any:
    """A value of a shape. An optional field is left out, unless it lists its values.

    An element of a Gymnasium space keeps to the mask, or else this raises `MaskError`.
    """
    return _gym_element(model, rng, mask) if model.gym else _plain_value(model, rng, 0)


def _message(
    message: ValueType, named: set[str], picked: Mapping[str, Any], rng: Random, prefix: str
) -> dict[str, Any]:
    def heads(paths: Iterable[str]) -> set[str]:
        return {path[len(prefix) :].partition(".")[0] for path in paths if path.startswith(prefix)}

    if unknown := sorted(heads(named).difference(message.fields)):
        raise UsageError(
            f'There are choices for "{unknown[0]}", but a {message.name} has no such field. '
            + suggest(unknown[0], message.fields)
        )
    chosen = heads(picked)
    left_out = heads(named) - chosen  # nothing is legal there
    for oneof in message.oneofs:
        members = [name for name in oneof.fields if name not in left_out]
        if members:
            members.remove(rng.choice([name for name in members if name in chosen] or members))
        left_out.update(members)
    values: dict[str, Any] = {}
    for name, field in message.fields.items():
        model, path = field.type, prefix + name
        if name in left_out:
            continue
        if path in picked:
            is_item = model.is_repeated and not isinstance(picked[path], list | dict)
            values[name] = [picked[path]] if is_item else picked[path]
        elif model.is_repeated:
            continue
        elif model.kind != "object":
            values[name] = _scalar(model, rng)
        elif name in chosen or prefix.count(".") < _MAX_MESSAGE_DEPTH:
            values[name] = _message(model, named, picked, rng, f"{path}.")
    return values


def _scalar(model: ValueType, rng: Random) -> Any:
    match model.kind:
        case "enum":
            real = [each for each in model.values if not is_placeholder(each.value)]
            return rng.choice(real or model.values).number
        case "boolean":
            return rng.random() < 0.5
        case "number":
            return rng.random()
        case "integer":
            return rng.randint(0, 1)
    return model.default


def _plain_value(model: ValueType, rng: Random, depth: int) -> Any:
    if depth > _MAX_SCHEMA_DEPTH:
        return None
    if model.alternatives:
        return _plain_value(rng.choice(model.alternatives), rng, depth + 1)
    if model.values:
        return rng.choice(model.values).value
    match model.kind:
        case "boolean":
            return rng.random() < 0.5
        case "integer":
            low, high = _range(model, step=1, width=9)
            return rng.randint(math.ceil(low), math.floor(high))
        case "number":
            return rng.uniform(*_range(model, step=0, width=1))
        case "string":
            longest = _TEXT_LENGTH if model.max_length is None else model.max_length
            length = max(model.min_length or 0, min(longest, _TEXT_LENGTH))
            return "".join(rng.choices(string.ascii_lowercase, k=length))
        case "array":
            items = map(model.item_at, range(model.min_length or 0))
            return [_plain_value(item, rng, depth + 1) for item in items]
        case "object":
            return {
                name: _plain_value(field.type, rng, depth + 1)
                for name, field in model.fields.items()
                if name in model.required or field.type.values
            }
    return None


def _range(model: ValueType, step: int, width: int) -> tuple[float, float]:
    """The type's bounds. A missing one is 0, or `width` away from the other."""
    low, high = model.minimum, model.maximum
    if high is None and model.below is not None:
        high = model.below - step
    if low is None and model.above is not None:
        low = model.above + step
    if low is None or low == -math.inf:
        low = 0 if high is None or high > 0 else high - width
    return low, low + width if high is None or high == math.inf else high


def _gym_element(model: ValueType, rng: Random, mask: Any = None) -> Any:
    if model.gym is None:
        return None
    kind, parts, arguments = model.gym
    if spec := model.array:
        drawn = rng.randint(spec.low, spec.high) if kind == "Discrete" else _array(spec, rng)
        if mask is None or kind == "Box":
            return drawn
        if kind == "MultiBinary":
            return masks.kept_bits(drawn, mask)
        return masks.kept_numbers(spec, drawn, mask, rng)
    match kind:
        case "Text":
            lengths, letters = masks.mask_parts(mask, 2)
            length = rng.randint(model.min_length or 0, model.max_length or 0)
            drawn = rng.choices(arguments["charset"], k=masks.kept_length(length, lengths, rng))
            return "".join(masks.kept_text(drawn, arguments["charset"], letters, rng))
        case "Tuple":
            pairs = zip(parts.values(), masks.mask_parts(mask, len(parts)), strict=True)
            return tuple(_gym_element(part, rng, own) for part, own in pairs)
        case "Dict":
            entries = zip(parts.items(), masks.mask_fields(mask, [*model.fields]), strict=True)
            return {key: _gym_element(part, rng, own) for (key, part), own in entries}
        case "Sequence":
            lengths, each = masks.mask_parts(mask, 2)
            length = masks.kept_length(rng.randint(1, _LONGEST_SEQUENCE), lengths, rng)
            items = [_gym_element(parts["feature"], rng, each) for _ in range(length)]
            return _stacked(parts["feature"], items) if arguments["stack"] else tuple(items)
        case "OneOf":
            index = rng.randrange(len(parts))
            return index, _gym_element(parts[index], rng, masks.mask_parts(mask, len(parts))[index])
        case "Graph":
            node, each = parts["node"], masks.mask_parts(mask, 2)[0]
            count = rng.randint(1, _LONGEST_SEQUENCE)
            nodes = masks.node_masks(node, each) or [each] * count
            return _stacked(node, [_gym_element(node, rng, own) for own in nodes]), None, None
    return _custom_element(arguments["space"], rng, mask) if kind == CUSTOM else None


def _custom_element(space: Any, rng: Random, mask: Any) -> Any:
    space.seed(rng.getrandbits(31))
    try:
        return space.sample() if mask is None else space.sample(mask)
    except NotImplementedError:
        return None


def _stacked(model: ValueType, items: list[Any]) -> Any:
    import numpy as np

    if model.array:
        return np.stack(items) if items else []
    if model.gym is None or model.gym.kind not in ("Dict", "Tuple"):
        return tuple(items)
    parts = model.gym.parts.items()
    columns = {key: _stacked(part, [item[key] for item in items]) for key, part in parts}
    return columns if model.gym.kind == "Dict" else tuple(columns.values())


def _array(spec: ArraySpec, rng: Random) -> Any:
    import numpy as np

    generator = np.random.default_rng(rng.getrandbits(64))
    dtype: Any = np.dtype(spec.dtype)
    if 0 in spec.shape:  # its bounds are empty lists, which have lost that shape
        return np.empty(spec.shape, dtype)
    if dtype.kind != "f":
        low, high = np.array(spec.low, dtype), np.array(spec.high, dtype)
        return generator.integers(low, high, spec.shape, dtype, endpoint=True)
    low, high = np.array(spec.low, float), np.array(spec.high, float)
    share, spread = generator.random(spec.shape), generator.normal(size=spec.shape)
    with np.errstate(invalid="ignore"):
        drawn = np.select(
            [np.isfinite(low) & np.isfinite(high), np.isfinite(low), np.isfinite(high)],
            [low * (1 - share) + high * share, low + abs(spread), high - abs(spread)],
            spread,
        )
    return np.asarray(drawn.clip(low, high), dtype)
