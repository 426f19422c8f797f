"""The reader of Gymnasium spaces: it writes their shapes, and rebuilds them from a model."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from trialyard._spaces.gym.array_shapes import array_shape, mapping_shape
from trialyard._spaces.gym.open_spaces import AnyValue
from trialyard._spaces.json_form import to_json
from trialyard._spaces.model import CUSTOM, GymSpec, ValueType
from trialyard._spaces.plain_forms import key_texts, plain
from trialyard._spaces.shapes import GYM_KEY, Shape, schema_model


def shape_of(space: Any) -> Shape:
    """A space of a kind that Gymnasium does not ship gets the empty shape, which allows all."""
    match space:
        case spaces.Discrete():
            return _numbers("Discrete", space, space.start, int(space.start) + int(space.n) - 1)
        case spaces.MultiDiscrete():
            return _numbers("MultiDiscrete", space, space.start, space.start + (space.nvec - 1))
        case spaces.MultiBinary():
            return _numbers("MultiBinary", space, 0, 1, n=to_json(space.n))
        case spaces.Box():
            return _numbers("Box", space, space.low, space.high)
        case spaces.Text():
            text = {"type": "string", "minLength": space.min_length, "maxLength": space.max_length}
            return {**text, GYM_KEY: {"kind": "Text", "charset": "".join(space.character_list)}}
        case spaces.Tuple():
            return {**_row(*map(shape_of, space.spaces)), GYM_KEY: {"kind": "Tuple"}}
        case spaces.Dict():
            fields = zip(key_texts(space.spaces), map(shape_of, space.values()), strict=True)
            return mapping_shape(dict(fields), plain(list(space.spaces)))
        case spaces.Sequence():
            feature = shape_of(space.feature_space)
            notes = {"kind": "Sequence", "stack": space.stack, "feature": feature}
            return {**(_stacked(feature) if space.stack else _list(feature)), GYM_KEY: notes}
        case spaces.OneOf():
            options = [_row({"const": i}, shape_of(each)) for i, each in enumerate(space.spaces)]
            return {"oneOf": options, GYM_KEY: {"kind": "OneOf"}}
        case spaces.Graph():
            node = shape_of(space.node_space)
            edge = None if space.edge_space is None else shape_of(space.edge_space)
            links = _list(_row({"type": "integer"}, {"type": "integer"}))
            optional = [{"anyOf": [each, {"type": "null"}]} for each in (_list(edge or {}), links)]
            notes = {"kind": "Graph", "node": node, "edge": edge}
            return {**_row(_list(node), *optional), GYM_KEY: notes}
    return {}


def _numbers(kind: str, space: Any, low: Any, high: Any, **more: Any) -> Shape:
    return array_shape(kind, space.dtype, space.shape, low, high, **more)


def _list(item: Shape) -> Shape:
    return {"type": "array", "items": item}


def _row(*items: Shape) -> Shape:
    size = len(items)
    return {"type": "array", "prefixItems": list(items), "minItems": size, "maxItems": size}


def _stacked(feature: Shape) -> Shape:
    """Stacking turns a list of dicts or tuples into one dict or tuple of arrays."""
    return _list(feature) if "dtype" in feature.get(GYM_KEY, ()) else {}


def detached(space: Any) -> Any:
    """A copy with a generator of its own, or the space itself if no copy of it would be equal."""
    try:
        twin = deepcopy(space)
        return twin if twin == space else space
    except Exception:  # whatever a custom space holds, or its `__eq__` raises
        return space


def own_model(space: Any) -> ValueType:
    """The model of a space, with what no shape can hold: its very keys, and its custom parts."""
    return _completed(schema_model(shape_of(space)), space)


def _completed(model: ValueType, space: Any) -> ValueType:
    if model.gym is None:
        return replace(model, gym=GymSpec(CUSTOM, {}, {"space": space}))
    match model.gym.kind:
        case "Dict":
            inner = space.spaces
            models = [each.type for each in model.fields.values()]
        case "Tuple" | "OneOf":
            inner, models = dict(enumerate(space.spaces)), list(model.gym.parts.values())
        case _:
            inner = {role: getattr(space, f"{role}_space") for role in model.gym.parts}
            models = list(model.gym.parts.values())
    parts = dict(zip(inner, map(_completed, models, inner.values()), strict=True))
    return replace(model, gym=model.gym._replace(parts=parts))


def space_of(model: ValueType) -> Any:
    """Rebuild the space that a shape was made from. A custom one becomes `AnyValue`."""
    if model.gym is None:
        return AnyValue(model)
    kind, arguments = model.gym.kind, model.gym.arguments
    parts = {key: space_of(each) for key, each in model.gym.parts.items()}
    match kind:
        case "Text":
            return spaces.Text(model.max_length or 0, min_length=model.min_length or 0, **arguments)
        case "Tuple":
            return spaces.Tuple(parts.values())
        case "Dict":
            return spaces.Dict(list(parts.items()))  # a dict would be sorted
        case "Sequence":
            return spaces.Sequence(parts["feature"], **arguments)
        case "OneOf":
            return spaces.OneOf(parts.values())
        case "Graph":
            return spaces.Graph(parts["node"], parts.get("edge"))
        case "MultiBinary":
            return spaces.MultiBinary(**arguments)
    assert model.array is not None
    dtype = np.dtype(model.array.dtype).type
    low, high = (
        np.full(model.array.shape, np.array(bound, dtype))
        for bound in (model.array.low, model.array.high)
    )
    if kind == "Box":
        return spaces.Box(low, high, dtype=dtype)
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete(high - low + 1, dtype, start=low)
    return spaces.Discrete(int(high) - int(low) + 1, start=int(low), dtype=dtype)
