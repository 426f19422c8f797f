"""The parser of array spaces: `{shape, dtype, low, high}`, `{discrete: N}` and their mappings."""

import math
from functools import partial
from typing import Any

import numpy as np

from trialyard._base.errors import suggest
from trialyard._config import scalars
from trialyard._config.nodes import Node
from trialyard._config.problems import ProblemList
from trialyard._spaces.gym.array_shapes import array_shape, mapping_shape
from trialyard._spaces.shapes import Shape

_KEYS = ("shape", "dtype", "low", "high", "discrete")
_DTYPES = (
    *("float16", "float32", "float64", "bool"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
_ALIASES = {"float": "float64", "double": "float64", "int": "int64"}  # as in NumPy
_MOST_AXES = 30  # NumPy 1 allows 32, and a rollout adds two
_MOST_BYTES = 2**31  # of a protobuf message
_FORMS = "{shape: [...], dtype: ..., low: ..., high: ...}, {discrete: N} or a mapping of those"


def read_array_space(node: Node, label: str, report: ProblemList) -> Shape | None:
    """The shape of a declared space, or None if it has mistakes, which are reported."""
    own = ProblemList()
    shape = _space(node, label, own)
    report.extend(own)
    return None if own else shape


def _space(node: Node, label: str, report: ProblemList) -> Shape:
    if not (isinstance(node.value, dict) and node.value):
        complaint = scalars.expected(_FORMS, Node(None, "") if node.value == {} else node)
        report.add_about(node, label, str(complaint))
        return {}
    # No key of an array takes a mapping, so a part may be named "shape" or "low".
    if any(isinstance(each.value, dict) for each in node.value.values()):
        parts = {key: _space(each, f"{label}.{key}", report) for key, each in node.value.items()}
        return mapping_shape(parts, list(parts))
    written = report.section(node, label, _KEYS)
    if len(written.value) < len(node.value):
        return {}
    return (_discrete if "discrete" in written.value else _box)(written, label, report)


def _discrete(node: Node, label: str, report: ProblemList) -> Shape:
    for key in node.value:
        if key != "discrete":
            report.add_about(node[key], label, f'takes "discrete" or "{key}", not both.')
    written = report.require(node, "discrete", f'"{label}"')
    count = report.read(written, f"{label}.discrete", _positive, 1)
    return array_shape("Discrete", "int64", (), 0, count - 1)


def _box(node: Node, label: str, report: ProblemList) -> Shape:
    name = report.read(node["dtype"], f"{label}.dtype", _dtype, "")
    size = report.read(report.require(node, "shape", f'"{label}"'), f"{label}.shape", _size, None)
    if size is None or (node["dtype"].given and not name):
        return {}
    dtype = np.dtype(name or "float32")
    if math.prod(size) * dtype.itemsize >= _MOST_BYTES:
        report.add_about(node["shape"], f"{label}.shape", "makes arrays of 2 GiB or more.")
        return {}
    low, high = (
        report.read(node[key], f"{label}.{key}", partial(_bound, dtype, size), np.array(end, dtype))
        for key, end in zip(("low", "high"), _range(dtype), strict=True)
    )
    if (low > high).any() or (low == math.inf).any() or (high == -math.inf).any():
        report.add_about(node, label, 'has no number between its "low" and its "high".')
    return array_shape("Box", dtype, size, low, high)


def _positive(node: Node) -> int:
    if not 1 <= (number := scalars.integer(node)) < 2**63:
        raise scalars.expected("a whole number from 1 up that fits 64 bits", node)
    return number


def _dtype(node: Node) -> str:
    name = scalars.name(node).lower()
    if (name := _ALIASES.get(name, name)) not in _DTYPES:
        raise scalars.expected("a NumPy type of numbers", node, suggest(name, _DTYPES))
    return name


def _size(node: Node) -> tuple[int, ...]:
    lengths = node.value if isinstance(node.value, list) else [node]
    if len(lengths) > _MOST_AXES:
        raise scalars.Misfit(f"has more than {_MOST_AXES} axes.")
    try:
        return tuple(map(_positive, lengths))
    except scalars.Misfit:
        raise scalars.Misfit("must be a list of lengths from 1 up, such as [84, 84, 3].") from None


def _range(dtype: Any) -> tuple[Any, Any]:
    if dtype.kind == "f":
        return -math.inf, math.inf
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _bound(dtype: Any, size: tuple[int, ...], node: Node) -> Any:
    """One number for all cells, or lists that NumPy can broadcast to the shape."""
    cells = _cells(dtype, node)
    try:
        bound = np.array(cells, dtype)
        return np.broadcast_to(bound, size) if bound.ndim else bound
    except ValueError:
        raise scalars.Misfit(f"must be one number, or lists of the shape {list(size)}.") from None


def _cells(dtype: Any, node: Node) -> Any:
    if isinstance(node.value, list):
        return [_cells(dtype, each) for each in node.value]
    if dtype.kind == "b":
        return scalars.boolean(node)
    if dtype.kind == "f":
        number = scalars.number(node)
        with np.errstate(over="ignore"):
            if not (math.isinf(number) or np.isfinite(dtype.type(number))):
                raise scalars.expected(f"a number that fits {dtype.name}", node)
        return number
    least, most = _range(dtype)
    if math.isinf(number := scalars.number(node)):
        return least if number < 0 else most
    if not least <= (whole := scalars.integer(node)) <= most:
        raise scalars.expected(f"from {least} to {most}, to fit {dtype.name}", node)
    return whole
