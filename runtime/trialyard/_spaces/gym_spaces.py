"""Gymnasium's spaces to shapes, and back."""

from typing import Any

import numpy as np
from gymnasium import spaces

from trialyard._base.errors import UsageError
from trialyard._spaces.json_form import to_json
from trialyard._spaces.shapes import SPACE, Shape


def shape_of(space: Any) -> Shape:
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
            return {**text, SPACE: {"kind": "Text", "charset": "".join(space.character_list)}}
        case spaces.Tuple():
            return {**_row(*map(shape_of, space.spaces)), SPACE: {"kind": "Tuple"}}
        case spaces.Dict():
            return {
                "type": "object",
                "properties": {str(key): shape_of(each) for key, each in space.spaces.items()},
                "required": list(map(str, space.spaces)),
                "additionalProperties": False,
                SPACE: {"kind": "Dict", "keys": to_json(list(space.spaces))},
            }
        case spaces.Sequence():
            feature = shape_of(space.feature_space)
            facts = {"kind": "Sequence", "stack": space.stack, "feature": feature}
            return {**(_stacked(feature) if space.stack else _list(feature)), SPACE: facts}
        case spaces.OneOf():
            options = [_row({"const": i}, shape_of(each)) for i, each in enumerate(space.spaces)]
            return {"oneOf": options, SPACE: {"kind": "OneOf"}}
        case spaces.Graph():
            node = shape_of(space.node_space)
            edge = None if space.edge_space is None else shape_of(space.edge_space)
            links = _list(_row({"type": "integer"}, {"type": "integer"}))
            optional = [{"anyOf": [each, {"type": "null"}]} for each in (_list(edge or {}), links)]
            facts = {"kind": "Graph", "node": node, "edge": edge}
            return {**_row(_list(node), *optional), SPACE: facts}
    return {}


def _numbers(kind: str, space: Any, low: Any, high: Any, **more: Any) -> Shape:
    dtype, low, high = np.dtype(space.dtype), np.asarray(low), np.asarray(high)
    shape: Shape = {"type": {"f": "number", "b": "boolean"}.get(dtype.kind, "integer")}
    if dtype.kind != "b" and low.size:
        limits = {"minimum": low.min().item(), "maximum": high.max().item()}
        shape |= {keyword: limit for keyword, limit in limits.items() if np.isfinite(limit)}
    for size in reversed(space.shape):
        shape = {**_list(shape), "minItems": int(size), "maxItems": int(size)}
    facts = {"kind": kind, "dtype": dtype.name, "shape": to_json(space.shape), **more}
    return {**shape, SPACE: {**facts, "low": _compact(low), "high": _compact(high)}}


def _compact(bound: Any) -> Any:
    """One number if all are the same: an image has a bound for every pixel."""
    return to_json(bound.flat[0] if bound.size and (bound == bound.flat[0]).all() else bound)


def _list(item: Shape) -> Shape:
    return {"type": "array", "items": item}


def _row(*items: Shape) -> Shape:
    size = len(items)
    return {"type": "array", "prefixItems": list(items), "minItems": size, "maxItems": size}


def _stacked(feature: Shape) -> Shape:
    """Stacking turns a list of dicts or tuples into one dict or tuple of arrays."""
    return _list(feature) if "dtype" in feature.get(SPACE, ()) else {}


def space_of(shape: Shape) -> Any:
    if SPACE not in shape:
        raise UsageError("This shape was not made from one of Gymnasium's spaces.")
    facts = shape[SPACE]
    match facts["kind"]:
        case "Text":
            length, charset = shape["maxLength"], facts["charset"]
            return spaces.Text(length, min_length=shape["minLength"], charset=charset)
        case "Tuple":
            return spaces.Tuple(map(space_of, shape["prefixItems"]))
        case "Dict":  # pairs keep their order
            fields = shape["properties"]
            return spaces.Dict([(key, space_of(fields[str(key)])) for key in facts["keys"]])
        case "Sequence":
            return spaces.Sequence(space_of(facts["feature"]), stack=facts["stack"])
        case "OneOf":
            return spaces.OneOf(space_of(each["prefixItems"][1]) for each in shape["oneOf"])
        case "Graph":
            return spaces.Graph(space_of(facts["node"]), facts["edge"] and space_of(facts["edge"]))
        case "MultiBinary":
            return spaces.MultiBinary(facts["n"])
    dtype = np.dtype(facts["dtype"]).type
    low, high = (np.full(facts["shape"], np.array(facts[key], dtype)) for key in ("low", "high"))
    if facts["kind"] == "Box":
        return spaces.Box(low, high, dtype=dtype)
    if facts["kind"] == "MultiDiscrete":
        return spaces.MultiDiscrete(high - low + 1, dtype, start=low)
    return spaces.Discrete(int(high) - int(low) + 1, start=int(low), dtype=dtype)
